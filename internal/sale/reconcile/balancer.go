package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

const (
	maxBalances = 8 // at once, in one process
	// balanceRest is the pause between two passes over a coupon, which keeps a crowd on an empty shard from causing constant queries.
	balanceRest = 5 * time.Millisecond
)

// Balancer moves a coupon's stock to the shards that were asked for units and had
// too few, and tells its shards when all of them are empty.
type Balancer struct {
	*loop.Errands[string]
	wants *gather.Queues[string, Want, Supply] // by coupon
}

// NewBalancer returns a balancer, which the caller closes.
func NewBalancer(r *Reconciler) *Balancer {
	return &Balancer{
		Errands: loop.NewErrands(maxBalances, r.balanceAll, "stock could not be moved between shards yet", r.log),
		wants:   gather.NewQueues[string](collectTimeout, r.collect),
	}
}

func (r *Reconciler) balanceAll(ctx context.Context, id string) error {
	for moved := true; moved; loop.Sleep(ctx, balanceRest) {
		layout, err := oplog.Read(ctx, r.db, id)
		if err != nil || layout.Shards < 2 || layout.SoldOut {
			return err
		}
		moved, err = r.balance(ctx, layout)
		if err != nil {
			return err
		}
	}
	return nil
}

// needsBalance reports whether a balancer would find something to do.
func needsBalance(layout oplog.Layout, states []stock.State) bool {
	return layout.Shards > 1 && !layout.SoldOut &&
		(richest(states).Available == 0 || slices.ContainsFunc(states, func(s stock.State) bool { return s.Available == 0 && s.Wanting }))
}

func (r *Reconciler) balance(ctx context.Context, layout oplog.Layout) (moved bool, err error) {
	shards := layout.Live()
	states, err := r.shards.Inspect(ctx, shards)
	if err != nil || slices.ContainsFunc(states, func(s stock.State) bool { return !s.Open() || s.Generation != layout.Generation }) {
		return false, err // the sweeper will have the coupon repaired
	}
	if richest(states).Available == 0 {
		return false, r.declareSoldOut(ctx, layout.Coupon, states)
	}
	var donors []stock.Shard
	for receiver, state := range states {
		donor := richest(states)
		if state.Available > 0 || !state.Wanting || donor.Available == 0 {
			continue
		}
		index := slices.Index(states, donor)
		// Half, rounded up, so that the last unit can move too.
		sent, err := r.shards.Release(ctx, shards[index], donor, receiver, (donor.Available+1)/2)
		if err != nil {
			return false, err
		}
		states[index].Available = 0 // so that the donor gives only once in a pass
		if sent > 0 {
			donors = append(donors, shards[index])
		}
	}
	if len(donors) > 0 {
		crashpoint.Reach("balance.released")
	}
	// Wait until the releases are drained. Otherwise the next pass would find the receivers still empty, and send them more.
	return len(donors) > 0, r.drainer.Settle(ctx, donors)
}

func richest(states []stock.State) stock.State {
	return slices.MaxFunc(states, func(a, b stock.State) int { return cmp.Compare(a.Available, b.Available) })
}

func (r *Reconciler) declareSoldOut(ctx context.Context, id string, states []stock.State) error {
	declared := false
	err := store.Tx(ctx, r.db, func(tx pgx.Tx) error {
		ops, err := oplog.Lock(ctx, tx, id)
		if err != nil {
			return err
		}
		declared = ops.DeclareSoldOut(states)
		return ops.Flush(ctx)
	})
	if err != nil || !declared {
		return err
	}
	return r.ops.Apply(ctx, id)
}
