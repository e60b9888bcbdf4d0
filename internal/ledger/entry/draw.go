package entry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

const (
	// placesPerRow is part of the stored format of draw_places.
	placesPerRow   = 64
	partsPerRead   = 8
	maxPublicValue = 1000
)

// Draw is all that anybody needs to check a draw.
type Draw struct {
	Commitment  string     `json:"commitment" doc:"The hex SHA-256 of secret."`
	Entries     int64      `json:"entries" doc:"How many are in the draw; until they are frozen, so far."`
	Digest      *string    `json:"entries_digest" doc:"The hex SHA-256 of the list of entries, once they are frozen."`
	FrozenAt    *time.Time `json:"frozen_at" nullable:"true" doc:"When the entries were frozen. Null until then, and if an earlier release froze them."`
	Source      string     `json:"public_value_source" doc:"Where the public value comes from; fixed before the first entry. If it is set, the draw waits for the value."`
	PublicValue string     `json:"public_value"`
	Secret      *string    `json:"secret" doc:"Null until the draw."`

	Closed bool `json:"-"` // it is too late to be in it

	secret string // also before the draw
}

// ListSize returns the length of the list of entries in bytes.
func (d Draw) ListSize() int64 { return d.Entries * (2*idBytes + 1) }

// NoDraw returns the refusal for a coupon that is neither a line nor a raffle.
func NoDraw(id string) error {
	return problem.New(problem.NotFound, "coupon %q has no draw; only a line or a raffle has one", id)
}

// Draws returns the draw of each coupon, in their order. One that does not exist is zero.
func Draws(ctx context.Context, db store.Querier, coupons []string) ([]Draw, error) {
	rows, _ := db.Query(ctx, `
		SELECT coupon_id, coalesce(secret, ''), drawn IS NOT NULL, coalesce(entries, entrants, 0), digest, frozen_at,
			coalesce(public_value_source, ''), coalesce(public_value, ''), coalesce(least(starts_at, entries_close_at, archived_at) <= now(), false)
		FROM unnest($1::text[]) WITH ORDINALITY AS asked (coupon_id, n)
			LEFT JOIN draws USING (coupon_id) LEFT JOIN lines USING (coupon_id) LEFT JOIN coupons ON id = coupon_id ORDER BY n`, coupons)
	draws, err := crypt.Collect(rows, scanDraw)
	if err != nil {
		return nil, fmt.Errorf("read draws: %w", err)
	}
	return draws, nil
}

func scanDraw(ring *crypt.Ring, row pgx.CollectableRow) (d Draw, err error) {
	var id, stored string
	var drawn bool
	if err := row.Scan(&id, &stored, &drawn, &d.Entries, &d.Digest, &d.FrozenAt, &d.Source, &d.PublicValue, &d.Closed); err != nil {
		return d, err
	}
	if d.secret, err = ring.OpenOrSkip(SecretColumn, id, stored); d.secret == "" {
		return d, err
	}
	d.Commitment = fmt.Sprintf("%x", sha256.Sum256([]byte(d.secret)))
	if drawn {
		d.Secret = new(d.secret)
	}
	return d, nil
}

// WriteList writes the ids of a draw's entries, sorted, each followed by a line feed.
func WriteList(ctx context.Context, db store.Querier, id string, w io.Writer) error {
	for after := ""; ; {
		var ids []byte
		err := db.QueryRow(ctx, `SELECT coalesce(max(part), ''), string_agg(ids, '' ORDER BY part) FROM (
			SELECT * FROM draw_lists WHERE coupon_id = $1 AND part > $2 ORDER BY part LIMIT $3) parts`, id, after, partsPerRead).Scan(&after, &ids)
		if err != nil || after == "" {
			return err
		}
		if _, err := w.Write(ids); err != nil {
			return err
		}
	}
}

// withDraw freezes a line's entries if they have closed, and makes their list if it is due. It then runs fn with the draw locked. That
// can take long, so the line itself is not locked meanwhile, and users can go on entering.
func withDraw(ctx context.Context, db store.Beginner, id string, fn func(pgx.Tx, *Line) error) error {
	if err := change(ctx, db, id, func(pgx.Tx, *Line) error { return nil }); err != nil {
		return err
	}
	return store.Tx(ctx, db, func(tx pgx.Tx) error {
		if err := store.AllowLongStatements(ctx, tx); err != nil {
			return err
		}
		var listed bool
		err := tx.QueryRow(ctx, `SELECT digest IS NOT NULL FROM draws WHERE coupon_id = $1 FOR UPDATE`, id).Scan(&listed)
		if errors.Is(err, pgx.ErrNoRows) {
			return NoDraw(id)
		}
		if err != nil {
			return fmt.Errorf("lock the draw of %s: %w", id, err)
		}
		l, err := ReadLine(ctx, tx, id)
		if err == nil && l.Early != nil && !listed {
			err = makeList(ctx, tx, id)
		}
		if err != nil {
			return err
		}
		return fn(tx, l)
	})
}

func makeList(ctx context.Context, tx pgx.Tx, id string) error {
	_, err := tx.Exec(ctx, `
		WITH parts AS (
			SELECT left(id, 2) AS part, string_agg(id || E'\n', '' ORDER BY id) AS ids, count(*) AS entries
			FROM entries WHERE coupon_id = $1 AND in_draw GROUP BY 1
		), stored AS (
			INSERT INTO draw_lists SELECT $1, part, ids FROM parts
		) UPDATE draws SET (entries, digest) = (
			SELECT coalesce(sum(entries), 0), encode(sha256(convert_to(coalesce(string_agg(ids, '' ORDER BY part), ''), 'UTF8')), 'hex') FROM parts)
		WHERE coupon_id = $1`, id)
	if err != nil {
		return fmt.Errorf("list the entries of %s: %w", id, err)
	}
	return nil
}

// SetPublicValue mixes a value into a raffle's draw, once. seal runs in the same
// transaction, unless the raffle has that value already.
func SetPublicValue(ctx context.Context, db store.Beginner, id, value string, seal func(pgx.Tx) error) error {
	if value == "" || len(value) > maxPublicValue || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return problem.New(problem.Invalid, "{public_value} must be one line of 1 to %d bytes", maxPublicValue)
	}
	err := withDraw(ctx, db, id, func(tx pgx.Tx, l *Line) error {
		draws, err := Draws(ctx, tx, []string{id})
		switch {
		case err != nil || draws[0].PublicValue == value:
			return err
		case l.Coupon.Allocation != coupon.Raffle:
			return problem.New(problem.WrongState, "only a raffle takes a public value, since a line's entries close at its draw")
		case draws[0].PublicValue != "":
			return problem.New(problem.WrongState, "this raffle has its public value, which can be set only once")
		case l.Drawn != nil:
			return problem.New(problem.WrongState, "this raffle has been drawn")
		case l.Early == nil:
			return problem.New(problem.WrongState, "this raffle's entries are still open; set the value once they have closed")
		}
		if _, err := tx.Exec(ctx, `UPDATE draws SET public_value = $2 WHERE coupon_id = $1`, id, value); err != nil {
			return fmt.Errorf("store the public value of %s: %w", id, err)
		}
		return seal(tx)
	})
	if errors.Is(err, ErrNoLine) {
		return NoDraw(id)
	}
	return err
}

// Shuffle makes the list and the draw, as far as they are due, and reports whether the line is drawn. It is safe to repeat.
func Shuffle(ctx context.Context, db store.Beginner, id string) (drawn bool, err error) {
	err = withDraw(ctx, db, id, func(tx pgx.Tx, l *Line) error {
		if drawn = l.Drawn != nil; drawn || l.Early == nil || !l.Started() {
			return nil
		}
		draws, err := Draws(ctx, tx, []string{id})
		if err != nil {
			return err
		}
		// Once the sale has ended nobody can win, and the draw only lets the entries lose.
		if d := draws[0]; d.Source != "" && d.PublicValue == "" && !l.ended() {
			return nil
		}
		if draws[0].secret == "" {
			return fmt.Errorf("the secret of %s does not open: %w", id, crypt.ErrDamaged)
		}
		drawn = true
		_, err = tx.Exec(ctx, `
			INSERT INTO draw_places
			SELECT $1, min(position), (array_agg(key) FILTER (WHERE position % $2 = 1))[1], array_agg(user_id ORDER BY position) FROM (
				SELECT user_id, key, row_number() OVER (ORDER BY key) AS position FROM (
					SELECT user_id, draw_key($3, public_value, id) AS key FROM entries JOIN draws USING (coupon_id) WHERE coupon_id = $1 AND in_draw
				) keyed
			) ranked GROUP BY (position - 1) / $2`, id, placesPerRow, draws[0].secret)
		if err != nil {
			return fmt.Errorf("draw the entries of %s: %w", id, err)
		}
		crashpoint.Reach("draw.shuffled")
		_, err = tx.Exec(ctx, `UPDATE lines SET drawn = (SELECT entries FROM draws WHERE coupon_id = $1) WHERE coupon_id = $1`, id)
		return err
	})
	return drawn, err
}
