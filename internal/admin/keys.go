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
	"doorbuster/internal/store/once"
)

// KeyPrefix starts every issued key, so that any other credential can be told from one without a query.
const KeyPrefix = "dbk_"

const (
	maxKeyName = 64
	keyTimeout = 3 * time.Second
	// useGrain is how exactly a key's last use is kept. A key in use costs one write in that time.
	useGrain = time.Minute
	lastYear = 9999 // that JSON can write
)

// Key is an issued key.
type Key struct {
	ID int64 `json:"id,string"`
	auth.Actor
	State      string     `json:"state" enum:"active,expired,revoked"`
	CreatedAt  time.Time  `json:"created_at"`
	ExpiresAt  *time.Time `json:"expires_at" nullable:"true"`
	LastUsedAt *time.Time `json:"last_used_at" nullable:"true" doc:"Up to a minute behind."`
	RevokedAt  *time.Time `json:"revoked_at" nullable:"true"`
	Secret     string     `json:"key,omitzero" db:"-" doc:"Shown once, when it is issued."`
}

const keyColumns = `id, name, role, coupons,
	CASE WHEN expires_at <= coalesce(revoked_at, now()) THEN 'expired' WHEN revoked_at IS NOT NULL THEN 'revoked' ELSE 'active' END,
	created_at, expires_at, last_used_at, revoked_at`

// ErrNoKey is the refusal for a key that was never issued or has been revoked.
var ErrNoKey = problem.New(problem.Unauthenticated, "this key is not valid; it may have been revoked")

var errKeyExpired = problem.New(problem.Unauthenticated, "this key has expired; ask the owner for a new one")

// KeyTerms says whom a new key is for, and what it may do.
type KeyTerms struct {
	Name      string     `json:"name" doc:"Who holds it; the action log shows this."`
	Role      auth.Role  `json:"role" enum:"viewer,support,editor,owner,till,issuer"`
	Coupons   []string   `json:"coupons,omitzero" required:"false" nullable:"true" doc:"Confines it to these ids and prefixes, like brand-a-*. Leave it out for the whole installation."`
	ExpiresAt *time.Time `json:"expires_at,omitzero" required:"false" nullable:"true" doc:"When it stops working; by default never. A key that expires must give one that is no later than its own."`
}

// holder checks the terms, and returns whom they describe.
func (t KeyTerms) holder() (none auth.Actor, err error) {
	name := strings.TrimSpace(t.Name)
	switch {
	case name == "" || utf8.RuneCountInString(name) > maxKeyName || strings.ContainsFunc(name, unicode.IsControl):
		return none, problem.New(problem.Invalid, "{name} must be 1 to %d characters of printable text", maxKeyName)
	case strings.HasPrefix(name, string(auth.Owner)), strings.HasSuffix(name, "login)"):
		return none, problem.New(problem.Invalid, `{name} must not start with "owner" or end in "login)", which in the action log mean the configured key and the company's login`)
	case name == auth.Service.String():
		return none, problem.New(problem.Invalid, "{name} must not be %q, which in a claim's history means the shop's backend", name)
	case !slices.Contains(auth.Roles, t.Role):
		return none, problem.New(problem.Invalid, "{role} must be viewer, support, editor, owner, till or issuer")
	case t.ExpiresAt != nil && (!t.ExpiresAt.After(time.Now()) || t.ExpiresAt.UTC().Year() >= lastYear):
		return none, problem.New(problem.Invalid, "{expires_at} must be in the future, and before the year %d", lastYear)
	}
	scope, err := auth.ParseScope(t.Coupons)
	return auth.Actor{Name: name, Role: t.Role, Coupons: scope}, err
}

// Keys looks after the keys that are issued to staff.
type Keys struct{ DB *pgxpool.Pool }

// Issue makes a named key. It may take the name of one that has expired. A key that expires cannot leave one behind that works for longer.
func (k Keys) Issue(ctx context.Context, who auth.Actor, terms KeyTerms, request once.Private) (key Key, repeat bool, err error) {
	return once.DoPrivate(ctx, k.DB, request, func() (Key, error) { return k.issue(ctx, who, terms, request) })
}

func (k Keys) issue(ctx context.Context, who auth.Actor, terms KeyTerms, request once.Private) (key Key, err error) {
	holder, err := terms.holder()
	if err != nil {
		return key, err
	}
	if who.Until != nil && (terms.ExpiresAt == nil || terms.ExpiresAt.After(*who.Until)) {
		return key, problem.New(problem.Invalid, "{expires_at} must be set, and no later than %s, when your own key expires", who.Until.UTC().Format(time.RFC3339))
	}
	secret := KeyPrefix + rand.Text()
	err = store.Tx(ctx, k.DB, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `UPDATE admin_keys SET revoked_at = now() WHERE name = $1 AND revoked_at IS NULL AND expires_at <= now()`, holder.Name)
		if err != nil {
			return fmt.Errorf("free the name of an expired key: %w", err)
		}
		key, err = queryKey(ctx, tx, problem.New(problem.AlreadyExists, "a key named %q exists already; revoke it or choose another name", holder.Name).Coded("name_taken", "name"),
			`INSERT INTO admin_keys (name, role, coupons, expires_at, digest) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING `+keyColumns,
			holder.Name, holder.Role, []string(holder.Coupons), terms.ExpiresAt, digest(secret))
		if err != nil {
			return err
		}
		key.Secret = secret
		if err := once.NotePrivate(ctx, tx, request, key); err != nil {
			return err
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "key.issue", "", key.describe()))
	})
	return key, err
}

func (key *Key) describe() string {
	text := fmt.Sprintf("%s, as %s", key.Name, key.Role)
	if key.Coupons.Narrow() {
		text += " for " + key.Coupons.String()
	}
	if key.ExpiresAt != nil {
		text += ", until " + key.ExpiresAt.UTC().Format(time.RFC3339)
	}
	return text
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

// Find returns the key with this secret, and notes its use. It refuses, as unauthenticated, one that is unknown, revoked or expired.
func (k Keys) Find(ctx context.Context, secret string) (Key, error) {
	ctx, cancel := context.WithTimeout(ctx, keyTimeout)
	defer cancel()
	key, err := queryKey(ctx, k.DB, ErrNoKey, `SELECT `+keyColumns+` FROM admin_keys WHERE digest = $1 AND revoked_at IS NULL`, digest(secret))
	switch {
	case err != nil && problem.ReasonOf(err) == "":
		return Key{}, errors.Join(store.ErrPostgresDown, err)
	case err != nil:
		return Key{}, err
	case key.State != "active":
		return Key{}, errKeyExpired
	}
	key.Until = key.ExpiresAt
	if key.LastUsedAt == nil || time.Since(*key.LastUsedAt) > useGrain {
		// Of many requests at once, one writes and none waits. If the write fails, the next request tries again.
		_, _ = k.DB.Exec(ctx, `UPDATE admin_keys SET last_used_at = now() WHERE id = (
			SELECT id FROM admin_keys WHERE id = $1 AND coalesce(last_used_at < now() - $2::interval, true) FOR UPDATE SKIP LOCKED)`, key.ID, useGrain)
	}
	return key, nil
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
