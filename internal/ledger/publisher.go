package ledger

import (
	"context"
	"log/slog"

	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// Effect says what Redis must be told after a transaction has committed.
type Effect struct {
	Moved     int      // how many claim changes were written to the feed
	Restocked []string // the coupons that have new ops
}

// Publisher takes effects to Redis. It reports no errors, because the sweeper applies any ops that are left over, and the feed's
// readers also poll. It never reconciles, because that can take longer than its callers may wait.
type Publisher struct {
	rdb *store.Redis
	ops *oplog.Applier
	log *slog.Logger
}

// NewPublisher returns a publisher.
func NewPublisher(db store.Querier, rdb *store.Redis, log *slog.Logger) *Publisher {
	return &Publisher{rdb: rdb, ops: oplog.NewApplier(db, stock.NewShards(rdb)), log: log}
}

// Publish applies the ops first, so that whoever hears that a claim is over can claim again at once.
func (p *Publisher) Publish(ctx context.Context, effect Effect) {
	for _, id := range effect.Restocked {
		if err := p.ops.Apply(ctx, id); err != nil {
			p.log.Debug("ops are left to the sweeper", "coupon", id, "error", err)
		}
	}
	if effect.Moved > 0 {
		feed.Announce(ctx, p.rdb)
	}
}
