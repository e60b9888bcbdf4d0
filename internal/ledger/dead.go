package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// DeadLetter is a queue entry that could not be recorded. It holds no code.
type DeadLetter struct {
	ID        int64      `json:"id,string"`
	Lane      stock.Lane `json:"lane"`
	Entry     []byte     `json:"entry" doc:"The entry's bytes."`
	Cause     string     `json:"cause"`
	CreatedAt time.Time  `json:"created_at"`
}

const selectDeadLetters = `SELECT id, lane, entry, cause, created_at FROM dead_letters `

func bury(ctx context.Context, db store.Querier, lane stock.Lane, raw, cause string) error {
	_, err := db.Exec(ctx, `INSERT INTO dead_letters (lane, entry, cause) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, int(lane), []byte(raw), cause)
	if err != nil {
		return fmt.Errorf("store a dead letter: %w", err)
	}
	return nil
}

// whyUnrecordable explains an entry that names no known coupon.
func whyUnrecordable(raw string) string {
	e, err := stock.ParseEntry(raw)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("there is no coupon %q", e.Shard.Coupon)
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

// Replay records a dead letter as the drain would have, and removes it. One that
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
	entry, err := stock.ParseEntry(string(letter.Entry))
	if err != nil {
		return stillDead(err)
	}
	if _, err := oplog.Read(ctx, d.db, entry.Shard.Coupon); problem.ReasonOf(err) == problem.NotFound {
		return stillDead(err)
	}
	for {
		err := d.commit(ctx, source{lane: letter.Lane}, []stock.Entry{entry})
		switch {
		case err == nil:
			_, err = removeDeadLetter(ctx, d.db, id)
			return err
		case store.IsBadData(err):
			return stillDead(err)
		case !errors.Is(err, errLaneBusy) || ctx.Err() != nil:
			return err
		}
		loop.Sleep(ctx, settleRest)
	}
}

// DiscardDeadLetter removes a dead letter without recording it. The codes that it has shown are set aside.
func DiscardDeadLetter(ctx context.Context, db store.Beginner, id int64) error {
	return store.Tx(ctx, db, func(tx pgx.Tx) error {
		raw, err := removeDeadLetter(ctx, tx, id)
		entry, _ := stock.ParseEntry(string(raw)) // an unreadable one tells of no code
		if err != nil || !entry.Shown {
			return err
		}
		ops, err := oplog.Lock(ctx, tx, entry.Shard.Coupon)
		if problem.ReasonOf(err) == problem.NotFound {
			return nil
		}
		if err != nil || ops.Generation != entry.Generation { // the reconcile has seen to them
			return err
		}
		if _, err := SetAside(ctx, tx, ops, unitsOf(entry)); err != nil {
			return err
		}
		ops.Suspect = true
		return ops.Flush(ctx)
	})
}

func removeDeadLetter(ctx context.Context, db store.Querier, id int64) (entry []byte, err error) {
	err = db.QueryRow(ctx, `DELETE FROM dead_letters WHERE id = $1 RETURNING entry`, id).Scan(&entry)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, noDeadLetter(id)
	}
	if err != nil {
		return nil, fmt.Errorf("remove a dead letter: %w", err)
	}
	return entry, nil
}

// ShownInDeadLetters returns the units whose codes went out, in that generation, to claims that could not be recorded.
func ShownInDeadLetters(ctx context.Context, db store.Querier, of oplog.Layout) (spans []stock.Span, err error) {
	err = eachDeadEntry(ctx, db, func(e stock.Entry) {
		if e.Shown && e.Shard.Coupon == of.Coupon && e.Generation == of.Generation {
			spans = append(spans, unitsOf(e)...)
		}
	})
	return spans, err
}

func unitsOf(e stock.Entry) []stock.Span {
	spans := make([]stock.Span, len(e.Claims))
	for i, c := range e.Claims {
		spans[i] = stock.Span{First: c.Unit, Count: 1}
	}
	return spans
}

// eachDeadEntry goes through the dead letters that can be read.
func eachDeadEntry(ctx context.Context, db store.Querier, fn func(stock.Entry)) error {
	var raw []byte
	rows, _ := db.Query(ctx, `SELECT entry FROM dead_letters`)
	_, err := pgx.ForEachRow(rows, []any{&raw}, func() error {
		if e, err := stock.ParseEntry(string(raw)); err == nil {
			fn(e)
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
	return problem.New(problem.WrongState, "the entry still cannot be recorded: %v", cause)
}
