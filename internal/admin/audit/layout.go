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
	counted        bool
	soldOut        bool
	needsReconcile bool
	lastOps        []int64 // by shard
}

func readLayout(ctx context.Context, db store.Querier, id string) (l layout, err error) {
	err = db.QueryRow(ctx, `
		SELECT l.generation, c.kind <> 'codes', l.sold_out,
			l.suspect OR l.shards <> CASE WHEN c.archived_at IS NOT NULL THEN 0 WHEN c.rounds IS NULL THEN c.shards ELSE 1 END,
			ARRAY(SELECT last_op FROM shards WHERE coupon_id = $1 ORDER BY shard)
		FROM coupons c JOIN layouts l ON l.coupon_id = c.id WHERE c.id = $1`, id).
		Scan(&l.generation, &l.counted, &l.soldOut, &l.needsReconcile, &l.lastOps)
	if errors.Is(err, pgx.ErrNoRows) {
		return l, coupon.NotFound(id)
	}
	if err != nil {
		return l, fmt.Errorf("read the layout of %s: %w", id, err)
	}
	return l, nil
}

// meta is a shard's own account of itself.
type meta struct {
	Phase      string `redis:"phase"`
	Server     string `redis:"replid"`
	Generation int64  `redis:"generation"`
	Op         int64  `redis:"op"`
	Sequence   int64  `redis:"sequence"`
	Available  int64  `redis:"available"`
	Claimed    int64  `redis:"claimed"`
	SoldOut    bool   `redis:"sold_out"`
}

var metaFields = []string{"phase", "replid", "generation", "op", "sequence", "available", "claimed", "sold_out"}

func (in *inspection) readMeta(ctx context.Context, shard stock.Shard) (m meta, err error) {
	if err := in.rdb.HMGet(ctx, shard.Meta(), metaFields...).Scan(&m); err != nil {
		return m, fmt.Errorf("read shard %s: %w", shard, err)
	}
	return m, nil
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
	for _, shard := range in.shards {
		if err := in.requireOpen(ctx, shard, now.lastOps[shard.Index]); err != nil {
			return err
		}
	}
	return nil
}

func (in *inspection) requireOpen(ctx context.Context, shard stock.Shard, lastOp int64) error {
	m, err := in.readMeta(ctx, shard)
	if err != nil {
		return err
	}
	primary, err := in.rdb.Primary(ctx, shard.Meta())
	if err != nil {
		return fmt.Errorf("find the primary of %s: %w", shard, err)
	}
	info, err := store.Info(ctx, primary, "replication")
	if err != nil {
		in.rdb.Rediscover(ctx)
		return err
	}
	if m.Phase != "open" || m.Server != info["master_replid"] || m.Generation != in.layout.generation || m.Op < lastOp {
		return stock.ErrUnsound
	}
	return nil
}
