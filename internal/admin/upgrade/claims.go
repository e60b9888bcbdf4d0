package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// lateStep bounds the entries that are recorded in one transaction.
const lateStep = 1000

// recordQueues empties the queues into the ledger, before any generation is raised.
func (u *upgrade) recordQueues(ctx context.Context) error {
	queues := stock.NewQueues(u.rdb)
	for lane := range stock.Lane(stock.Lanes) {
		for {
			raws, err := queues.Read(ctx, lane)
			if err != nil {
				return err
			}
			if len(raws) == 0 {
				break
			}
			if err := u.record(ctx, lane, raws, false); err != nil {
				return err
			}
			crashpoint.Reach("upgrade.recorded")
			run := make([]stock.Entry, len(raws))
			for i, raw := range raws {
				run[i].Raw = raw
			}
			if err := queues.Remove(ctx, lane, run); err != nil {
				return err
			}
		}
	}
	return nil
}

// recordHandIns records the claims that Redis had lost, and of which an API had handed in its copies.
func (u *upgrade) recordHandIns(ctx context.Context) error {
	coupons, err := u.couponsWhere(ctx, `hand_ins <> '{}'`)
	if err != nil {
		return err
	}
	for _, id := range coupons {
		rows, _ := u.db.Query(ctx, `SELECT unnest(hand_ins) FROM upgrade_tasks WHERE coupon_id = $1`, id)
		raws, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
			raw, err := pgx.RowTo[[]byte](row)
			return string(raw), err
		})
		if err != nil {
			return fmt.Errorf("read claims that were handed in: %w", err)
		}
		for step := range slices.Chunk(raws, lateStep) {
			if err := u.record(ctx, stock.Shard{Coupon: id}.Lane(), step, true); err != nil {
				return err
			}
		}
	}
	return nil
}

// record brings old entries into the ledger, and sets aside the codes that they have shown and no claim has.
func (u *upgrade) record(ctx context.Context, lane stock.Lane, raws []string, handedIn bool) error {
	var entries []stock.Entry
	shown := make(map[string][]stock.Span)
	coupons := make(map[string]standing)
	for _, raw := range raws {
		e, ok := parseOldEntry(raw)
		if !ok {
			entries = append(entries, unconverted(raw))
			continue
		}
		if e.Kind != stock.Claims {
			continue
		}
		c, known := coupons[e.Shard.Coupon]
		if !known {
			var err error
			if c, err = u.standingOf(ctx, e.Shard.Coupon); err != nil {
				return err
			}
			coupons[e.Shard.Coupon] = c
		}
		// A queued entry of an earlier generation is lost, and the reconcile that ended it has seen to its codes.
		if c.exists && e.Generation != c.generation && !handedIn {
			continue
		}
		if handedIn {
			e.Limit = max(e.Limit, c.limit) // it names only the least limit that allowed its slot
		}
		if e.shown && c.exists {
			shown[e.Shard.Coupon] = append(shown[e.Shard.Coupon], e.Spans...)
		}
		e.Raw = e.Encode()
		entries = append(entries, e.Entry)
	}
	if err := u.recordOrBury(ctx, lane, entries); err != nil {
		return err
	}
	for id, spans := range shown {
		if err := u.setAside(ctx, id, spans); err != nil {
			return err
		}
	}
	return nil
}

// unconverted returns what is no old entry as the drain would read it: a barrier of an upgrade that was cut off, or a dead letter.
func unconverted(raw string) stock.Entry {
	e, _ := stock.ParseEntry(raw)
	return e
}

// standing is what an old entry is measured against.
type standing struct {
	exists     bool
	generation int64
	limit      int
}

func (u *upgrade) standingOf(ctx context.Context, id string) (s standing, err error) {
	err = u.db.QueryRow(ctx, `SELECT true, generation, per_user_limit FROM layouts JOIN coupons ON id = coupon_id WHERE id = $1`, id).
		Scan(&s.exists, &s.generation, &s.limit)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return s, fmt.Errorf("read the generation of %s: %w", id, err)
	}
	return s, nil
}

func (u *upgrade) recordOrBury(ctx context.Context, lane stock.Lane, entries []stock.Entry) error {
	var ids []int64
	for i := range entries {
		for _, c := range entries[i].Claims {
			ids = append(ids, c.ID)
		}
	}
	// A claim that was handed in may have been rejected before, when its queue entry came too late.
	if _, err := u.db.Exec(ctx, `DELETE FROM claims WHERE id = ANY($1) AND reason = $2`, ids, ledger.ReasonLost); err != nil {
		return fmt.Errorf("readmit lost claims: %w", err)
	}
	return u.drainer.RecordLateOrBury(ctx, lane, entries)
}

// convertDeadLetters rewrites those that can be read, so that they can still be replayed, and found by an erasure.
func (u *upgrade) convertDeadLetters(ctx context.Context) error {
	rows, _ := u.db.Query(ctx, `SELECT id, entry FROM dead_letters`)
	letters, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[ledger.DeadLetter])
	if err != nil {
		return fmt.Errorf("read dead letters: %w", err)
	}
	for _, letter := range letters {
		e, ok := parseOldEntry(string(letter.Entry))
		if !ok || e.Kind != stock.Claims {
			continue
		}
		c, err := u.standingOf(ctx, e.Shard.Coupon)
		if err == nil && e.shown && c.exists && e.Generation == c.generation {
			err = u.setAside(ctx, e.Shard.Coupon, e.Spans)
		}
		if err != nil {
			return err
		}
		// The entry may have been queued still, and have become a dead letter for the second time.
		_, err = u.db.Exec(ctx, `DELETE FROM dead_letters WHERE entry = $1`, []byte(e.Encode()))
		if err == nil {
			_, err = u.db.Exec(ctx, `UPDATE dead_letters SET entry = $2 WHERE id = $1`, letter.ID, []byte(e.Encode()))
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
