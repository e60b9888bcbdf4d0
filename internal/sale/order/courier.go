package order

import (
	"context"
	"log/slog"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// deliverTimeout keeps a Redis that is down from holding up answers and expiries.
const deliverTimeout = time.Second

// courier takes committed transitions to Redis. It cannot fail: the sweeper
// applies the ops that it leaves, and the feed's readers also poll. Nor does it
// reconcile, which can take longer than an answer or an expiry may.
type courier struct {
	rdb *store.Redis
	ops *oplog.Applier
	log *slog.Logger
}

func newCourier(db store.Querier, rdb *store.Redis, log *slog.Logger) courier {
	return courier{rdb: rdb, ops: oplog.NewApplier(db, stock.NewShards(rdb), coupon.CodesOf), log: log}
}

func (c courier) deliver(ctx context.Context, effect ledger.Effect) {
	if effect.Moved == 0 {
		return
	}
	crashpoint.Reach("order.committed")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deliverTimeout)
	defer cancel()
	// Ops go first, so that whoever hears that a claim is over can claim again at once.
	for _, id := range effect.Restocked {
		if err := c.ops.Apply(ctx, id); err != nil {
			c.log.Debug("ops are left to the sweeper", "coupon", id, "error", err)
		}
	}
	feed.Announce(ctx, c.rdb)
}
