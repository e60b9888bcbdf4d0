package reconcile

import (
	"context"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

const (
	sweepStep = 64 // coupons in one pass
	stallTime = 500 * time.Millisecond
)

// Sweeper finds the coupons that need care although nobody has asked. It takes turns
// among those that are not over, so an idle installation costs the same at any age.
type Sweeper struct {
	repairer *Repairer
	balancer *Balancer
	last     coupon.Placement // where the last pass ended
	seen     map[oplog.Outstanding]bool
}

// NewSweeper returns a sweeper.
func NewSweeper(r *Repairer, b *Balancer) *Sweeper { return &Sweeper{repairer: r, balancer: b} }

// FindUnsound asks for the repair of the coupons that are suspect, and of those of the
// next few whose shards disagree with their layouts. It hurries on while it finds any.
func (s *Sweeper) FindUnsound(ctx context.Context) (more bool, err error) {
	r := s.repairer.reconciler
	suspects, err := oplog.Suspects(ctx, r.db)
	for _, id := range suspects {
		s.repairer.Ask(id)
	}
	if err != nil {
		return false, err
	}
	if s.repairer.Waiting() > sweepStep {
		return loop.Sleep(ctx, 100*time.Millisecond), nil
	}
	placements, err := coupon.Placements(ctx, r.db, s.last, sweepStep)
	if err != nil {
		return false, err
	}
	var shards []stock.Shard
	for _, p := range placements {
		shards = append(shards, p.Live()...)
	}
	states, err := r.shards.Inspect(ctx, shards)
	if err != nil {
		return false, err
	}
	for _, p := range placements {
		var applied int64
		for _, state := range states[:p.Shards] {
			applied += state.Op
		}
		// More ops than PostgreSQL knows of are mostly just newer ones. The repair looks closer.
		if !sound(p, states[:p.Shards]) || applied > p.Ops || states[0].Lacks(p.ValidUntil) {
			s.repairer.Ask(p.Coupon)
			more = true
		} else if needsBalance(p.Layout, states[:p.Shards]) { // its hint may have been lost
			s.balancer.Ask(p.Coupon)
		}
		states, s.last = states[p.Shards:], p
	}
	if len(placements) < sweepStep {
		more, s.last = false, coupon.Placement{}
	}
	return more, nil
}

// FindStalled asks for the repair of each coupon whose ops have not moved since
// the last pass: whoever committed them has died, or could not reach Redis.
func (s *Sweeper) FindStalled(ctx context.Context) (more bool, err error) {
	marks, err := oplog.ListOutstanding(ctx, s.repairer.reconciler.db)
	if err != nil {
		return false, err
	}
	seen := make(map[oplog.Outstanding]bool, len(marks))
	for _, mark := range marks {
		seen[mark] = true
		if s.seen[mark] {
			s.repairer.Ask(mark.Coupon)
		}
	}
	s.seen = seen
	return len(marks) > 0 && loop.Sleep(ctx, stallTime), nil
}

// DismissWitnesses takes the dead ones off the roll.
func (s *Sweeper) DismissWitnesses(ctx context.Context) (more bool, err error) {
	return s.repairer.reconciler.roll.Sweep(ctx)
}

// RecallHandIns has those recorded that a reconcile has left behind.
func (s *Sweeper) RecallHandIns(ctx context.Context) (more bool, err error) {
	return false, s.repairer.reconciler.roll.RecallHandIns(ctx)
}
