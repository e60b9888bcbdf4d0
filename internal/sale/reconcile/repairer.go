package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
)

const (
	// maxRepairs bounds the repairs that one process runs at once, and maxAsked those that wait.
	maxRepairs    = 4
	maxAsked      = 4096
	repairTimeout = 30 * time.Minute
	// repairRest keeps a crowd's requests from repeating a repair that has just failed.
	repairRest   = 200 * time.Millisecond
	checkTimeout = 2 * time.Second
)

var errIncomplete = problem.New(problem.Unavailable, "the latest claims are being recovered, so the answer could lack some; ask again in a moment")

// Repairer repairs coupons in the background, each at most once at a time.
type Repairer struct {
	reconciler *Reconciler
	ctx        context.Context //nolint:containedctx // the life of the repairs, which outlast whoever asked
	cancel     context.CancelFunc
	turns      chan struct{}
	running    sync.WaitGroup
	incomplete *gather.Loader[struct{}, []string]

	mu    sync.Mutex
	asked map[string]bool
}

// NewRepairer returns a repairer, which the caller closes.
func NewRepairer(r *Reconciler) *Repairer {
	ctx, cancel := context.WithCancel(context.Background())
	return &Repairer{
		reconciler: r, ctx: ctx, cancel: cancel, turns: make(chan struct{}, maxRepairs), asked: make(map[string]bool),
		incomplete: gather.Shared(checkTimeout, r.roll.Incomplete),
	}
}

// RequireComplete refuses while claims of these coupons, or of any if none is named, may
// be in neither Redis nor the ledger. Ask after reading Redis, and before reading the ledger.
func (r *Repairer) RequireComplete(ctx context.Context, coupons ...string) (err error) {
	incomplete, err := r.incomplete.Get(ctx, struct{}{})
	for _, id := range incomplete {
		if len(coupons) == 0 || slices.Contains(coupons, id) {
			r.Ask(id)
			err = errIncomplete
		}
	}
	return err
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
