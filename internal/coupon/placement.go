package coupon

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// MaxShards is the most that a coupon can have.
const MaxShards = 64

// Placement is a coupon's layout beside the number of shards that it should have.
type Placement struct {
	oplog.Layout
	Wanted int
	Spoilt bool               // some of its codes in Redis have expired
	Ends   pgtype.Timestamptz // infinite if it has no end
}

// selectPlacements reads those of the coupons c.
const selectPlacements = `SELECT c.id, l.generation, l.shards, l.sold_out, l.suspect, l.entrants_wait,
	` + WantedShardsSQL + `,
	coalesce(sell_by <= now(), false), coalesce(ends_at, 'infinity') AS ends
	FROM c, LATERAL (SELECT * FROM layouts WHERE coupon_id = c.id OFFSET 0) l ORDER BY ends, c.id`

// PlacementsOf returns the placements of those coupons that exist.
func PlacementsOf(ctx context.Context, db store.Querier, ids ...string) ([]Placement, error) {
	return queryPlacements(ctx, db, `id = ANY($1)`, ids)
}

// Placements returns up to limit coupons that are not over, from those after last,
// in the order of their ends. The zero Placement is before all.
func Placements(ctx context.Context, db store.Querier, last Placement, limit int) ([]Placement, error) {
	return queryPlacements(ctx, db, `archived_at IS NULL AND (coalesce(ends_at, 'infinity'), id) > (greatest($1, now()), $2)
		ORDER BY coalesce(ends_at, 'infinity'), id LIMIT $3`, last.Ends, last.Coupon, limit)
}

func queryPlacements(ctx context.Context, db store.Querier, which string, args ...any) ([]Placement, error) {
	rows, _ := db.Query(ctx, `WITH c AS (SELECT * FROM coupons WHERE `+which+`) `+selectPlacements, args...)
	placements, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Placement])
	if err != nil {
		return nil, fmt.Errorf("read placements: %w", err)
	}
	return placements, nil
}
