package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

const foldStep = 1000

// Count is what the ledger has of one coupon. Reading it costs the same for any number of claims.
type Count struct {
	Claimed int64 // claims that have a unit
	Held    int64 // those of them that await payment
}

// Counts returns the counts of those coupons that have any.
func Counts(ctx context.Context, db store.Querier, coupons []string) (map[string]Count, error) {
	counts := make(map[string]Count)
	var coupon string
	var count Count
	rows, _ := db.Query(ctx, `SELECT coupon_id, sum(claimed)::bigint, sum(held)::bigint FROM claim_counts WHERE coupon_id = ANY($1) GROUP BY 1`, coupons)
	_, err := pgx.ForEachRow(rows, []any{&coupon, &count.Claimed, &count.Held}, func() error {
		counts[coupon] = count
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the counts of claims: %w", err)
	}
	return counts, nil
}

// FoldCounts merges some rows of claim_counts, in which each database session counts separately, into one row for each coupon. It
// reports whether more remain.
func FoldCounts(ctx context.Context, db store.Querier) (more bool, err error) {
	err = db.QueryRow(ctx, `
		WITH gone AS (
			DELETE FROM claim_counts WHERE ctid = ANY (ARRAY(SELECT ctid FROM claim_counts WHERE session <> 0 LIMIT $1 FOR UPDATE SKIP LOCKED)) RETURNING *
		), folded AS (
			INSERT INTO claim_counts AS c SELECT coupon_id, 0, sum(claimed), sum(held) FROM gone GROUP BY 1 ORDER BY 1
			ON CONFLICT (coupon_id, session) DO UPDATE SET claimed = c.claimed + excluded.claimed, held = c.held + excluded.held
		) SELECT count(*) = $1 FROM gone`, foldStep).Scan(&more)
	if err != nil {
		return false, fmt.Errorf("fold the counts of claims: %w", err)
	}
	return more, nil
}

// ClaimedBefore returns how many of a coupon's units are in claims that were made before a time.
func ClaimedBefore(ctx context.Context, db store.Querier, coupon string, t time.Time) (units int64, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM claims WHERE coupon_id = $1 AND claimed_at < $2 AND holds`, coupon, t).Scan(&units)
	if err != nil {
		return 0, fmt.Errorf("count earlier claims: %w", err)
	}
	return units, nil
}
