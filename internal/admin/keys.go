package admin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// KeyPrefix starts every issued key, so that any other credential can be told from one without a query.
const KeyPrefix = "dbk_"

const (
	maxKeyName = 64
	keyTimeout = 3 * time.Second
)

// Key is an issued key.
type Key struct {
	ID int64 `json:"id,string"`
	auth.Actor
	CreatedAt time.Time  `json:"created_at"`
	RevokedAt *time.Time `json:"revoked_at" nullable:"true"`
	Secret    string     `json:"key,omitzero" db:"-" doc:"Shown once, when it is issued."`
}

const keyColumns = `id, name, role, created_at, revoked_at`

// ErrNoKey is the refusal for a key that was never issued or has been revoked.
var ErrNoKey = problem.New(problem.Unauthenticated, "this key is not valid; it may have been revoked")

// Keys looks after the keys that are issued to staff.
type Keys struct{ DB *pgxpool.Pool }

// Issue makes a named key.
func (k Keys) Issue(ctx context.Context, who, holder auth.Actor) (key Key, err error) {
	holder.Name = strings.TrimSpace(holder.Name)
	if name := holder.Name; name == "" || utf8.RuneCountInString(name) > maxKeyName ||
		strings.ContainsFunc(name, unicode.IsControl) || strings.HasPrefix(name, string(auth.Owner)) {
		return key, problem.New(problem.Invalid, "{name} must be 1 to %d characters of printable text, and not start with %q", maxKeyName, auth.Owner)
	}
	if !slices.Contains([]auth.Role{auth.Viewer, auth.Support, auth.Editor, auth.Till}, holder.Role) {
		return key, problem.New(problem.Invalid, "{role} must be viewer, support, editor or till")
	}
	if holder.Name == auth.Service.String() {
		return key, problem.New(problem.Invalid, "{name} must not be %q, which in a claim's history means the shop's backend", holder.Name)
	}
	secret := KeyPrefix + rand.Text()
	err = store.Tx(ctx, k.DB, func(tx pgx.Tx) error {
		key, err = queryKey(ctx, tx, problem.New(problem.AlreadyExists, "a key named %q exists already; revoke it or choose another name", holder.Name).Coded("name_taken", "name"),
			`INSERT INTO admin_keys (name, role, digest) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING `+keyColumns,
			holder.Name, holder.Role, digest(secret))
		if err != nil {
			return err
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "key.issue", "", fmt.Sprintf("%s, as %s", key.Name, key.Role)))
	})
	key.Secret = secret
	return key, err
}

// Revoke ends a key at once, on every instance.
func (k Keys) Revoke(ctx context.Context, who auth.Actor, id int64) (key Key, err error) {
	err = store.Tx(ctx, k.DB, func(tx pgx.Tx) error {
		key, err = queryKey(ctx, tx, problem.New(problem.NotFound, "there is no key %d", id),
			`UPDATE admin_keys SET revoked_at = coalesce(revoked_at, now()) WHERE id = $1 RETURNING `+keyColumns, id)
		if err != nil {
			return err
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "key.revoke", "", key.Name))
	})
	return key, err
}

// Find returns the key with this secret, or ErrNoKey if there is none or it was revoked.
func (k Keys) Find(ctx context.Context, secret string) (Key, error) {
	ctx, cancel := context.WithTimeout(ctx, keyTimeout)
	defer cancel()
	key, err := queryKey(ctx, k.DB, ErrNoKey, `SELECT `+keyColumns+` FROM admin_keys WHERE digest = $1 AND revoked_at IS NULL`, digest(secret))
	if err != nil && problem.ReasonOf(err) == "" {
		return key, errors.Join(store.ErrPostgresDown, err)
	}
	return key, err
}

// List returns a page of the issued keys, oldest first.
func (k Keys) List(ctx context.Context, req page.Request) (none page.Page[Key], err error) {
	after, err := page.After(req, int64(0))
	if err != nil {
		return none, err
	}
	rows, _ := k.DB.Query(ctx, `SELECT `+keyColumns+` FROM admin_keys WHERE id > $1 ORDER BY id LIMIT $2`, after, req.Fetch())
	keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Key])
	if err != nil {
		return none, fmt.Errorf("read keys: %w", err)
	}
	return page.Of(req, keys, func(key Key) int64 { return key.ID }), nil
}

func queryKey(ctx context.Context, db store.Querier, missing error, sql string, args ...any) (Key, error) {
	rows, _ := db.Query(ctx, sql, args...)
	key, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Key])
	if errors.Is(err, pgx.ErrNoRows) {
		return key, missing
	}
	if err != nil {
		return key, fmt.Errorf("query a key: %w", err)
	}
	return key, nil
}

// digest needs no salt or stretching: a key is 128 random bits.
func digest(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
