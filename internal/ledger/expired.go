package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// RetireExpired keeps a coupon's unclaimed codes that have expired off sale for good. It
// takes nothing out of Redis, so it is a part of a reconcile.
func RetireExpired(ctx context.Context, tx pgx.Tx, c *coupon.Coupon) error {
	if err := store.AllowLongStatements(ctx, tx); err != nil {
		return err
	}
	batches, err := coupon.AllBatches(ctx, tx, c.ID)
	if err != nil {
		return err
	}
	free, err := FreeUnits(ctx, tx, slices.DeleteFunc(batches, func(b coupon.Batch) bool { return b.DeletedAt != nil }))
	if err != nil {
		return err
	}
	if _, err := retire(ctx, tx, c.ID, free); err != nil {
		return err
	}
	return c.AdvanceSellBy(ctx, tx)
}

// retire keeps the free units whose codes have expired off sale, and returns the other free units.
func retire(ctx context.Context, tx pgx.Tx, id string, free []stock.Span) (fit []stock.Span, err error) {
	expired, err := coupon.ExpiredUnits(ctx, tx, id, free)
	if err != nil || len(expired) == 0 {
		return free, err
	}
	slices.SortFunc(free, func(a, b stock.Span) int { return cmp.Compare(a.First, b.First) })
	return stock.Subtract(free, expired), storeAside(ctx, tx, id, expired, true)
}

// DeletableUnits is FreeUnits with the codes that have expired, for a batch that is being deleted.
func DeletableUnits(ctx context.Context, db store.Querier, batches []coupon.Batch) ([]stock.Span, error) {
	for _, b := range batches {
		_, err := db.Exec(ctx, `DELETE FROM set_aside WHERE coupon_id = $1 AND expired AND first_unit BETWEEN $2 AND $3`, b.Coupon, b.FirstUnit, b.Span().Last())
		if err != nil {
			return nil, fmt.Errorf("forget expired codes: %w", err)
		}
	}
	return FreeUnits(ctx, db, batches)
}
