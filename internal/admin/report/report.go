// Package report gives the ledger back to the shop: totals, and tables to download.
// It reads PostgreSQL alone, which has every claim that was ever acknowledged.
package report

import (
	"context"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// Reporter reads the records of coupons.
type Reporter struct{ db store.Querier }

// New returns a reporter.
func New(db store.Querier) *Reporter { return &Reporter{db: db} }

// sale is a coupon with the stock that it has had.
type sale struct {
	coupon  *coupon.Coupon
	batches []coupon.Batch
	aside   []stock.Span
}

func (r *Reporter) readSale(ctx context.Context, c *coupon.Coupon) (sale, error) {
	batches, err := coupon.AllBatches(ctx, r.db, c.ID)
	if err != nil {
		return sale{}, err
	}
	off, err := ledger.ReadOffSale(ctx, r.db, c.ID)
	return sale{coupon: c, batches: batches, aside: off.Aside}, err
}

func (s sale) setAside(b coupon.Batch) int64 {
	return stock.Units(stock.Intersect(s.aside, []stock.Span{b.Span()}))
}
