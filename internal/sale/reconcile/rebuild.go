package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

func (r *Reconciler) reconcile(ctx context.Context, old oplog.Layout, wanted int) error {
	// After a loss in PostgreSQL the shards are the only record of some claims, so they must not be rebuilt before a resume.
	if err := era.Require(ctx, r.db); err != nil {
		return err
	}
	began, rebuild := time.Now(), r.shards.NewRebuild()
	extent, err := r.extent(ctx, old)
	if err != nil {
		return err
	}
	all := stock.ShardsOf(old.Coupon, max(extent, wanted))
	if err := rebuild.Close(ctx, all); err != nil {
		return err
	}
	crashpoint.Reach("reconcile.closed")
	if err := r.settle(ctx, old.Live()); err != nil {
		return err
	}
	crashpoint.Reach("reconcile.settled")
	if err := rebuild.Drop(ctx, all[wanted:]); err != nil {
		return err
	}
	next, err := r.raise(ctx, old, wanted)
	if err != nil {
		return err
	}
	crashpoint.Reach("reconcile.raised")
	if err := r.load(ctx, rebuild, next); err != nil {
		return err
	}
	crashpoint.Reach("reconcile.loaded")
	if err := r.ops.Apply(ctx, old.Coupon); err != nil {
		return err
	}
	reconciles.Inc()
	r.log.Info("reconciled", "coupon", old.Coupon, "generation", next.Generation, "shards", wanted, "took", time.Since(began))
	return nil
}

// settle brings what the shards have queued into the ledger. A lane that
// has nothing of theirs is not waited for, however long its queue.
func (r *Reconciler) settle(ctx context.Context, shards []stock.Shard) error {
	states, err := r.shards.Inspect(ctx, shards)
	if err != nil {
		return err
	}
	var behind []stock.Shard
	for i, s := range states {
		if s.Queued > 0 {
			behind = append(behind, shards[i])
		}
	}
	return r.drainer.Settle(ctx, behind)
}

// raise starts a generation whose first ops give it terms and stock and open it.
func (r *Reconciler) raise(ctx context.Context, old oplog.Layout, shards int) (next oplog.Layout, err error) {
	err = store.Tx(ctx, r.db, func(tx pgx.Tx) error {
		ops, err := oplog.Raise(ctx, tx, old, shards)
		if err != nil {
			return err
		}
		next = ops.Layout
		if _, err := ledger.SetAside(ctx, tx, ops, nil); err != nil { // forget the set-aside units that late claims have taken since
			return err
		}
		if shards > 0 {
			if err := fill(ctx, tx, ops); err != nil {
				return err
			}
		}
		return ops.Flush(ctx)
	})
	return next, err
}

func fill(ctx context.Context, tx pgx.Tx, ops *oplog.Writer) error {
	c, err := coupon.Get(ctx, tx, ops.Coupon)
	if err == nil && c.Spoilt(time.Now()) {
		err = ledger.RetireExpired(ctx, tx, &c)
	}
	if err != nil {
		return err
	}
	batches, err := coupon.OnlineBatches(ctx, tx, c.ID)
	if err != nil {
		return err
	}
	free, err := ledger.FreeUnits(ctx, tx, batches)
	if err != nil {
		return err
	}
	places, err := ledger.Places(ctx, tx, c.ID)
	if err != nil {
		return err
	}
	ops.SetTerms(c.Terms())
	ops.KeepPlaces(places)
	ops.Add(free)
	ops.Open()
	return nil
}

// load copies the live claims from the ledger into the shards. If a claim ends meanwhile, the op that frees it corrects the shard,
// because no op is applied until the load is over.
func (r *Reconciler) load(ctx context.Context, rebuild *stock.Rebuild, layout oplog.Layout) error {
	if layout.Shards == 0 {
		return nil
	}
	if err := rebuild.Reset(ctx, layout.Live()); err != nil {
		return err
	}
	if layout.Generation > 1 { // no claim can exist before the first generation
		err := ledger.EachHolder(ctx, r.db, layout.Coupon, func(user string, live []stock.LiveClaim) error {
			return rebuild.Load(ctx, stock.ShardOf(layout.Coupon, user, layout.Shards), user, live)
		})
		if err != nil {
			return fmt.Errorf("load the holders of %s: %w", layout.Coupon, err)
		}
	}
	return rebuild.Begin(ctx, layout.Live(), layout.Generation)
}
