package oplog

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const applyStep = 16

// Applier takes committed ops to Redis. Any number may work on one coupon.
type Applier struct {
	db     store.Querier
	shards stock.Shards
}

// NewApplier returns an applier.
func NewApplier(db store.Querier, shards stock.Shards) *Applier {
	return &Applier{db: db, shards: shards}
}

type pending struct {
	Generation int64
	Shard      int
	Number     int64
	Op         stock.Op
}

// Apply returns once every op of the coupon that was committed before the call
// is in force. It fails with stock.ErrUnsound if a shard takes none.
func (a *Applier) Apply(ctx context.Context, coupon string) error {
	for {
		rows, _ := a.db.Query(ctx, `SELECT generation, shard, number, op FROM shard_ops
			WHERE coupon_id = $1 ORDER BY number, shard LIMIT $2`, coupon, applyStep)
		ops, err := pgx.CollectRows(rows, pgx.RowToStructByPos[pending])
		if err != nil {
			return fmt.Errorf("read the ops of %s: %w", coupon, err)
		}
		if len(ops) == 0 {
			return nil
		}
		for _, p := range ops {
			if err := a.shards.Apply(ctx, stock.Shard{Coupon: coupon, Index: p.Shard}, p.Generation, p.Number, p.Op); err != nil {
				return err
			}
			crashpoint.Reach("op.applied")
		}
		if err := a.forget(ctx, coupon, ops); err != nil || len(ops) < applyStep {
			return err
		}
	}
}

func (a *Applier) forget(ctx context.Context, coupon string, ops []pending) error {
	shards, numbers := make([]int, len(ops)), make([]int64, len(ops))
	for i, p := range ops {
		shards[i], numbers[i] = p.Shard, p.Number
	}
	_, err := a.db.Exec(ctx, `DELETE FROM shard_ops WHERE coupon_id = $1 AND generation = $2
		AND (shard, number) IN (SELECT * FROM unnest($3::int[], $4::bigint[]))`, coupon, ops[0].Generation, shards, numbers)
	if err != nil {
		return fmt.Errorf("forget applied ops of %s: %w", coupon, err)
	}
	return nil
}

// Outstanding names a coupon's first unapplied op. It keeps changing while somebody applies the ops, so the same value on two readings
// means that they have stalled.
type Outstanding struct {
	Coupon     string
	Generation int64
	First      int64
}

// ListOutstanding returns the first unapplied op of each coupon that has one.
func ListOutstanding(ctx context.Context, db store.Querier) ([]Outstanding, error) {
	rows, _ := db.Query(ctx, `SELECT coupon_id, generation, min(number) FROM shard_ops GROUP BY 1, 2`)
	marks, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Outstanding])
	if err != nil {
		return nil, fmt.Errorf("list outstanding ops: %w", err)
	}
	return marks, nil
}

// Freeing returns the coupons with outstanding ops that name a user.
func Freeing(ctx context.Context, db store.Querier, user string) (coupons []string, err error) {
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT DISTINCT coupon_id FROM shard_ops
		WHERE (op -> 'frees')::jsonb @> jsonb_build_array(jsonb_build_object('user', $1::text)))`, user).Scan(&coupons)
	if err != nil {
		return nil, fmt.Errorf("look for a user's ops: %w", err)
	}
	return coupons, nil
}
