package loop

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// maxAsked bounds the errands that wait.
const maxAsked = 4096

// Errands does one kind of work in the background, for coupons or other named things: for a few at once, so
// that a slow one holds up no other, and for each at most once at a time.
type Errands struct {
	do      func(ctx context.Context, name string) error
	failed  string
	log     *slog.Logger
	ctx     context.Context //nolint:containedctx // the life of the errands, which outlast whoever asked
	cancel  context.CancelFunc
	turns   chan struct{}
	running sync.WaitGroup

	mu    sync.Mutex
	asked map[string]bool
}

// NewErrands returns errands, which the caller closes. failed is what to log of an error.
func NewErrands(atOnce int, do func(context.Context, string) error, failed string, log *slog.Logger) *Errands {
	ctx, cancel := context.WithCancel(context.Background())
	return &Errands{do: do, failed: failed, log: log, ctx: ctx, cancel: cancel, turns: make(chan struct{}, atOnce), asked: make(map[string]bool)}
}

// Ask starts the work for a name, unless it is under way. It does not block.
func (e *Errands) Ask(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.asked[name] || len(e.asked) >= maxAsked || e.ctx.Err() != nil {
		return
	}
	e.asked[name] = true
	e.running.Go(func() {
		e.run(name)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.asked, name)
	})
}

func (e *Errands) run(name string) {
	// failureRest keeps a crowd's requests from repeating what has just failed.
	const failureRest, timeout = 200 * time.Millisecond, 30 * time.Minute
	e.turns <- struct{}{}
	ctx, cancel := context.WithTimeout(e.ctx, timeout)
	defer cancel()
	err := e.do(ctx, name)
	<-e.turns
	if err != nil && e.ctx.Err() == nil {
		e.log.Warn(e.failed, "for", name, "error", err)
		Sleep(e.ctx, failureRest)
	}
}

// Waiting returns the number of errands that have been asked for and are not done.
func (e *Errands) Waiting() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.asked)
}

// Close abandons the work under way; any process can take it up again.
func (e *Errands) Close() {
	e.mu.Lock()
	e.cancel()
	e.mu.Unlock()
	e.running.Wait()
}
