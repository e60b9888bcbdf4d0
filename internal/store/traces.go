package store

import (
	"context"
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"doorbuster/internal/kit/tracing"
)

// With these bounds the notes of one API take at most 8 MB of Redis.
const (
	traceLife      = 5 * time.Minute
	tracesASecond  = 200
	tracesPerRead  = 1000
	traceCallLimit = 200 * time.Millisecond
)

var traceBudget = rate.NewLimiter(tracesASecond, tracesASecond)

// Traces passes the trace context of claims from the API to the worker, in Redis keys of its own. Its errors are ignored, because a
// failure only loses the link between two spans.
type Traces struct{ Redis *Redis }

func traceKey(claim int64) string { return "doorbuster:{traces}:" + strconv.FormatInt(claim, 10) }

// Note remembers the spans of claims that are about to be tried.
func (t Traces) Note(claims []int64, parents []tracing.Parent) {
	if len(claims) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), traceCallLimit)
	defer cancel()
	pipe := t.Redis.Pipeline()
	for i := 0; i < len(claims) && traceBudget.Allow(); i++ {
		pipe.Set(ctx, traceKey(claims[i]), string(parents[i]), traceLife)
	}
	_, _ = pipe.Exec(ctx)
}

// Find returns the spans that were noted for claims, which it asks for only if tracing is on.
func (t Traces) Find(ctx context.Context, claims func() []int64) (parents []tracing.Parent) {
	if !tracing.On() || t.Redis == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, traceCallLimit)
	defer cancel()
	for step := range slices.Chunk(claims(), tracesPerRead) {
		command := []any{"mget"}
		for _, claim := range step {
			command = append(command, traceKey(claim))
		}
		found, _ := t.Redis.Do(ctx, command...).Slice()
		for _, value := range found {
			if parent, noted := value.(string); noted {
				parents = append(parents, tracing.Parent(parent))
			}
		}
	}
	return parents
}
