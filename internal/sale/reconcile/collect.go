package reconcile

import (
	"context"
	"slices"
	"time"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

const collectTimeout = 5 * time.Second

// Want is an order that has found too few units in its shard.
type Want struct {
	Shard  stock.Shard
	Shards int // how many the coupon has
	Units  int64
}

// Supply is what a Want has come to.
type Supply struct {
	TooFew bool  // the whole coupon has too few; otherwise the order should ask its shard again, at once
	Left   int64 // with TooFew, the coupon's units on sale
}

// Collect brings an order's units together in its shard, or proves that the coupon has too few. The orders of a coupon that wait at the
// same time are served by one plan, so that they do not take the same units from each other in turn.
func (b *Balancer) Collect(ctx context.Context, w Want) (Supply, error) {
	return b.wants.Get(ctx, w.Shard.Coupon, w)
}

func (r *Reconciler) collect(ctx context.Context, wants []Want) ([]Supply, error) {
	id, shards, most := wants[0].Shard.Coupon, 0, int64(0)
	for _, w := range wants {
		shards, most = max(shards, w.Shards), max(most, w.Units)
	}
	left, proved, err := r.shards.Fewer(ctx, stock.ShardsOf(id, shards), most)
	if err != nil {
		return nil, err
	}
	supplies := make([]Supply, len(wants))
	var hopeful []Want
	for i, w := range wants {
		if proved && left < w.Units {
			supplies[i] = Supply{TooFew: true, Left: left}
		} else {
			hopeful = append(hopeful, w)
		}
	}
	if hopeful == nil {
		return supplies, nil
	}
	loop.Sleep(ctx, balanceRest) // meanwhile the orders that the last plan has served take their units
	return supplies, r.supply(ctx, id, hopeful)
}

// supply moves stock to the shards of as many orders as it suffices for, and returns once it has arrived.
func (r *Reconciler) supply(ctx context.Context, id string, wants []Want) error {
	layout, err := oplog.Read(ctx, r.db, id)
	if err != nil {
		return err
	}
	shards := layout.Live()
	states, err := r.shards.Inspect(ctx, shards)
	if err != nil || slices.ContainsFunc(states, func(s stock.State) bool { return !s.Open() || s.Generation != layout.Generation }) {
		return err // the script tells the orders that the coupon is being rebuilt
	}
	var donors []stock.Shard
	if stock.UnderWay(states) { // another plan is being carried out, or its process has died
		for i, s := range states {
			if s.Released > 0 && !s.QueueEmpty {
				donors = append(donors, shards[i])
			}
		}
	} else if donors, err = r.release(ctx, shards, states, plan(states, wants)); err != nil {
		return err
	}
	if err := r.drainer.Settle(ctx, donors); err != nil {
		return err
	}
	return r.ops.Apply(ctx, id)
}

// release carries out transfers, and returns the shards that have given something.
func (r *Reconciler) release(ctx context.Context, shards []stock.Shard, states []stock.State, transfers []transfer) (donors []stock.Shard, err error) {
	for _, t := range transfers {
		sent, err := r.shards.Release(ctx, shards[t.donor], states[t.donor], t.receiver, t.units)
		if err != nil {
			return nil, err
		}
		if sent == 0 { // the plan is out of date, most likely because another process has one too
			break
		}
		states[t.donor].Released++
		donors = append(donors, shards[t.donor])
	}
	return donors, nil
}

// transfer is units that one shard is to give another.
type transfer struct {
	donor, receiver int
	units           int64
}

// plan promises the stock to the wants in their order, passing over those for which too little is left, and returns the transfers that
// keep those promises. While stock is plentiful a donor gives half of what it can spare, so that the next order need not ask again.
func plan(states []stock.State, wants []Want) (transfers []transfer) {
	var unpromised int64
	spare := make([]int64, len(states))
	for i, s := range states {
		spare[i], unpromised = s.Available, unpromised+s.Available
	}
	for _, w := range wants {
		if w.Shards == len(states) && w.Units <= unpromised {
			spare[w.Shard.Index], unpromised = spare[w.Shard.Index]-w.Units, unpromised-w.Units
		}
	}
	for receiver := range spare {
		for lacking := -spare[receiver]; lacking > 0; {
			donor := slices.Index(spare, slices.Max(spare))
			needed := min(spare[donor], lacking)
			extra := min(max(0, spare[donor]/2-needed), unpromised)
			spare[donor], lacking, unpromised = spare[donor]-needed-extra, lacking-needed, unpromised-extra
			transfers = append(transfers, transfer{donor, receiver, needed + extra})
		}
	}
	return transfers
}
