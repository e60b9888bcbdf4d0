// Package upgrade brings what an earlier release has stored up to this build's format:
// the schema, the claims that were still on their way, and the live stock in Redis.
//
// It alone reads the earlier formats. Each step can be repeated, and nothing else starts
// until all are done, so after a crash it is simply run again.
package upgrade

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/fleet"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// stopWait outlasts the heartbeat of an instance that was killed.
	stopWait = 7 * time.Second
	rest     = 100 * time.Millisecond
)

var errUnfinished = errors.New("the upgrade was cut off; run `doorbuster migrate` again")

// Config names what an upgrade works with.
type Config struct {
	DB *pgxpool.Pool
	// OpenRedis returns a client, which the upgrade closes. It is not called for a new database.
	OpenRedis func() (*store.Redis, error)
	Log       *slog.Logger
}

// RequireDone refuses a database that this build cannot use as it is.
func RequireDone(ctx context.Context, db store.Querier) error {
	if err := store.RequireSchema(ctx, db); err != nil {
		return err
	}
	var unfinished bool
	if err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM upgrade_tasks) OR EXISTS (SELECT FROM upgrade_lists)`).Scan(&unfinished); err != nil {
		return fmt.Errorf("look for an unfinished upgrade: %w", err)
	}
	if unfinished {
		return errUnfinished
	}
	return nil
}

// IsDue reports whether RequireDone has refused a database that Run would make fit.
func IsDue(err error) bool {
	return errors.Is(err, store.ErrOldSchema) || errors.Is(err, errUnfinished)
}

// Run does whatever is left of an upgrade. Of several processes one does it, and the others wait.
func Run(ctx context.Context, config Config) error {
	if err := RequireDone(ctx, config.DB); !IsDue(err) {
		return err
	}
	if err := store.CheckSessions(ctx, config.DB); err != nil {
		return fmt.Errorf("connect to migrate: %w", err)
	}
	unlock, err := store.LockSession(ctx, config.DB, store.AdvisoryUpgrade)
	if err != nil {
		return err
	}
	defer unlock()
	if err := RequireDone(ctx, config.DB); !IsDue(err) {
		return err
	}
	version, _, err := store.SchemaVersion(ctx, config.DB)
	if err != nil {
		return err
	}
	if version == 0 {
		return store.Migrate(config.DB)
	}
	rdb, err := config.OpenRedis()
	if err != nil {
		return fmt.Errorf("an upgrade needs Redis too, for the claims that are still queued there: %w", err)
	}
	defer rdb.Close()
	u := &upgrade{db: config.DB, rdb: rdb, log: config.Log, drainer: ledger.NewDrainer(config.DB, rdb, config.Log)}
	return u.run(ctx)
}

// upgrade is one run.
type upgrade struct {
	db      *pgxpool.Pool
	rdb     *store.Redis
	log     *slog.Logger
	drainer *ledger.Drainer
	coupons map[string]standing
}

func (u *upgrade) run(ctx context.Context) error {
	shards := stock.NewShards(u.rdb)
	marks, err := shards.Marks(ctx)
	if err != nil {
		return err
	}
	// Only this format begins eras. Such a Redis stays as it is: if the database is an old backup, it knows what that lacks.
	redisIsCurrent := marks[0].Era != 0
	for _, step := range []struct {
		name string
		do   func(context.Context) error
		skip bool
	}{
		{"stopped", u.requireStopped, false},
		{"migrated", u.migrate, false},
		{"queues", u.recordQueues, redisIsCurrent},
		{"hand-ins", u.recordHandIns, false},
		{"dead-letters", u.convertDeadLetters, false},
		{"marks", u.setMarksAside, false},
		{"keys", u.keyCodes, false},
		{"lists", u.foldLists, false},
		{"cleared", shards.RemoveAll, redisIsCurrent}, // an earlier format's shards have codes in them
		{"rebuilt", u.rebuild, redisIsCurrent},
	} {
		if step.skip {
			continue
		}
		if err := step.do(ctx); err != nil {
			return err
		}
		u.log.Debug("a step of the upgrade is done", "step", step.name)
		crashpoint.Reach("upgrade." + step.name)
	}
	if _, err := u.db.Exec(ctx, `DELETE FROM upgrade_tasks`); err != nil {
		return fmt.Errorf("finish the upgrade: %w", err)
	}
	u.log.Info("the upgrade is done", "schema", store.LatestSchema())
	return nil
}

// requireStopped refuses another installation's Redis, and one to which an instance still sends heartbeats.
// No instance of this build does before the upgrade is done.
func (u *upgrade) requireStopped(ctx context.Context) error {
	names, err := u.names(ctx)
	if err != nil {
		return err
	}
	if _, err := stock.CheckOwner(ctx, u.rdb, names...); err != nil {
		return err
	}
	for deadline := time.Now().Add(stopWait); ; {
		instances, err := fleet.List(ctx, u.rdb)
		if err != nil || len(instances) == 0 {
			return err
		}
		if i := instances[0]; time.Now().After(deadline) || !loop.Sleep(ctx, rest) {
			return fmt.Errorf("an earlier build is still running: the %s %s on %s, version %s; stop every API and worker, and then migrate",
				i.Role, i.ID, i.Host, i.Version)
		}
	}
}

// names returns the names under which the installation may own lanes: format 2 added object ids to its id, and format 1 has none.
func (u *upgrade) names(ctx context.Context) (names []string, err error) {
	err = u.db.QueryRow(ctx, `SELECT ARRAY[i.id::text, concat_ws(':', i.id, d.oid, i.tableoid)]
		FROM installation i, pg_database d WHERE d.datname = current_database()`).Scan(&names)
	if err != nil && store.SQLState(err) != store.UndefinedTable {
		return nil, fmt.Errorf("read the installation's id: %w", err)
	}
	return names, nil
}

func (u *upgrade) migrate(ctx context.Context) (err error) {
	if err := store.Migrate(u.db); err != nil {
		return err
	}
	// No earlier build can start any more, but one may have started just before.
	if err := u.requireStopped(ctx); err != nil {
		return err
	}
	u.rdb.Installation, err = store.Installation(ctx, u.db)
	if err != nil {
		return err
	}
	if err := stock.TakeOver(ctx, u.rdb); err != nil {
		return err
	}
	return u.readStandings(ctx)
}

// couponsWhere returns the coupons whose task meets an SQL condition.
func (u *upgrade) couponsWhere(ctx context.Context, condition string) (coupons []string, err error) {
	if err := u.db.QueryRow(ctx, `SELECT ARRAY(SELECT coupon_id FROM upgrade_tasks WHERE `+condition+`)`).Scan(&coupons); err != nil {
		return nil, fmt.Errorf("read what is left of the upgrade: %w", err)
	}
	return coupons, nil
}
