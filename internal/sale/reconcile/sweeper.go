package reconcile

import (
	"context"

	"doorbuster/internal/coupon"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

// Sweeper finds the coupons that need repair although nobody has asked.
type Sweeper struct {
	repairer *Repairer
	seen     map[oplog.Outstanding]bool
}

// NewSweeper returns a sweeper.
func NewSweeper(r *Repairer) *Sweeper { return &Sweeper{repairer: r} }

// FindUnsound asks for the repair of each coupon whose shards disagree with its layout.
func (s *Sweeper) FindUnsound(ctx context.Context) (more bool, err error) {
	r := s.repairer.reconciler
	placements, err := coupon.Placements(ctx, r.db)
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
		if !sound(p, states[:p.Shards]) || applied > p.Ops {
			s.repairer.Ask(p.Coupon)
		}
		states = states[p.Shards:]
	}
	return false, nil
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
	return false, nil
}

// DismissWitnesses takes the dead ones off the roll.
func (s *Sweeper) DismissWitnesses(ctx context.Context) (more bool, err error) {
	return s.repairer.reconciler.roll.Sweep(ctx)
}
