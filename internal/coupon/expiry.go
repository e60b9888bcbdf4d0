package coupon

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// lastMoments is how long before its end a code may be withdrawn together with one that has expired. It is
// many times what a reconcile of the coupon $1 takes, so codes that end one after another do not keep it reconciling.
const lastMoments = `(SELECT interval '10s' + coalesce(sum(size), 0) * interval '100us' FROM batches WHERE coupon_id = $1)`

// Spoilt reports whether codes that the coupon has put on sale may have expired.
func (c *Coupon) Spoilt(now time.Time) bool { return !inOrder(&now, c.SellBy) }

// ExpiredUnits returns those of the units whose codes can no longer be sold, in order.
func ExpiredUnits(ctx context.Context, db store.Querier, coupon string, within []stock.Span) ([]stock.Span, error) {
	firsts, lasts := stock.Bounds(within)
	rows, _ := db.Query(ctx, `
		SELECT min(unit), count(*) FROM unnest($2::bigint[], $3::bigint[]) AS s (first, last), LATERAL (
			SELECT unit, unit - row_number() OVER (ORDER BY unit) AS run FROM codes
			WHERE coupon_id = $1 AND unit BETWEEN s.first AND s.last AND valid_until <= now() + `+lastMoments+`
		) c GROUP BY s.first, run ORDER BY 1`, coupon, firsts, lasts)
	spans, err := pgx.CollectRows(rows, pgx.RowToStructByPos[stock.Span])
	if err != nil {
		return nil, fmt.Errorf("find expired codes of %s: %w", coupon, err)
	}
	return spans, nil
}

// AdvanceSellBy notes that all of ExpiredUnits are off sale.
func (c *Coupon) AdvanceSellBy(ctx context.Context, tx pgx.Tx) error {
	err := tx.QueryRow(ctx, `UPDATE coupons SET sell_by = (SELECT min(valid_until) FROM codes WHERE coupon_id = $1 AND valid_until > now() + `+lastMoments+`)
		WHERE id = $1 RETURNING sell_by`, c.ID).Scan(&c.SellBy)
	if err != nil {
		return fmt.Errorf("find the next expiry of %s: %w", c.ID, err)
	}
	return nil
}
