package oplog

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// Progress is what PostgreSQL has recorded of one shard, in one generation.
type Progress struct {
	Generation  int64
	LastOp      int64 // the number of the last op that was committed
	Applied     int64 // the last op that is known to have reached Redis
	Restriction int64 // the last op that may forbid claims, such as new terms or the removal of a batch
	Cutoff      int64 // the drain rejects claims that the shard made before it had applied this op
	Released    int64 // the number of its last release that was drained
	Drained     int64 // the sequence of its last item that was drained
}

// InForce reports whether the shard's last restriction is final: the drain would now reject any claim that was made without it.
func (p Progress) InForce() bool { return p.Cutoff >= p.Restriction }

const selectProgress = `
	SELECT s.coupon_id, l.generation, s.last_op,
		coalesce((SELECT min(number) - 1 FROM shard_ops WHERE (coupon_id, generation, shard) = (s.coupon_id, l.generation, s.shard)), s.last_op),
		s.restriction, s.cutoff, s.released,
		coalesce((SELECT sequence FROM shard_drains WHERE (coupon_id, shard) = (s.coupon_id, s.shard)), 0)
	FROM layouts l, LATERAL (SELECT * FROM shards WHERE coupon_id = l.coupon_id ORDER BY shard OFFSET 0) s
	WHERE l.coupon_id = ANY($1) ORDER BY s.coupon_id, s.shard`

// ReadProgress returns, by coupon, the progress of its shards in their order.
func ReadProgress(ctx context.Context, db store.Querier, coupons ...string) (map[string][]Progress, error) {
	progress := make(map[string][]Progress, len(coupons))
	rows, _ := db.Query(ctx, selectProgress, coupons)
	if err := scanProgress(rows, progress); err != nil {
		return nil, fmt.Errorf("read the progress of shards: %w", err)
	}
	return progress, nil
}

func scanProgress(rows pgx.Rows, into map[string][]Progress) error {
	var coupon string
	var p Progress
	_, err := pgx.ForEachRow(rows, []any{&coupon, &p.Generation, &p.LastOp, &p.Applied, &p.Restriction, &p.Cutoff, &p.Released, &p.Drained}, func() error {
		into[coupon] = append(into[coupon], p)
		return nil
	})
	return err
}

// QueuePin adds two statements to a batch. The first keeps the coupons' generations from being raised until the
// transaction ends, and the second reads their progress. Without the lock, a slow drain could record a claim for a
// unit that a reconcile has just put back on sale.
func QueuePin(batch *pgx.Batch, coupons []string, into map[string][]Progress) {
	batch.Queue(`SELECT FROM layouts WHERE coupon_id = ANY($1) ORDER BY coupon_id FOR KEY SHARE`, coupons)
	batch.Queue(selectProgress, coupons).Query(func(rows pgx.Rows) error { return scanProgress(rows, into) })
}

// QueueDrained adds to a batch the note of how far shards are drained. Their generations must be pinned.
func QueueDrained(batch *pgx.Batch, sequences map[stock.Shard]int64) {
	var coupons []string
	var indexes []int
	var lasts []int64
	for shard, sequence := range sequences {
		coupons, indexes, lasts = append(coupons, shard.Coupon), append(indexes, shard.Index), append(lasts, sequence)
	}
	batch.Queue(`INSERT INTO shard_drains AS d SELECT * FROM unnest($1::text[], $2::int[], $3::bigint[])
		ON CONFLICT (coupon_id, shard) DO UPDATE SET sequence = greatest(d.sequence, excluded.sequence)`, coupons, indexes, lasts)
}

// CutOff makes the drain reject claims that were made before the restrictions in seen. The caller must first apply those ops and then
// settle the queues. After that, only a Redis that has gone back in time can deliver such a claim.
func CutOff(ctx context.Context, db store.Beginner, coupon string, seen []Progress) error {
	return store.Tx(ctx, db, func(tx pgx.Tx) error {
		ops, err := Lock(ctx, tx, coupon)
		if err != nil || ops.Generation != seen[0].Generation { // after a reconcile, the drain rejects every claim of the old generation anyway
			return err
		}
		for i, p := range seen {
			ops.progress[i].Cutoff = max(ops.progress[i].Cutoff, p.Restriction)
		}
		return ops.Flush(ctx)
	})
}
