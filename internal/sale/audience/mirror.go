package audience

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"doorbuster/internal/coupon"
	"doorbuster/internal/lock"
	"doorbuster/internal/store"
	"doorbuster/lua"
)

const (
	// loadStep is how many users one script call adds, while claims wait.
	loadStep = 1000
	// loadLease is how long a loader that has died keeps the next one waiting.
	loadLease = 5 * time.Second
)

var (
	loadScript   = lua.Script("audience_load")
	errOvertaken = errors.New("another load began, or Redis lost this one")
)

// Mirror keeps the copies in Redis in agreement with PostgreSQL.
type Mirror struct {
	db     *pgxpool.Pool
	rdb    *store.Redis
	locker *lock.Locker
}

// NewMirror returns a mirror.
func NewMirror(db *pgxpool.Pool, rdb *store.Redis, locker *lock.Locker) *Mirror {
	return &Mirror{db: db, rdb: rdb, locker: locker}
}

// Sweep loads every list that Redis lacks or has an older version of.
func (m *Mirror) Sweep(ctx context.Context) (more bool, err error) {
	return m.sweep(ctx, `ORDER BY EXISTS (SELECT FROM audience_uses WHERE audience_id = a.id) DESC, size`)
}

// Reload drops every copy in Redis, also of lists that PostgreSQL does not know, and loads the lists afresh.
func (m *Mirror) Reload(ctx context.Context) error {
	if err := m.rdb.RemoveKeys(ctx, keyPrefix+"*"); err != nil {
		return fmt.Errorf("drop the copies of all lists: %w", err)
	}
	_, err := m.Sweep(ctx)
	return err
}

// SweepCurrent is Sweep for the lists that are new, or named by a coupon that is not over.
func (m *Mirror) SweepCurrent(ctx context.Context) (more bool, err error) {
	return m.sweep(ctx, `WHERE updated_at > now() - interval '10 min'
		OR id IN (SELECT audience_id FROM audience_uses JOIN coupons c ON c.id = coupon_id WHERE `+coupon.NotOver+`) ORDER BY size`)
}

func (m *Mirror) sweep(ctx context.Context, clauses string) (more bool, err error) {
	rows, _ := m.db.Query(ctx, `SELECT id, version FROM audiences a `+clauses)
	lists, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		ID      string
		Version int64
	}])
	if err != nil {
		return false, fmt.Errorf("read the versions of lists: %w", err)
	}
	for _, list := range lists {
		loaded, failure := m.loadedVersion(ctx, list.ID)
		if failure != nil {
			return false, failure
		}
		if loaded != list.Version {
			err = errors.Join(err, m.Sync(ctx, list.ID)) // one that does not fit must not hold up the rest
		}
	}
	return false, err
}

// Sync returns once a list is in force as PostgreSQL has it.
func (m *Mirror) Sync(ctx context.Context, id string) error {
	return m.locked(ctx, id, func(ctx context.Context) error {
		stored, err := Versions(ctx, m.db, id)
		if err != nil || stored[id] == 0 {
			return err
		}
		if loaded, err := m.loadedVersion(ctx, id); err != nil || loaded == stored[id] {
			return err
		}
		if err := m.load(ctx, id); err != nil {
			return fmt.Errorf("load list %s: %w", id, err)
		}
		return nil
	})
}

// Delete removes a list that no coupon names. seal runs last in the transaction.
func (m *Mirror) Delete(ctx context.Context, id string, seal func(pgx.Tx) error) error {
	if err := requireUnused(ctx, m.db, id); err != nil {
		return err
	}
	return m.locked(ctx, id, func(ctx context.Context) error {
		// The copy goes first: if the list then stays, it is loaded again.
		if err := DropCopy(ctx, m.rdb, id); err != nil {
			return err
		}
		return store.Tx(ctx, m.db, func(tx pgx.Tx) error {
			if err := deleteList(ctx, tx, id); err != nil {
				return err
			}
			return seal(tx)
		})
	})
}

// DropCopy removes a list from Redis.
func DropCopy(ctx context.Context, rdb *store.Redis, id string) error {
	if err := rdb.Unlink(ctx, append(bucketKeys(id), metaKey(id), draftKey(id))...).Err(); err != nil {
		return fmt.Errorf("drop list %s: %w", id, err)
	}
	return nil
}

// locked keeps processes from overtaking each other's loads for ever. Safety
// does not rest on it.
func (m *Mirror) locked(ctx context.Context, id string, fn func(context.Context) error) error {
	grant, err := m.locker.Mutex("audience:"+id, lock.WatchedLease(loadLease)).Lock(ctx)
	if err != nil {
		return err
	}
	defer grant.Unlock() //nolint:errcheck // a lease runs out by itself
	return fn(grant.Context())
}

// load reads PostgreSQL only after it has begun, so whoever begins last, however
// long they were paused, loads nothing older than what they overtook.
func (m *Mirror) load(ctx context.Context, id string) error {
	l := loader{rdb: m.rdb, list: id, token: rand.Text()}
	if err := l.step(ctx, "begin", nil); err != nil {
		return err
	}
	versions, err := Versions(ctx, m.db, id)
	if err != nil {
		return err
	}
	for bucket := range buckets {
		var users []string
		err := m.db.QueryRow(ctx, `SELECT ARRAY(SELECT user_id FROM audience_members WHERE audience_id = $1 AND bucket = $2
			UNION ALL SELECT DISTINCT $3::text || mailbox_of(user_id) FROM audience_members
			WHERE audience_id = $1 AND `+isSpelling+` AND mailbox_bucket(mailbox_of(user_id)) = $2)
			FROM audiences WHERE id = $1`, id, bucket, mailboxPrefix).Scan(&users)
		if err != nil {
			return err
		}
		if err := l.fill(ctx, versions[id], bucket, users); err != nil {
			return err
		}
	}
	return l.step(ctx, "finish", nil, versions[id], buckets)
}

// loadedVersion is zero unless Redis has the whole of some version.
func (m *Mirror) loadedVersion(ctx context.Context, id string) (int64, error) {
	version, err := m.rdb.HGet(ctx, metaKey(id), "version").Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return 0, fmt.Errorf("inspect list %s: %w", id, err)
	}
	n, _ := strconv.ParseInt(version, 10, 64)
	return n, nil
}

// loader is one load of one list.
type loader struct {
	rdb         *store.Redis
	list, token string
}

// fill makes one call even for no users: an empty bucket needs its stamp.
func (l loader) fill(ctx context.Context, version int64, bucket int, users []string) error {
	for from := 0; from == 0 || from < len(users); from += loadStep {
		args := []any{version, bucket, len(users)}
		for _, user := range users[from:min(from+loadStep, len(users))] {
			args = append(args, user)
		}
		if err := l.step(ctx, "fill", []string{bucketKey(l.list, bucket)}, args...); err != nil {
			return err
		}
	}
	return nil
}

func (l loader) step(ctx context.Context, step string, keys []string, args ...any) error {
	keys = append([]string{metaKey(l.list), draftKey(l.list)}, keys...)
	result, err := loadScript.Run(ctx, l.rdb, keys, append([]any{l.token, step}, args...)...).Text()
	if err == nil && result != "done" {
		return errOvertaken
	}
	return err
}
