package entry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
)

// windowSize is how many positions are dealt with at a time.
const windowSize = 500

// ErrMoved means that somebody else has served the line since it was read.
var ErrMoved = errors.New("the line has moved")

// Window is the entries that wait in a range of positions, in their order.
type Window struct {
	Entries []Entry
	line    *Line
	last    int64
}

// Head returns the entries whose turn is next. The line must be drawn.
func (l *Line) Head(ctx context.Context, db store.Querier) (Window, error) {
	return l.window(ctx, db, l.Passed)
}

// passEmptyHead advances the line past its next window if nobody waits there. A waiting list thus becomes inactive
// as soon as its last entry is withdrawn.
func (l *Line) passEmptyHead(ctx context.Context, tx pgx.Tx) error {
	head, err := l.Head(ctx, tx)
	if err == nil && len(head.Entries) == 0 {
		l.Passed, l.Told = head.last, max(l.Told, head.last)
	}
	return err
}

func (l *Line) window(ctx context.Context, db store.Querier, after int64) (Window, error) {
	last := min(after+windowSize, l.length())
	// Whoever has entered again since the draw has a later number, and a place at the end.
	rows, _ := db.Query(ctx, `
		SELECT id, $1, user_id, status, position, '', entered_at, points_cost, number, coalesce(claim_id, 0), coalesce(address, 0) FROM (
			SELECT first_position + n - 1 AS position, e.* FROM draw_places, unnest(users) WITH ORDINALITY AS drawn (u, n), (SELECT $1::text AS c) coupon,
				LATERAL (SELECT * FROM entries e WHERE `+ofUser+` AND e.number + 0 <= $4 OFFSET 0) e
			WHERE draw_places.coupon_id = $1 AND first_position > $2::bigint - $6::int AND first_position <= $3
			UNION ALL
			SELECT $5 + number - $4, * FROM entries WHERE coupon_id = $1 AND number > $4 + greatest(0, $2 - $5::bigint) AND number <= $4 + $3 - $5
		) places WHERE status = 'waiting' AND position > $2 AND position <= $3 ORDER BY position`,
		l.Coupon.ID, after, last, *l.Early, *l.Drawn, placesPerRow)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Entry])
	if err != nil {
		return Window{}, fmt.Errorf("read the line of %s: %w", l.Coupon.ID, err)
	}
	return Window{Entries: entries, line: l, last: last}, nil
}

// Store saves the statuses, reasons and claim ids that the caller has set on the window's entries; before holds the entries as they
// were read. The line advances to the first entry that still waits, and its next turn comes no sooner than rest from now. Store
// returns ErrMoved if somebody else has changed the line or those entries meanwhile.
func (w *Window) Store(ctx context.Context, db store.Beginner, before []Entry, rest time.Duration) error {
	var changed, ended []Entry
	var earlierIDs []int64
	for i, e := range w.Entries {
		if e != before[i] {
			changed, earlierIDs = append(changed, e), append(earlierIDs, before[i].ClaimID)
		}
		if e.Status != Waiting {
			ended = append(ended, e)
		}
	}
	waiting := slices.DeleteFunc(slices.Clone(w.Entries), func(e Entry) bool { return e.Status != Waiting })
	passed := w.last
	if len(waiting) > 0 {
		passed = waiting[0].Position - 1
	}
	err := change(ctx, db, w.line.Coupon.ID, func(tx pgx.Tx, l *Line) error {
		if l.Passed != w.line.Passed {
			return ErrMoved
		}
		l.Passed, l.Told = passed, max(l.Told, passed)
		l.Calling = slices.ContainsFunc(waiting, func(e Entry) bool { return e.ClaimID != 0 })
		for _, e := range ended {
			if e.Status != Lost {
				l.Serving = max(l.Serving, e.Position)
			}
		}
		if rest > 0 {
			l.NextAt = l.Now.Add(rest)
		}
		if err := update(ctx, tx, changed, earlierIDs); err != nil {
			return err
		}
		return announce(ctx, tx, ended)
	})
	if err == nil {
		w.Entries, w.line.Passed = waiting, passed
	}
	return err
}

func update(ctx context.Context, tx pgx.Tx, entries []Entry, earlierIDs []int64) error {
	if len(entries) == 0 {
		return nil
	}
	var numbers, claims []int64
	var statuses, reasons []string
	for _, e := range entries {
		numbers, claims = append(numbers, e.Number), append(claims, e.ClaimID)
		statuses, reasons = append(statuses, string(e.Status)), append(reasons, e.Reason)
	}
	tag, err := tx.Exec(ctx, `
		UPDATE entries e SET status = n.status, reason = nullif(n.reason, ''), claim_id = nullif(n.claim, 0)
		FROM unnest($2::bigint[], $3::text[], $4::text[], $5::bigint[], $6::bigint[]) AS n (number, status, reason, claim, earlier)
		WHERE e.coupon_id = $1 AND e.number = ANY($2) AND e.number = n.number AND e.status = 'waiting' AND coalesce(e.claim_id, 0) = n.earlier`,
		entries[0].Coupon, numbers, statuses, reasons, claims, earlierIDs)
	if err != nil {
		return fmt.Errorf("update entries: %w", err)
	}
	if tag.RowsAffected() < int64(len(entries)) {
		return ErrMoved
	}
	return nil
}

// TellSoldOut tells the next window of waiting entries that the stock has run out. Each entry is told only once. It reports whether
// there was a window left to tell.
func (l *Line) TellSoldOut(ctx context.Context, pool *pgxpool.Pool) (more bool, err error) {
	if l.Told >= l.length() {
		return false, nil
	}
	return true, change(ctx, pool, l.Coupon.ID, func(tx pgx.Tx, l *Line) error {
		w, err := l.window(ctx, tx, l.Told)
		if err != nil {
			return err
		}
		for i := range w.Entries {
			w.Entries[i].Reason = string(problem.SoldOut)
		}
		l.Told = w.last
		return announce(ctx, tx, w.Entries)
	})
}

// NoteWon marks waiting entries as won if a resume has recovered their users' claims.
func NoteWon(ctx context.Context, db store.Querier, coupon string, claims []ledger.Claim) error {
	var users []string
	var ids []int64
	for _, c := range claims {
		users, ids = append(users, c.User), append(ids, c.ID)
	}
	_, err := db.Exec(ctx, `UPDATE entries e SET status = 'won', claim_id = won.id FROM unnest($2::text[], $3::bigint[]) AS won (user_id, id)
		WHERE e.coupon_id = $1 AND e.user_id = won.user_id COLLATE "C" AND e.status = 'waiting'`, coupon, users, ids)
	if err != nil {
		return fmt.Errorf("note the entries that have won: %w", err)
	}
	return nil
}
