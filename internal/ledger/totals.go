package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/store"
)

// Subtotal is the claims of a coupon that share a batch, a status and a quarter of
// an hour. Every time zone's day starts on a quarter.
type Subtotal struct {
	Quarter  time.Time
	Batch    int // its index among the batches that were asked about
	Status   Status
	Claims   int64
	WithUnit int64
	Points   int64
}

// EachSubtotal goes through the claims of one coupon's batches, in time order.
func EachSubtotal(ctx context.Context, db store.Querier, batches []coupon.Batch, fn func(Subtotal)) error {
	rows, _ := db.Query(ctx, `
		SELECT date_bin('15 min', claimed_at, 'epoch'), width_bucket(unit, $2::bigint[]) - 1, status,
			count(*), count(*) FILTER (WHERE holds), coalesce(sum(points), 0)::bigint
		FROM claims WHERE coupon_id = $1 AND unit BETWEEN $3 AND $4 GROUP BY 1, 2, 3 ORDER BY 1`, batchArgs(batches)...)
	var s Subtotal
	_, err := pgx.ForEachRow(rows, []any{&s.Quarter, &s.Batch, &s.Status, &s.Claims, &s.WithUnit, &s.Points}, func() error {
		fn(s)
		return nil
	})
	if err != nil {
		return fmt.Errorf("add up claims: %w", err)
	}
	return nil
}

// batchArgs returns the coupon of some batches, the first unit of each, and the first and last unit of all.
func batchArgs(batches []coupon.Batch) []any {
	firsts := columnOf(batches, func(b *coupon.Batch) int64 { return b.FirstUnit })
	return []any{batches[0].Coupon, firsts, firsts[0], batches[len(batches)-1].Span().Last()}
}

// Period counts the claims that were made in a span of time and still stand.
type Period struct{ Standing, Redeemed int64 }

// CountPeriods returns a Period for each gap between the bounds, which ascend.
func CountPeriods(ctx context.Context, db store.Querier, coupon string, bounds []time.Time) ([]Period, error) {
	periods := make([]Period, len(bounds)-1)
	rows, _ := db.Query(ctx, `
		SELECT width_bucket(claimed_at, $2::timestamptz[]) - 1, count(*), count(*) FILTER (WHERE status = $5) FROM claims
		WHERE coupon_id = $1 AND claimed_at >= $3 AND claimed_at < $4 AND `+stands+` GROUP BY 1`,
		coupon, bounds, bounds[0], bounds[len(periods)], Redeemed)
	var i int
	var p Period
	_, err := pgx.ForEachRow(rows, []any{&i, &p.Standing, &p.Redeemed}, func() error {
		periods[i] = p
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("count claims by time: %w", err)
	}
	return periods, nil
}

// SharedUsers finds the users who have a standing claim of each of two coupons.
// It returns up to limit of those after a user, in order, and the number of all.
func SharedUsers(ctx context.Context, db store.Querier, one, other, after string, limit int) (users []string, total int64, err error) {
	err = db.QueryRow(ctx, `
		WITH shared AS (
			SELECT user_id FROM claims WHERE coupon_id = $1 AND holds AND `+stands+` INTERSECT
			SELECT user_id FROM claims WHERE coupon_id = $2 AND holds AND `+stands+`)
		SELECT (SELECT count(*) FROM shared), ARRAY(SELECT user_id FROM shared WHERE user_id > $3 ORDER BY 1 LIMIT $4)`,
		one, other, after, limit).Scan(&total, &users)
	if err != nil {
		return nil, 0, fmt.Errorf("find shared users: %w", err)
	}
	return users, total, nil
}

// LastWin returns the id of a coupon's newest claim that was not rejected, or zero.
func LastWin(ctx context.Context, db store.Querier, coupon string) (id int64, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce((SELECT id FROM claims WHERE coupon_id = $1 AND status <> $2
		ORDER BY claimed_at DESC, id DESC LIMIT 1), 0)`, coupon, Rejected).Scan(&id)
	if err != nil {
		return 0, fmt.Errorf("find a coupon's last claim: %w", err)
	}
	return id, nil
}
