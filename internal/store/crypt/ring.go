package crypt

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"doorbuster/internal/store"
)

const (
	maxKeys = 4
	ringKey = "ring"
)

var (
	// ErrLacksKey means that the database is under a key that the program has not been given.
	ErrLacksKey = errors.New("set the key that the database was sealed with; without it the codes cannot be read")
	// ErrDamaged means that a value was changed in the database, or copied there from another row.
	ErrDamaged = errors.New("it was changed, or copied from another row; restore the row from a backup")
)

// Ring holds the keys that a program was given. It travels with the program's connections to PostgreSQL, so whoever has a row
// can open it. The zero Ring has no key.
type Ring struct {
	keys []Key
	seen atomic.Pointer[sighting] // nil until the database has been asked
}

// sighting is what a ring last learnt from the database.
type sighting struct {
	plain bool  // some values may be plain text
	lack  error // the database needs a key that the ring does not have
}

var keyless Ring

// NewRing reads keys that are written in hex. The first is the one that a [Sealer] moves everything to.
func NewRing(keys []string) (*Ring, error) {
	if len(keys) > maxKeys {
		return nil, fmt.Errorf("list at most %d keys", maxKeys)
	}
	r := new(Ring)
	for _, text := range keys {
		key, err := parseKey(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		if _, twice := r.find(key.id); twice {
			return nil, errors.New("the same key is listed twice")
		}
		r.keys = append(r.keys, key)
	}
	return r, nil
}

// Equip gives a new connection the ring.
func (r *Ring) Equip(conn *pgconn.PgConn) { conn.CustomData()[ringKey] = r }

// Of returns the ring of the connection that rows are read from. Call it before the rows are closed.
func Of(rows pgx.Rows) *Ring { return ringOf(rows.Conn()) }

func ringOf(conn *pgx.Conn) *Ring {
	if conn == nil { // the query has failed, and there will be no row
		return &keyless
	}
	if r, equipped := conn.PgConn().CustomData()[ringKey].(*Ring); equipped {
		return r
	}
	return &keyless
}

// Collect is [pgx.CollectRows] for rows that hold sealed values.
func Collect[T any](rows pgx.Rows, scan func(*Ring, pgx.CollectableRow) (T, error)) ([]T, error) {
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (T, error) { return scan(Of(rows), row) })
}

// IDs returns the ids of the ring's keys.
func (r *Ring) IDs() (ids []string) {
	for _, key := range r.keys {
		ids = append(ids, key.id)
	}
	return ids
}

// First returns the key that was listed first, or plain text if there is none.
func (r *Ring) First() Key {
	if len(r.keys) == 0 {
		return Key{}
	}
	return r.keys[0]
}

func (r *Ring) find(id string) (Key, bool) {
	if i := slices.IndexFunc(r.keys, func(k Key) bool { return k.id == id }); i >= 0 {
		return r.keys[i], true
	}
	return Key{}, id == ""
}

func (r *Ring) lacks(id string) error {
	if len(r.keys) == 0 {
		return fmt.Errorf("no key is set, and the database is encrypted with the key %s; %w", id, ErrLacksKey)
	}
	return fmt.Errorf("the database is encrypted with the key %s, and the keys that are set have the ids %s; %w",
		id, strings.Join(r.IDs(), ", "), ErrLacksKey)
}

// Open returns the text that a column's value stands for.
func (r *Ring) Open(c *Column, row, stored string) (string, error) {
	sealed := stored
	if c.Type == JSON {
		sealed = strings.Trim(stored, `"`)
	}
	id := sealedBy(sealed)
	if id == "" {
		return stored, nil
	}
	key, found := r.find(id)
	if !found {
		return "", r.lacks(id)
	}
	text, err := key.open(c, row, sealed)
	if err != nil {
		return "", fmt.Errorf("the value of %s for %q does not open: %w", c, row, ErrDamaged)
	}
	return text, nil
}

// OpenOrSkip is Open for a query that serves many callers, whom one bad row must not stop. It logs a damaged value, and returns it as empty.
func (r *Ring) OpenOrSkip(c *Column, row, stored string) (string, error) {
	text, err := r.Open(c, row, stored)
	if errors.Is(err, ErrDamaged) {
		slog.Error("a stored value is left out", "error", err)
		return "", nil
	}
	return text, err
}

// Search makes the arguments of a query that looks for hashes, and stands in their place. It is given every key
// that a row may be under. One statement must try them all, since a row can move to another key at any time.
type Search func(keys []Key) []any

// RewriteQuery implements [pgx.QueryRewriter].
func (s Search) RewriteQuery(_ context.Context, conn *pgx.Conn, sql string, _ []any) (string, []any, error) {
	r := ringOf(conn)
	switch seen := r.seen.Load(); {
	case seen != nil && seen.lack != nil: // it would be a lie to find nothing
		return "", nil, seen.lack
	case seen == nil || seen.plain:
		return sql, s(append(slices.Clip(r.keys), Key{})), nil
	default:
		return sql, s(r.keys), nil
	}
}

// LoadKey reads the random key that a table of one row holds.
func LoadKey(ctx context.Context, db store.Querier, c *Column) ([]byte, error) {
	rows, _ := db.Query(ctx, `SELECT `+c.Name+` FROM `+c.Table)
	return pgx.CollectOneRow(rows, func(row pgx.CollectableRow) ([]byte, error) {
		var stored []byte
		if err := row.Scan(&stored); err != nil {
			return nil, err
		}
		key, err := Of(rows).Open(c, "", string(stored))
		return []byte(key), err
	})
}
