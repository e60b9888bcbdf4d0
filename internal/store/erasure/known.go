package erasure

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// maxRecent bounds the digests that a process keeps in memory.
const maxRecent = 1 << 16

// Remember stores the digests by which aliases are known again. users is a query for a
// column user_id, in the form that Exec takes. A user who is an alias hands their digest on.
func (s Subject) Remember(ctx context.Context, tx pgx.Tx, users string) error {
	_, err := s.Exec(ctx, tx, `INSERT INTO erased_users (alias, digest)
		SELECT DISTINCT {alias}, coalesce(e.digest, erasure_digest(user_id)) FROM (`+users+`) u LEFT JOIN erased_users e ON e.alias = user_id
		WHERE e.alias IS NOT NULL OR user_id !~ '`+aliasPattern+`'`)
	return err
}

// WasErased reports whether a user has an alias.
func WasErased(ctx context.Context, db store.Querier, user string) (erased bool, err error) {
	if err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM aliases_of($1))`, user).Scan(&erased); err != nil {
		return false, fmt.Errorf("look for a user's aliases: %w", err)
	}
	return erased, nil
}

// MayBe reports whether an alias in a coupon may be the user's. Where no digest was kept for
// it, that is anybody whom an earlier release barred from the coupon, or else anybody at all.
func MayBe(ctx context.Context, db store.Querier, coupon, alias, user string) (may bool, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(
		(SELECT digest = erasure_digest($3) FROM erased_users WHERE alias = $2),
		(SELECT bool_or(digest = earlier_digest($1, $3)) FROM earlier_bars WHERE coupon_id = $1), true)`, coupon, alias, user).Scan(&may)
	if err != nil {
		return false, fmt.Errorf("look for the user of an alias: %w", err)
	}
	return may, nil
}

// Digest is all that is kept of an erased id.
type Digest [sha256.Size]byte

// Key makes digests, as the SQL function erasure_digest does.
type Key string

// Digest returns the digest of an id.
func (k Key) Digest(user string) Digest { return sha256.Sum256([]byte(string(k) + user)) }

// Register is a process's copy of the key and of the latest digests, so that a claim needs no query for them.
type Register struct {
	db     store.Querier
	key    atomic.Pointer[Key]
	recent atomic.Pointer[recent]
}

type recent struct {
	key     Key
	last    int64 // the id of the latest
	digests map[Digest]bool
}

// NewRegister returns a register that knows nobody yet.
func NewRegister(db store.Querier) *Register {
	r := &Register{db: db}
	r.recent.Store(new(recent))
	return r
}

// Key returns the key, which never changes and is read once.
func (r *Register) Key(ctx context.Context) (Key, error) {
	if key := r.key.Load(); key != nil {
		return *key, nil
	}
	var stored []byte
	if err := r.db.QueryRow(ctx, `SELECT key FROM erasure_key`).Scan(&stored); err != nil {
		return "", fmt.Errorf("read the key of erased users' digests: %w", err)
	}
	key := Key(stored)
	r.key.Store(&key)
	return key, nil
}

// Knows reports whether the user is among the latest who were erased. False proves nothing.
func (r *Register) Knows(user string) bool {
	known := r.recent.Load()
	return len(known.digests) > 0 && known.digests[known.key.Digest(user)]
}

// Refresh reads the latest digests, if there is a new one.
func (r *Register) Refresh(ctx context.Context) (more bool, err error) {
	next := &recent{digests: map[Digest]bool{}}
	if next.key, err = r.Key(ctx); err != nil {
		return false, err
	}
	var id int64
	var digest []byte
	rows, _ := r.db.Query(ctx, `SELECT id, digest FROM erased_users WHERE (SELECT max(id) FROM erased_users) <> $1 ORDER BY id DESC LIMIT $2`,
		r.recent.Load().last, maxRecent)
	_, err = pgx.ForEachRow(rows, []any{&id, &digest}, func() error {
		next.last, next.digests[Digest(digest)] = max(next.last, id), true
		return nil
	})
	if err != nil {
		return false, fmt.Errorf("read erased users' digests: %w", err)
	}
	if next.last != 0 {
		r.recent.Store(next)
	}
	return false, nil
}
