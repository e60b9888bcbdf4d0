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
		err := d.commit(ctx, letter.Lane, []stock.Entry{entry})
		switch {
		case err == nil:
			return DiscardDeadLetter(ctx, d.db, id)
		case store.IsBadData(err):
			return stillDead(err)
		case !errors.Is(err, errLaneBusy) || ctx.Err() != nil:
			return err
		}
		loop.Sleep(ctx, settleRest)
	}
}

// DiscardDeadLetter removes a dead letter without recording it.
func DiscardDeadLetter(ctx context.Context, db store.Querier, id int64) error {
	tag, err := db.Exec(ctx, `DELETE FROM dead_letters WHERE id = $1`, id)
	if err != nil {
		return fmt.Errorf("remove a dead letter: %w", err)
	}
	if tag.RowsAffected() == 0 {
		return noDeadLetter(id)
	}
	return nil
}

func noDeadLetter(id int64) error {
	return problem.New(problem.NotFound, "there is no dead letter %d", id)
}

func stillDead(cause error) error {
	return problem.New(problem.WrongState, "the entry still cannot be recorded: %v", cause)
}
