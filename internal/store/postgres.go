// Package store owns the connections to PostgreSQL and Redis: opening them
// with bounded waits, transactions, migrating, and pub/sub. It names no
// business table or key.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultPoolSize = 16
	connectTimeout  = 3 * time.Second
	txAttempts      = 5
	planLife        = time.Second
	// idleLife is short, since behind a pooler in session mode an idle connection keeps another process waiting.
	idleLife = 5 * time.Second
)

// sessionLimits keep a frozen process from blocking others through the locks
// of its open transaction. Parameters in the URL override them.
var sessionLimits = map[string]string{
	"idle_in_transaction_session_timeout": "5s",
	"lock_timeout":                        "20s",
	"statement_timeout":                   "60s",
	"jit":                                 "off",
}

// Querier runs statements: a pool, a connection or a transaction.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// Beginner starts transactions: a pool or a connection.
type Beginner interface {
	Begin(ctx context.Context) (pgx.Tx, error)
}

// Equipment is something that each connection carries with it.
type Equipment interface{ Equip(conn *pgconn.PgConn) }

func equip(config *pgx.ConnConfig, equipment []Equipment) {
	setUp := config.AfterConnect
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		for _, e := range equipment {
			e.Equip(conn)
		}
		return setUp(ctx, conn)
	}
}

// OpenPostgres returns a pool that connects on first use.
func OpenPostgres(ctx context.Context, url string, equipment ...Equipment) (*pgxpool.Pool, error) {
	config, err := parsePostgres(url)
	if err != nil {
		return nil, err
	}
	equip(config.ConnConfig, equipment)
	return openPool(ctx, config)
}

func parsePostgres(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, unreadable
	}
	if err != nil {
		// The parser's own text may quote the password.
		return nil, errors.New("not a PostgreSQL URL; write it like postgres://user:password@host:5432/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if !strings.Contains(url, "pool_max_conn_idle_time") {
		config.MaxConnIdleTime, config.HealthCheckPeriod = idleLife, idleLife
	}
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	limit := takeLimits(config.ConnConfig, false)
	config.ConnConfig.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, limit).Close() }
	config.AfterConnect = readTimesInUTC
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // forgetOldPlans serves as the ping
	config.PrepareConn = forgetOldPlans
	return config, nil
}

// takeLimits returns the statement that sets sessionLimits. It removes those settings from the startup parameters,
// because a pooler would refuse them there.
func takeLimits(config *pgx.ConnConfig, forTransaction bool) string {
	calls := []string{waitForDisk(forTransaction)}
	for name, value := range sessionLimits {
		value = strings.ReplaceAll(cmp.Or(config.RuntimeParams[name], value), "'", "''")
		calls = append(calls, fmt.Sprintf("set_config('%s', '%s', %t)", name, value, forTransaction))
		delete(config.RuntimeParams, name)
	}
	return "SELECT " + strings.Join(calls, ", ")
}

// waitForDisk returns an expression that makes commits durable where the server is set not to, and leaves any other setting alone.
func waitForDisk(forTransaction bool) string {
	return fmt.Sprintf(`CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', %t) END`, forTransaction)
}

var errEncoding = errors.New("make a database with ENCODING 'UTF8'")

// CheckEncoding refuses a database that cannot hold every user id and code.
func CheckEncoding(ctx context.Context, pool *pgxpool.Pool) error {
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if name := conn.Conn().PgConn().ParameterStatus("server_encoding"); name != "UTF8" && name != "SQL_ASCII" {
			return fmt.Errorf("the encoding %s cannot hold every user id and code; %w", name, errEncoding)
		}
		return nil
	})
}

func openPool(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open PostgreSQL pool: %w", err)
	}
	return pool, nil
}

// DedicatedPool returns a second pool for the same database, whose connections no
// other work can use up. The caller closes it.
func DedicatedPool(ctx context.Context, like *pgxpool.Pool, size int32) (*pgxpool.Pool, error) {
	config := like.Config()
	config.MaxConns, config.MinConns = size, 0
	return openPool(context.WithoutCancel(ctx), config)
}

// plans records when a connection's cached plans were last checked and dropped.
type plans struct {
	snapshot string // which transactions had ended when they were last dropped
	checked  time.Time
}

// forgetOldPlans drops a connection's cached plans, at most once in planLife and only if something was written meanwhile. In a rush,
// tables grow faster than ANALYZE runs, and a plan made while a table was small would go on scanning all of it. A new plan uses the
// table's present size. The same query turns synchronous_commit back on if a reload of the server has turned it off.
func forgetOldPlans(ctx context.Context, conn *pgx.Conn) (usable bool, err error) {
	const key = "plans"
	p, _ := conn.PgConn().CustomData()[key].(plans)
	if time.Since(p.checked) < planLife {
		return true, nil
	}
	p.checked = time.Now()
	var snapshot string // the simple protocol, since nobody has checked yet that this is a session
	err = conn.QueryRow(ctx, `SELECT pg_current_snapshot()::text, `+waitForDisk(false), pgx.QueryExecModeSimpleProtocol).Scan(&snapshot, nil)
	if err == nil && snapshot != p.snapshot {
		p.snapshot, err = snapshot, conn.PgConn().Exec(ctx, `DISCARD PLANS`).Close()
	}
	conn.PgConn().CustomData()[key] = p
	if err != nil && conn.IsClosed() {
		return false, ctx.Err() // the pool tries another connection, while there is time
	}
	return err == nil, err
}

func readTimesInUTC(_ context.Context, conn *pgx.Conn) error {
	conn.TypeMap().RegisterType(&pgtype.Type{
		Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC},
	})
	return nil
}

// Tx runs fn in a transaction and commits if it returns nil. A transaction
// that loses a deadlock is run again, so fn must have no other effects.
func Tx(ctx context.Context, db Beginner, fn func(pgx.Tx) error) error {
	for attempt := 1; ; attempt++ {
		err := pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
			if err := limitTransaction(ctx, tx); err != nil {
				return err
			}
			return fn(tx)
		})
		if state := SQLState(err); attempt == txAttempts || state != deadlock && state != serializationFailure {
			return err
		}
	}
}

// AllowLongStatements lifts the limits of a transaction that handles millions
// of rows. The limit on idling stays, so a frozen client still blocks nobody.
func AllowLongStatements(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SET LOCAL statement_timeout = '30min'; SET LOCAL lock_timeout = '30min'; SET LOCAL work_mem = '128MB'`)
	if err != nil {
		return fmt.Errorf("lift the statement limits: %w", err)
	}
	return nil
}

// BeImpatient makes a transaction fail with LockNotAvailable rather than wait long for a lock.
const BeImpatient = `SELECT set_config('lock_timeout', '250ms', true)`

// Classes of advisory lock, the first of the two keys. They are listed in one
// place because the whole database shares them; class 1 orders the feed.
const (
	AdvisoryLane    = 2
	AdvisoryPublish = 3
	AdvisoryCase    = 4
	AdvisoryImport  = 5
	AdvisoryTurn    = 6
	AdvisoryUpgrade = 7
	advisoryProbe   = 8
	AdvisoryResume  = 9
	AdvisoryGroup   = 10
	AdvisoryKeys    = 11
)
