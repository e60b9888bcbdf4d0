package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/store"
)

// Flow is units of one batch going into claims, coming back or expiring, at one instant.
type Flow struct {
	At       time.Time
	Batch    int   // its index among the batches that were asked about
	Won      int64 // units that claims took
	Returned int64 // units that claims gave back
	Expired  int64 // units whose codes passed their last day unclaimed
}

// EachFlow goes through the flows of one coupon's batches, in time order. Rejected claims never had a unit, and are left out.
func EachFlow(ctx context.Context, db store.Querier, batches []coupon.Batch, fn func(Flow)) error {
	// The rows are not grouped, so that the claims come from their index in order. A slow sale has as many instants as claims.
	rows, _ := db.Query(ctx, `
		SELECT at, width_bucket(unit, $2::bigint[]) - 1, won, returned, expired FROM (
			(SELECT claimed_at AS at, unit, 1 AS won, 0 AS returned, 0 AS expired FROM claims WHERE coupon_id = $1 AND status <> 'rejected' ORDER BY 1)
			UNION ALL
			(SELECT greatest(ended_at, claimed_at), unit, 0, 1, 0 FROM claims WHERE coupon_id = $1 AND status <> 'rejected' AND NOT holds ORDER BY 1)
			UNION ALL
			(SELECT k.valid_until, k.unit, 0, 0, 1 FROM set_aside s
				JOIN codes k ON k.coupon_id = $1 AND k.unit BETWEEN s.first_unit AND s.first_unit + s.size - 1
				WHERE s.coupon_id = $1 AND s.expired AND k.valid_until IS NOT NULL ORDER BY 1)
		) flows WHERE unit BETWEEN $3 AND $4 ORDER BY at`, batchArgs(batches)...)
	var f Flow
	_, err := pgx.ForEachRow(rows, []any{&f.At, &f.Batch, &f.Won, &f.Returned, &f.Expired}, func() error {
		fn(f)
		return nil
	})
	if err != nil {
		return fmt.Errorf("follow claims through time: %w", err)
	}
	return nil
}
