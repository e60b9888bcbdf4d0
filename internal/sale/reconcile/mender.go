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

// Mender repairs coupons in the background, each at most once at a time.
type Mender struct {
	reconciler *Reconciler
	ctx        context.Context //nolint:containedctx // the life of the repairs, which outlast whoever asked
	cancel     context.CancelFunc
	turns      chan struct{}
	running    sync.WaitGroup

	mu    sync.Mutex
	asked map[string]bool
}

// NewMender returns a mender, which the caller closes.
func NewMender(r *Reconciler) *Mender {
	ctx, cancel := context.WithCancel(context.Background())
	return &Mender{reconciler: r, ctx: ctx, cancel: cancel, turns: make(chan struct{}, maxRepairs), asked: make(map[string]bool)}
}

// Ask starts a repair of the coupon, unless one is under way. It does not block.
func (m *Mender) Ask(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.asked[id] || len(m.asked) >= maxAsked || m.ctx.Err() != nil {
		return
	}
	m.asked[id] = true
	m.running.Go(func() {
		m.repair(id)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.asked, id)
	})
}

func (m *Mender) repair(id string) {
	m.turns <- struct{}{}
	ctx, cancel := context.WithTimeout(m.ctx, repairTimeout)
	defer cancel()
	err := m.reconciler.Repair(ctx, id)
	<-m.turns
	if err != nil && m.ctx.Err() == nil {
		m.reconciler.log.Warn("a coupon could not be reconciled yet", "coupon", id, "error", err)
		loop.Sleep(m.ctx, repairRest)
	}
}

// Close abandons the repairs under way; any process can take them up again.
func (m *Mender) Close() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.running.Wait()
}
