package coupon

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// Placement is a coupon's layout beside the number of shards that it should have.
type Placement struct {
	oplog.Layout
	Wanted     int
	Ops        int64              // numbered so far, over all shards
	Ends       pgtype.Timestamptz // infinite if it has no end
	Spoilt     bool               // some of its codes in Redis have expired
	ValidUntil *time.Time
}

// Placements returns up to limit coupons that are not over, from those after last,
// in the order of their ends. The zero Placement is before all.
func Placements(ctx context.Context, db store.Querier, last Placement, limit int) ([]Placement, error) {
	rows, _ := db.Query(ctx, `
		SELECT c.id, l.generation, l.shards, l.sold_out, l.suspect, l.entrants_wait, c.shards,
			(SELECT coalesce(sum(last_op), 0)::bigint FROM shards WHERE coupon_id = c.id), c.ends, coalesce(c.sell_by <= now(), false), c.valid_until
		FROM (
			SELECT id, `+wantedShards+` AS shards, sell_by, valid_until, coalesce(ends_at, 'infinity') AS ends FROM coupons
			WHERE archived_at IS NULL AND (coalesce(ends_at, 'infinity'), id) > (greatest($1, now()), $2) ORDER BY ends, id LIMIT $3
		) c, LATERAL (SELECT * FROM layouts WHERE coupon_id = c.id OFFSET 0) l ORDER BY c.ends, c.id`, last.Ends, last.Coupon, limit)
	placements, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Placement])
	if err != nil {
		return nil, fmt.Errorf("read placements: %w", err)
	}
	return placements, nil
}
