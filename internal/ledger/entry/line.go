package entry

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// ErrNoLine is the refusal for a coupon that is first come.
var ErrNoLine = problem.New(problem.WrongState, "this coupon takes no entries; claim it directly")

// Line is a coupon's row in the table lines, which tracks its entries. Migration 0017 explains each column.
type Line struct {
	Numbered, Entrants    int64
	Early, Drawn          *int64
	Passed, Serving, Told int64
	Calling, Active       bool
	NextAt                time.Time
	FrozenAt              *time.Time
	Now                   time.Time // by the database's clock

	Coupon coupon.Coupon `db:"-"`
}

// length returns the last position, once the line is drawn.
func (l *Line) length() int64 { return *l.Drawn + l.Numbered - *l.Early }

// Started reports whether the time of the draw has come, or the sale is over.
func (l *Line) Started() bool { return l.Coupon.StateAt(l.Now, 0) != coupon.Upcoming }

func (l *Line) ended() bool { return l.Coupon.StateAt(l.Now, 0) == coupon.Ended }

// closed reports whether it is too late to be in the draw.
func (l *Line) closed() bool {
	return l.Started() || l.Coupon.EntriesCloseAt != nil && !l.Now.Before(*l.Coupon.EntriesCloseAt)
}

// ReadLine returns a coupon's line, or ErrNoLine.
func ReadLine(ctx context.Context, db store.Querier, id string) (*Line, error) {
	return readLine(ctx, db, id, "")
}

func readLine(ctx context.Context, db store.Querier, id, locking string) (*Line, error) {
	rows, _ := db.Query(ctx, `SELECT numbered, entrants, early, drawn, passed, serving, told, calling, active, next_at, frozen_at,
		date_trunc('milliseconds', clock_timestamp()) FROM lines WHERE coupon_id = $1 `+locking, id)
	l, err := pgx.CollectOneRow(rows, pgx.RowToAddrOfStructByPos[Line])
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, ErrNoLine
	}
	if err != nil {
		return nil, fmt.Errorf("read the line of %s: %w", id, err)
	}
	l.Coupon, err = coupon.Get(ctx, db, id)
	return l, err
}

// change locks a line, runs fn on it, and stores the line as fn has left it. If the entries for the draw have closed and are not
// frozen yet, it freezes them first.
func change(ctx context.Context, db store.Beginner, id string, fn func(pgx.Tx, *Line) error) error {
	return store.Tx(ctx, db, func(tx pgx.Tx) error {
		l, err := readLine(ctx, tx, id, "FOR UPDATE")
		if err != nil {
			return err
		}
		if l.Early == nil && l.closed() {
			l.Early, l.FrozenAt = new(l.Numbered), new(l.Now)
		}
		if err := fn(tx, l); err != nil {
			return err
		}
		var active bool
		err = tx.QueryRow(ctx, `UPDATE lines SET (numbered, entrants, early, passed, serving, told, calling, next_at, frozen_at) = ($2, $3, $4, $5, $6, $7, $8, $9, $10)
			WHERE coupon_id = $1 RETURNING active`, id, l.Numbered, l.Entrants, l.Early, l.Passed, l.Serving, l.Told, l.Calling, l.NextAt, l.FrozenAt).Scan(&active)
		if err != nil {
			return fmt.Errorf("store the line of %s: %w", id, err)
		}
		if l.Coupon.Allocation != coupon.Waitlist || active == l.Active {
			return nil
		}
		return coupon.SetEntrantsWait(ctx, tx, id, active)
	})
}

// Prepare gives a coupon the line and the secret that an allocation needs, in place of
// any it had. It must have no entry.
func Prepare(ctx context.Context, tx pgx.Tx, id, allocation string) error {
	if err := Purge(ctx, tx, id); err != nil {
		return err
	}
	var batch pgx.Batch
	switch {
	case coupon.HasDraw(allocation):
		batch.Queue(`INSERT INTO lines (coupon_id) VALUES ($1)`, id)
		if err := storeSecret(ctx, tx, id); err != nil {
			return err
		}
	case allocation == coupon.Waitlist:
		batch.Queue(`INSERT INTO lines (coupon_id, early, drawn) VALUES ($1, 0, 0)`, id)
	}
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("make the line of %s: %w", id, err)
	}
	return nil
}

const (
	secretBytes = 32
	idBytes     = 16
)

func randomHex(size int) string {
	b := make([]byte, size)
	rand.Read(b)
	return hex.EncodeToString(b)
}

// Progress is what anybody may know of a line.
type Progress struct {
	Entrants int64 `json:"entrants" doc:"Entries that are not withdrawn."`
	Serving  int64 `json:"serving" doc:"The last position that has had its turn."`
	Passed   int64 `json:"passed,omitzero" doc:"Nobody waits at this position or before it. position - passed - 1 are ahead of an entry, at most."`
}

// Progresses returns the progress of each of the coupons that has a line.
func Progresses(ctx context.Context, db store.Querier, coupons []string) (progress map[string]Progress, err error) {
	err = db.QueryRow(ctx, `SELECT json_object_agg(coupon_id, json_build_object('entrants', entrants, 'serving', serving, 'passed', passed))
		FROM lines WHERE coupon_id = ANY($1)`, coupons).Scan(&progress)
	if err != nil {
		return nil, fmt.Errorf("read the progress of lines: %w", err)
	}
	return progress, nil
}

// Due is a line that needs the worker. Unless AtOnce is set, there is work only if the coupon has stock.
type Due struct {
	Coupon string
	Shards int
	AtOnce bool
}

// ListDue returns the lines that are due.
func ListDue(ctx context.Context, db store.Querier) ([]Due, error) {
	rows, _ := db.Query(ctx, `
		SELECT id, shards, at_once FROM lines l LEFT JOIN draws d USING (coupon_id), LATERAL (
			SELECT id, `+coupon.WantedShardsSQL+` AS shards, paused, entries_close_at, public_value_source,
				coalesce(starts_at <= now(), true) AS started, NOT (`+coupon.NotOver+`) AS over
			FROM coupons c WHERE id = l.coupon_id OFFSET 0
		) c, LATERAL (
			SELECT drawn IS NOT NULL AND started AND NOT paused AS serves,
				started AND (public_value_source = '' OR public_value IS NOT NULL) AS shuffles,
				digest IS NULL AND (started OR entries_close_at <= now()) AS lists
		) s, LATERAL (
			SELECT over OR calling OR serves AND told < drawn + numbered - early OR drawn IS NULL AND (shuffles OR lists) IS TRUE AS at_once
		) a WHERE active AND (at_once OR serves)`)
	due, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Due])
	if err != nil {
		return nil, fmt.Errorf("look for lines that are due: %w", err)
	}
	return due, nil
}
