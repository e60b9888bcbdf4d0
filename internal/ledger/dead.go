package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// DeadLetter is a queue item that could not be recorded. It holds no code.
type DeadLetter struct {
	ID        int64      `json:"id,string"`
	Lane      stock.Lane `json:"lane"`
	Item      []byte     `json:"entry" doc:"The bytes of the queue item."`
	Cause     string     `json:"cause"`
	CreatedAt time.Time  `json:"created_at"`
}

const selectDeadLetters = `SELECT id, lane, entry, cause, created_at FROM dead_letters `

func bury(ctx context.Context, db store.Beginner, lane stock.Lane, it *stock.Item, cause string) error {
	return store.Tx(ctx, db, func(tx pgx.Tx) error {
		var batch pgx.Batch
		shards := make(map[string][]oplog.Progress)
		oplog.QueuePin(&batch, []string{it.Shard.Coupon}, shards)
		queueBurial(&batch, lane, it, cause)
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return fmt.Errorf("store a dead letter: %w", err)
		}
		// Count the item as drained, so that the gap in the sequence causes no reconcile. Its claims then keep their units until the
		// operator replays or discards the letter.
		batch = pgx.Batch{}
		own, i := shards[it.Shard.Coupon], it.Shard.Index
		if it.Kind == stock.Claims && i < len(own) && own[i].Generation == it.Generation && own[i].Drained+1 == it.Sequence {
			oplog.QueueDrained(&batch, map[stock.Shard]int64{it.Shard: it.Sequence})
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
}

func queueBurial(batch *pgx.Batch, lane stock.Lane, it *stock.Item, cause string) {
	batch.Queue(`INSERT INTO dead_letters (lane, entry, cause) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, int(lane), []byte(it.Raw), cause)
}

// whyUnrecordable returns the cause for an item that cannot be parsed, or that names no known coupon.
func whyUnrecordable(raw string) string {
	it, err := stock.ParseItem(raw)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("there is no coupon %q", it.Shard.Coupon)
}

// DeadLetters returns a page of dead letters, oldest first.
func DeadLetters(ctx context.Context, db store.Querier, req page.Request) (page.Page[DeadLetter], error) {
	after, err := page.After(req, int64(0))
	if err != nil {
		return page.Page[DeadLetter]{}, err
	}
	rows, _ := db.Query(ctx, selectDeadLetters+`WHERE id > $1 ORDER BY id LIMIT $2`, after, req.Fetch())
	letters, err := pgx.CollectRows(rows, pgx.RowToStructByPos[DeadLetter])
	if err != nil {
		return page.Page[DeadLetter]{}, fmt.Errorf("read dead letters: %w", err)
	}
	return page.Of(req, letters, func(l DeadLetter) int64 { return l.ID }), nil
}

// CountDeadLetters returns how many there are.
func CountDeadLetters(ctx context.Context, db store.Querier) (n int64, err error) {
	if err := db.QueryRow(ctx, `SELECT count(*) FROM dead_letters`).Scan(&n); err != nil {
		return 0, fmt.Errorf("count dead letters: %w", err)
	}
	return n, nil
}

// Replay records a dead letter after all, and removes it. One that
// still cannot be recorded stays.
func (d *Drainer) Replay(ctx context.Context, id int64) error {
	rows, _ := d.db.Query(ctx, selectDeadLetters+`WHERE id = $1`, id)
	letter, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[DeadLetter])
	if errors.Is(err, pgx.ErrNoRows) {
		return noDeadLetter(id)
	}
	if err != nil {
		return fmt.Errorf("read a dead letter: %w", err)
	}
	item, err := stock.ParseItem(string(letter.Item))
	if err != nil {
		return stillDead(err)
	}
	if _, err := oplog.Read(ctx, d.db, item.Shard.Coupon); problem.ReasonOf(err) == problem.NotFound {
		return stillDead(err)
	}
	err = whenFree(ctx, func() error { return d.commit(ctx, letter.Lane, []stock.Item{item}, true) })
	if store.IsBadData(err) {
		return stillDead(err)
	}
	if err == nil {
		_, err = removeDeadLetter(ctx, d.db, id)
	}
	return err
}

// DiscardDeadLetter removes a dead letter without recording it. A reconcile then puts its units back on sale,
// unless they are set aside.
func DiscardDeadLetter(ctx context.Context, db store.Beginner, id int64) error {
	return store.Tx(ctx, db, func(tx pgx.Tx) error {
		raw, err := removeDeadLetter(ctx, tx, id)
		item, _ := stock.ParseItem(string(raw)) // an unreadable one names no coupon
		if err != nil {
			return err
		}
		ops, err := oplog.Lock(ctx, tx, item.Shard.Coupon)
		if problem.ReasonOf(err) == problem.NotFound {
			return nil
		}
		if err != nil || ops.Generation != item.Generation { // a reconcile has already put the item's units back on sale
			return err
		}
		ops.Suspect = true
		return ops.Flush(ctx)
	})
}

func removeDeadLetter(ctx context.Context, db store.Querier, id int64) (item []byte, err error) {
	err = db.QueryRow(ctx, `DELETE FROM dead_letters WHERE id = $1 RETURNING entry`, id).Scan(&item)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, noDeadLetter(id)
	}
	if err != nil {
		return nil, fmt.Errorf("remove a dead letter: %w", err)
	}
	return item, nil
}

// eachDeadItem goes through the dead letters that can be read.
func eachDeadItem(ctx context.Context, db store.Querier, fn func(stock.Item)) error {
	var raw []byte
	rows, _ := db.Query(ctx, `SELECT entry FROM dead_letters`)
	_, err := pgx.ForEachRow(rows, []any{&raw}, func() error {
		if it, err := stock.ParseItem(string(raw)); err == nil {
			fn(it)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read dead letters: %w", err)
	}
	return nil
}

func noDeadLetter(id int64) error {
	return problem.New(problem.NotFound, "there is no dead letter %d", id)
}

func stillDead(cause error) error {
	return problem.New(problem.WrongState, "the item still cannot be recorded: %v", cause)
}

// Buried returns the ids of the claims that dead letters have.
func Buried(ctx context.Context, db store.Querier) (map[int64]bool, error) {
	buried := make(map[int64]bool)
	err := eachDeadItem(ctx, db, func(it stock.Item) {
		for _, c := range it.Claims {
			buried[c.ID] = true
		}
	})
	return buried, err
}
