package reconcile

import (
	"context"
	"slices"

	"doorbuster/internal/coupon"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

// check holds the states of a coupon's shards, with their progress in PostgreSQL as read before and after those states.
type check struct {
	coupon.Placement
	states        []stock.State
	before, after []oplog.Progress
	revived       bool // the coupon was removed from Redis, but Redis has gone back in time and has a shard of it again
}

// check compares coupons' shards with the ledger. A sale that goes on meanwhile causes no disagreement.
func (r *Reconciler) check(ctx context.Context, placements []coupon.Placement) ([]check, error) {
	var ids []string
	var shards []stock.Shard
	for _, p := range placements {
		ids, shards = append(ids, p.Coupon), append(shards, p.Live()...)
	}
	before, err := oplog.ReadProgress(ctx, r.db, ids...)
	if err != nil {
		return nil, err
	}
	states, err := r.shards.Inspect(ctx, shards)
	if err != nil {
		return nil, err
	}
	// Most coupons are at rest, so the first reading stands in for the second unless something looks wrong.
	checks := make([]check, len(placements))
	for i, p := range placements {
		checks[i] = check{Placement: p, states: states[:p.Shards], before: before[p.Coupon], after: before[p.Coupon]}
		states = states[p.Shards:]
		if p.Shards == 0 {
			extent, err := r.extent(ctx, p.Layout)
			if err != nil {
				return nil, err
			}
			checks[i].revived = extent > 0
		}
	}
	if !slices.ContainsFunc(checks, func(c check) bool { return !c.sound() }) {
		return checks, nil
	}
	after, err := oplog.ReadProgress(ctx, r.db, ids...)
	for i := range checks {
		checks[i].after = after[checks[i].Coupon]
	}
	return checks, err
}

// extent returns how many shards a coupon has in Redis. That is more than
// its layout says if Redis has gone back to before some were dropped.
func (r *Reconciler) extent(ctx context.Context, layout oplog.Layout) (int, error) {
	if layout.Generation == 0 {
		return 0, nil
	}
	states, err := r.shards.Inspect(ctx, stock.ShardsOf(layout.Coupon, coupon.MaxShards)[layout.Shards:])
	for i, s := range slices.Backward(states) {
		if s.Open() {
			return layout.Shards + i + 1, nil
		}
	}
	return layout.Shards, err
}

// sound reports whether the coupon's shards agree with PostgreSQL, apart from ops that are still to be applied. If
// not, the coupon must be reconciled.
func (c check) sound() bool {
	if c.Shards != c.Wanted || c.revived || c.Suspect || c.Spoilt && c.Wanted > 0 || len(c.before) != c.Shards || len(c.after) != c.Shards {
		return false
	}
	for i, s := range c.states {
		before, after := c.before[i], c.after[i]
		wentBack := s.Op < before.Applied || s.Sequence < before.Drained
		nothingQueued := s.QueueEmpty || s.Queued == 0 && s.Released <= after.Released
		lostItems := nothingQueued && s.Sequence > after.Drained
		// A shard is ahead if PostgreSQL has gone back in time. The shard would then ignore new ops, because it
		// has applied others with the same numbers.
		ahead := s.Op > after.LastOp
		if !s.TakesOps(c.Generation) || wentBack || lostItems || ahead {
			return false
		}
	}
	return true
}
