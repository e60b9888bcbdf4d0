// Package report gives the ledger back to the shop: totals, and tables to
// download. Each starts by settling the coupon's queues, so it has every claim
// that was acknowledged before it was asked for.
package report

import (
	"context"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// Reporter reads the records of coupons.
type Reporter struct {
	db       store.Querier
	drainer  *ledger.Drainer
	repairer *reconcile.Repairer
}

// New returns a reporter.
func New(db store.Querier, drainer *ledger.Drainer, repairer *reconcile.Repairer) *Reporter {
	return &Reporter{db: db, drainer: drainer, repairer: repairer}
}

// settle returns a coupon once the ledger has the claims that were queued.
func (r *Reporter) settle(ctx context.Context, id string) (coupon.Coupon, error) {
	c, err := coupon.Get(ctx, r.db, id)
	if err != nil {
		return c, err
	}
	layout, err := oplog.Read(ctx, r.db, id)
	if err != nil {
		return c, err
	}
	if err := r.drainer.Settle(ctx, layout.Live()); err != nil {
		return c, err
	}
	return c, r.repairer.RequireComplete(ctx, id)
}
