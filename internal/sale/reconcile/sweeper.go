package reconcile

import (
	"context"
	"slices"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/stock/oplog"
)

const sweepStep = 64 // coupons in one pass

// Sweeper finds the coupons that need a repair or a balance although no request has asked for one. It goes through the coupons whose
// sales are not over, a few in each pass, so its cost does not grow with the number of old coupons.
type Sweeper struct {
	repairer *Repairer
	balancer *Balancer
	last     coupon.Placement // where the last pass ended
	seen     map[oplog.Outstanding]bool
}

// NewSweeper returns a sweeper.
func NewSweeper(r *Repairer, b *Balancer) *Sweeper { return &Sweeper{repairer: r, balancer: b} }

// FindUnsound asks for the repair of every suspect coupon. It then checks the next sweepStep coupons, and asks for the repair of those
// whose shards disagree with PostgreSQL. If it finds any, it asks for another pass at once.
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
	found, err := s.tend(ctx, placements)
	if err != nil {
		return false, err
	}
	if len(placements) < sweepStep {
		s.last = coupon.Placement{}
		return false, nil
	}
	s.last = placements[sweepStep-1]
	return found, nil
}

// CheckRefused is FindUnsound for the coupons of which this process has lately refused a claim.
func (s *Sweeper) CheckRefused(ctx context.Context) (more bool, err error) {
	ids := s.repairer.takeRefused()
	if len(ids) == 0 {
		return false, nil
	}
	placements, err := coupon.PlacementsOf(ctx, s.repairer.reconciler.db, ids...)
	if err == nil {
		_, err = s.tend(ctx, placements)
	}
	return false, err
}

// tend checks the coupons, asks for a repair or a balance of each one that needs it, and reports whether any was unsound.
func (s *Sweeper) tend(ctx context.Context, placements []coupon.Placement) (found bool, err error) {
	checks, err := s.repairer.reconciler.check(ctx, placements)
	if err != nil {
		return false, err
	}
	for _, c := range checks {
		outstanding := slices.ContainsFunc(c.after, func(p oplog.Progress) bool { return p.Applied < p.LastOp })
		if !c.sound() || outstanding || !inForce(c.after) {
			s.repairer.Ask(c.Coupon)
		} else if needsBalance(c.Layout, c.states) {
			s.balancer.Ask(c.Coupon)
		}
		found = found || !c.sound()
	}
	return found, nil
}

// FindStalled asks for the repair of each coupon whose ops have not moved since
// the last pass: whoever committed them has died, or could not reach Redis.
func (s *Sweeper) FindStalled(ctx context.Context) (more bool, err error) {
	outstanding, err := oplog.ListOutstanding(ctx, s.repairer.reconciler.db)
	if err != nil {
		return false, err
	}
	seen := make(map[oplog.Outstanding]bool, len(outstanding))
	for _, ops := range outstanding {
		seen[ops] = true
		if s.seen[ops] {
			s.repairer.Ask(ops.Coupon)
		}
	}
	s.seen = seen
	return false, nil
}
