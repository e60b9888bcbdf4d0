package audit

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// layout is what PostgreSQL expects of a coupon in Redis.
type layout struct {
	generation     int64
	hasCodes       bool
	soldOut        bool
	needsReconcile bool
	lastOps        []int64 // by shard
}

func readLayout(ctx context.Context, db store.Querier, id string) (l layout, err error) {
	err = db.QueryRow(ctx, `
		SELECT l.generation, c.kind = 'codes', l.sold_out,
			l.suspect OR l.shards <> CASE WHEN c.archived_at IS NOT NULL THEN 0 WHEN c.rounds IS NULL AND c.allocation NOT IN ('line', 'raffle') THEN c.shards ELSE 1 END,
			ARRAY(SELECT last_op FROM shards WHERE coupon_id = $1 ORDER BY shard)
		FROM coupons c JOIN layouts l ON l.coupon_id = c.id WHERE c.id = $1`, id).
		Scan(&l.generation, &l.hasCodes, &l.soldOut, &l.needsReconcile, &l.lastOps)
	if errors.Is(err, pgx.ErrNoRows) {
		return l, coupon.NotFound(id)
	}
	if err != nil {
		return l, fmt.Errorf("read the layout of %s: %w", id, err)
	}
	return l, nil
}

// requireSound fails unless the generation under inspection is still the
// coupon's, and its shards serve claims and have lost none of their ops.
func (in *inspection) requireSound(ctx context.Context) error {
	now, err := readLayout(ctx, in.db, in.id)
	switch {
	case err != nil:
		return err
	case now.generation != in.layout.generation:
		return errRebuilt
	case now.needsReconcile:
		return stock.ErrUnsound
	}
	if err := in.catchUp(ctx); err != nil {
		return err
	}
	states, err := stock.NewShards(in.rdb).Inspect(ctx, in.shards)
	for i, s := range states {
		if !s.Open() || s.Generation != in.layout.generation || s.Op < now.lastOps[i] {
			return stock.ErrUnsound
		}
	}
	return err
}
