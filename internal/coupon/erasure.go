package coupon

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// WithRivals returns those of the coupons that are not archived, and all that share a group with any of them.
func WithRivals(ctx context.Context, db store.Querier, ids []string) (all []string, err error) {
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM coupons WHERE archived_at IS NULL AND
		(id = ANY($1) OR "group" IN (SELECT "group" FROM coupons WHERE id = ANY($1) AND "group" <> '')) ORDER BY id)`, ids).Scan(&all)
	if err != nil {
		return nil, fmt.Errorf("look for the coupons of groups: %w", err)
	}
	return all, nil
}

// DueForErasure returns the coupons that were archived longer ago than age, have left Redis, and still have their users' ids.
// It leaves out those whose claims count in a group that is still on sale.
func DueForErasure(ctx context.Context, db store.Querier, age time.Duration) (ids []string, err error) {
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM coupons c JOIN layouts l ON coupon_id = id
		WHERE archived_at < now() - $1::interval AND erased_at IS NULL AND l.shards = 0 AND NOT suspect
			AND "group" NOT IN (SELECT "group" FROM coupons WHERE archived_at IS NULL AND "group" <> '') ORDER BY archived_at)`, age).Scan(&ids)
	if err != nil {
		return nil, fmt.Errorf("look for coupons past the retention: %w", err)
	}
	return ids, nil
}

// MarkErased reports whether it is the first to note that a coupon's users are erased.
func MarkErased(ctx context.Context, tx pgx.Tx, id string) (first bool, err error) {
	tag, err := tx.Exec(ctx, `UPDATE coupons SET erased_at = now() WHERE id = $1 AND erased_at IS NULL`, id)
	if err != nil {
		return false, fmt.Errorf("mark %s as erased: %w", id, err)
	}
	return tag.RowsAffected() > 0, nil
}
