package loop

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// maxAsked bounds the errands that wait.
const maxAsked = 4096

// Errands does one kind of work in the background: for a few subjects at once, so
// that a slow one holds up no other, and for each at most once at a time.
type Errands[K comparable] struct {
	do      func(ctx context.Context, subject K) error
	failed  string
	log     *slog.Logger
	ctx     context.Context //nolint:containedctx // the life of the errands, which outlast whoever asked
	cancel  context.CancelFunc
	turns   chan struct{}
	running sync.WaitGroup

	mu    sync.Mutex
	asked map[K]bool
}

// NewErrands returns errands, which the caller closes. failed is what to log of an error.
func NewErrands[K comparable](atOnce int, do func(context.Context, K) error, failed string, log *slog.Logger) *Errands[K] {
	ctx, cancel := context.WithCancel(context.Background())
	return &Errands[K]{do: do, failed: failed, log: log, ctx: ctx, cancel: cancel, turns: make(chan struct{}, atOnce), asked: make(map[K]bool)}
}

// Ask starts the work for a subject, unless it is under way. It does not block.
func (e *Errands[K]) Ask(subject K) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.asked[subject] || len(e.asked) >= maxAsked || e.ctx.Err() != nil {
		return
	}
	e.asked[subject] = true
	e.running.Go(func() {
		e.run(subject)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.asked, subject)
	})
}

func (e *Errands[K]) run(subject K) {
	// failureRest keeps a crowd's requests from repeating what has just failed.
	const failureRest, timeout = 200 * time.Millisecond, 30 * time.Minute
	e.turns <- struct{}{}
	ctx, cancel := context.WithTimeout(e.ctx, timeout)
	defer cancel()
	err := e.do(ctx, subject)
	<-e.turns
	if err != nil && e.ctx.Err() == nil {
		e.log.Warn(e.failed, "for", subject, "error", err)
		Sleep(e.ctx, failureRest)
	}
}

// Waiting returns the number of errands that have been asked for and are not done.
func (e *Errands[K]) Waiting() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.asked)
}

// Close abandons the work under way; any process can take it up again.
func (e *Errands[K]) Close() {
	e.mu.Lock()
	e.cancel()
	e.mu.Unlock()
	e.running.Wait()
}
