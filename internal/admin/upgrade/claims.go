package upgrade

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// lateStep bounds the items that are recorded in one transaction.
const lateStep = 1000

// standing is what a coupon's old items are measured against.
type standing struct {
	Generation int64
	Limit      int
}

func (u *upgrade) readStandings(ctx context.Context) error {
	err := u.db.QueryRow(ctx, `SELECT json_object_agg(id, json_build_object('generation', generation, 'limit', per_user_limit))
		FROM layouts JOIN coupons ON id = coupon_id`).Scan(&u.coupons)
	if err != nil {
		return fmt.Errorf("read the coupons' generations: %w", err)
	}
	return nil
}

// recordQueues empties the queues into the ledger, before any generation is raised.
func (u *upgrade) recordQueues(ctx context.Context) error {
	return stock.NewQueues(u.rdb).Empty(ctx, func(lane stock.Lane, run []string) error {
		if err := u.recordRun(ctx, lane, run); err != nil {
			return err
		}
		crashpoint.Reach("upgrade.recorded")
		return nil
	})
}

// recordRun puts the items of earlier generations with the hand-ins, which come last:
// their units may have been sold again, in items that are still queued.
func (u *upgrade) recordRun(ctx context.Context, lane stock.Lane, raws []string) error {
	var current []oldItem
	for _, raw := range raws {
		it := parseOldItem(raw)
		if it.Kind == stock.Release || it.Kind == stock.Barrier { // these are about live stock, which is rebuilt
			continue
		}
		if c, exists := u.coupons[it.Shard.Coupon]; !exists || c.Generation == it.Generation {
			current = append(current, it)
			continue
		}
		_, err := u.db.Exec(ctx, `UPDATE upgrade_tasks SET hand_ins = hand_ins || $2::bytea WHERE coupon_id = $1`, it.Shard.Coupon, []byte(raw))
		if err != nil {
			return fmt.Errorf("keep an item of an earlier generation: %w", err)
		}
	}
	return u.record(ctx, lane, current)
}

// recordHandIns records the claims that Redis had lost, and of which an API had handed in its copies.
func (u *upgrade) recordHandIns(ctx context.Context) error {
	coupons, err := u.couponsWhere(ctx, `hand_ins <> '{}'`)
	if err != nil {
		return err
	}
	for _, id := range coupons {
		var raws [][]byte
		if err := u.db.QueryRow(ctx, `SELECT hand_ins FROM upgrade_tasks WHERE coupon_id = $1`, id).Scan(&raws); err != nil {
			return fmt.Errorf("read claims that were handed in: %w", err)
		}
		for step := range slices.Chunk(raws, lateStep) {
			if err := u.recordHandedIn(ctx, id, step); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *upgrade) recordHandedIn(ctx context.Context, id string, raws [][]byte) error {
	var ids []int64
	items := make([]oldItem, len(raws))
	for i, raw := range raws {
		items[i] = parseOldItem(string(raw))
		items[i].Limit = max(items[i].Limit, u.coupons[id].Limit) // it names only the least limit that allowed its slot
		for _, c := range items[i].Claims {
			ids = append(ids, c.ID)
		}
	}
	// Such a claim was rejected before, if its queue item came too late.
	if _, err := u.db.Exec(ctx, `DELETE FROM claims WHERE id = ANY($1) AND reason = $2`, ids, ledger.ReasonLost); err != nil {
		return fmt.Errorf("readmit lost claims: %w", err)
	}
	return u.record(ctx, stock.Shard{Coupon: id}.Lane(), items)
}

// record brings old items into the ledger, and sets aside the codes that they have shown and no claim has.
func (u *upgrade) record(ctx context.Context, lane stock.Lane, old []oldItem) error {
	if len(old) == 0 {
		return nil
	}
	items := make([]stock.Item, len(old))
	shown := make(map[string][]stock.Span)
	for i := range old {
		it := &old[i]
		items[i] = it.converted()
		if it.shown {
			shown[it.Shard.Coupon] = append(shown[it.Shard.Coupon], it.Spans...)
		}
	}
	if err := u.drainer.RecordLateOrBury(ctx, lane, items); err != nil {
		return err
	}
	for id, spans := range shown {
		if err := u.setAside(ctx, id, spans); err != nil {
			return err
		}
	}
	return nil
}

// convertDeadLetters rewrites those that can be read, so that they can still be replayed, and found by an erasure.
func (u *upgrade) convertDeadLetters(ctx context.Context) error {
	rows, _ := u.db.Query(ctx, `SELECT id, entry FROM dead_letters`)
	letters, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		ID   int64
		Item []byte
	}])
	if err != nil {
		return fmt.Errorf("read dead letters: %w", err)
	}
	for _, letter := range letters {
		it := parseOldItem(string(letter.Item))
		if it.Kind != stock.Claims {
			continue
		}
		if it.shown { // in whatever generation: a reconcile of format 1 set nothing aside
			if err := u.setAside(ctx, it.Shard.Coupon, it.Spans); err != nil {
				return err
			}
		}
		// The item may have been queued still, and have become a dead letter for the second time.
		_, err = u.db.Exec(ctx, `DELETE FROM dead_letters WHERE entry = $1`, []byte(it.Encode()))
		if err == nil {
			_, err = u.db.Exec(ctx, `UPDATE dead_letters SET entry = $2 WHERE id = $1`, letter.ID, []byte(it.Encode()))
		}
		if err != nil {
			return fmt.Errorf("convert dead letter %d: %w", letter.ID, err)
		}
	}
	return nil
}

// setMarksAside keeps off sale the units that an API may have shown before it died, and that no claim has.
func (u *upgrade) setMarksAside(ctx context.Context) error {
	rows, _ := u.db.Query(ctx, `SELECT coupon_id, marks FROM upgrade_tasks WHERE marks <> '[]'`)
	tasks, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		Coupon string
		Marks  []stock.Span
	}])
	if err != nil {
		return fmt.Errorf("read marks: %w", err)
	}
	for _, task := range tasks {
		if err := u.setAside(ctx, task.Coupon, task.Marks); err != nil {
			return err
		}
	}
	return nil
}

func (u *upgrade) setAside(ctx context.Context, id string, doubtful []stock.Span) error {
	if _, exists := u.coupons[id]; !exists {
		return nil
	}
	var units int64
	err := store.Tx(ctx, u.db, func(tx pgx.Tx) error {
		ops, err := oplog.Lock(ctx, tx, id)
		if err == nil {
			units, err = ledger.SetAside(ctx, tx, ops, doubtful)
		}
		return err
	})
	if err == nil && units > 0 {
		u.log.Warn("units that may have been shown were set aside", "coupon", id, "units", units)
	}
	return err
}
