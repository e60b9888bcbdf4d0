package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// Lot is the units of one batch of codes, or a shared code. It never changes.
type Lot struct {
	Coupon string
	Batch  int64 // after a restore of PostgreSQL, another batch may get the same units
	stock.Span
	Shared string // the code as it is stored, which only tells one lot from another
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

// CodesIn returns the codes that are stored for a span of a coupon's units, in order.
func CodesIn(ctx context.Context, db store.Querier, coupon string, span stock.Span) ([]string, error) {
	return firstCodes(ctx, db, coupon, span, span.Count)
}

func firstCodes(ctx context.Context, db store.Querier, coupon string, span stock.Span, most int64) ([]string, error) {
	rows, _ := db.Query(ctx, `SELECT coupon_id, lookup || variant, code FROM codes WHERE coupon_id = $1 AND unit BETWEEN $2 AND $3 ORDER BY unit LIMIT $4`,
		coupon, span.First, span.Last(), most)
	codes, err := crypt.Collect(rows, scanText)
	if err != nil {
		return nil, fmt.Errorf("read codes of %s: %w", coupon, err)
	}
	return codes, nil
}
