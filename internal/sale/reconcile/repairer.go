package reconcile

import (
	"context"
	"sync"
	"time"

	"doorbuster/internal/kit/loop"
)

const (
	// maxRepairs bounds the repairs that one process runs at once, and maxAsked those that wait.
	maxRepairs    = 4
	maxAsked      = 4096
	repairTimeout = 30 * time.Minute
	// repairRest keeps a crowd's requests from repeating a repair that has just failed.
	repairRest = 200 * time.Millisecond
)

// Repairer repairs coupons in the background, each at most once at a time.
type Repairer struct {
	reconciler *Reconciler
	ctx        context.Context //nolint:containedctx // the life of the repairs, which outlast whoever asked
	cancel     context.CancelFunc
	turns      chan struct{}
	running    sync.WaitGroup

	mu    sync.Mutex
	asked map[string]bool
}

// NewRepairer returns a repairer, which the caller closes.
func NewRepairer(r *Reconciler) *Repairer {
	ctx, cancel := context.WithCancel(context.Background())
	return &Repairer{reconciler: r, ctx: ctx, cancel: cancel, turns: make(chan struct{}, maxRepairs), asked: make(map[string]bool)}
}

// Ask starts a repair of the coupon, unless one is under way. It does not block.
func (r *Repairer) Ask(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.asked[id] || len(r.asked) >= maxAsked || r.ctx.Err() != nil {
		return
	}
	r.asked[id] = true
	r.running.Go(func() {
		r.repair(id)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.asked, id)
	})
}

func (r *Repairer) repair(id string) {
	r.turns <- struct{}{}
	ctx, cancel := context.WithTimeout(r.ctx, repairTimeout)
	defer cancel()
	err := r.reconciler.Repair(ctx, id)
	<-r.turns
	if err != nil && r.ctx.Err() == nil {
		r.reconciler.log.Warn("a coupon could not be reconciled yet", "coupon", id, "error", err)
		loop.Sleep(r.ctx, repairRest)
	}
}

// Close abandons the repairs under way; any process can take them up again.
func (r *Repairer) Close() {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.running.Wait()
}
