package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// maxMove bounds the units in one release entry of a coupon with codes.
const maxMove = stock.MaxOpCodes

// balanceRest spaces out passes while a crowd keeps a dry shard calling.
const balanceRest = 5 * time.Millisecond

// Balance moves stock to the shards that were asked for a unit and had none,
// and tells a coupon's shards when all of them are empty.
func (r *Reconciler) Balance(ctx context.Context) (more bool, err error) {
	layouts, err := oplog.Sharded(ctx, r.db)
	if err != nil {
		return false, err
	}
	for _, layout := range layouts {
		moved, failure := r.balance(ctx, layout)
		more, err = more || moved, errors.Join(err, failure)
	}
	loop.Sleep(ctx, balanceRest)
	return more, err
}

func (r *Reconciler) balance(ctx context.Context, layout oplog.Layout) (moved bool, err error) {
	shards := layout.Live()
	states, err := r.shards.Inspect(ctx, shards)
	if err != nil || slices.ContainsFunc(states, func(s stock.State) bool { return !s.Open() || s.Generation != layout.Generation }) {
		return false, err // the sweeper sees to it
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
		sent, err := r.shards.Release(ctx, shards[index], donor, receiver, min((donor.Available+1)/2, maxMove))
		if err != nil {
			return false, err
		}
		states[index].Available = 0
		if sent > 0 { // a shard gives once in a pass
			donors = append(donors, shards[index])
		}
	}
	if len(donors) > 0 {
		crashpoint.Reach("balance.released")
	}
	// Until the stock has arrived, the receivers would look as needy as before.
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
