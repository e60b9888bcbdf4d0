package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// Lot is the units of one batch of codes, or a shared code. It never changes.
type Lot struct {
	Coupon string
	Batch  int64 // after a restore of PostgreSQL, another batch may get the same units
	stock.Span
	Shared string
}

// Lots returns a lot for every batch that may have codes, and for every shared code.
func Lots(ctx context.Context, db store.Querier) ([]Lot, error) {
	rows, _ := db.Query(ctx, `SELECT coupon_id, b.id, first_unit, size, '' FROM batches b JOIN coupons c ON c.id = coupon_id
		WHERE kind = 'codes' AND kept IS DISTINCT FROM 0 UNION ALL SELECT id, 0, $1, 1, code FROM coupons WHERE kind = 'shared'`, SharedUnit)
	lots, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Lot])
	if err != nil {
		return nil, fmt.Errorf("list the batches of codes: %w", err)
	}
	return lots, nil
}

// Lookups returns the codes that are stored for a span of a coupon's units, with their case folded.
func Lookups(ctx context.Context, db store.Querier, coupon string, span stock.Span) (lookups []string, err error) {
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT lookup FROM codes WHERE coupon_id = $1 AND unit BETWEEN $2 AND $3)`,
		coupon, span.First, span.Last()).Scan(&lookups)
	if err != nil {
		return nil, fmt.Errorf("read codes of %s: %w", coupon, err)
	}
	return lookups, nil
}
