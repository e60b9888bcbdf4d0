package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const poolerKey = "pooler"

// probeOrder is the order in which two sessions ask for their server's process id. It is irregular, because if the sessions simply
// alternated, a round-robin pooler could give each of them the same server every time.
var probeOrder = []int{0, 0, 1, 1, 0, 1, 0, 0, 0, 1}

// ErrNoSessions means that what should be a session is served by changing connections.
var ErrNoSessions = errors.New("it leads to a pooler in transaction mode, and migrations, uploads and rebuilds need a session")

var errOtherDatabase = errors.New("it leads to another database than the pooler does, or to a copy of it")

// pooler is what a connection through a pooler in transaction mode carries with it.
type pooler struct {
	limit  string // the statement that starts each transaction
	direct *pgx.ConnConfig
}

// OpenPooledPostgres is OpenPostgres for a pooler in transaction mode. Its connections keep
// nothing from one transaction to the next, and whatever needs a session goes to directURL.
func OpenPooledPostgres(ctx context.Context, url, directURL string, equipment ...Equipment) (*pgxpool.Pool, error) {
	config, err := parsePostgres(url)
	if err != nil {
		return nil, err
	}
	direct, err := parsePostgres(directURL)
	if err != nil {
		return nil, err
	}
	asWritten, _ := pgx.ParseConfig(url) // it has just been parsed
	via := &pooler{limit: takeLimits(asWritten, true), direct: direct.ConnConfig}
	config.ConnConfig.AfterConnect = func(_ context.Context, conn *pgconn.PgConn) error {
		conn.CustomData()[poolerKey] = via
		return nil
	}
	equip(config.ConnConfig, equipment)
	equip(direct.ConnConfig, equipment)
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // no statement has a name, and none a cached plan
	config.ShouldPing, config.PrepareConn = nil, nil
	return openPool(ctx, config)
}

func poolerOf(conn *pgx.Conn) *pooler {
	via, _ := conn.PgConn().CustomData()[poolerKey].(*pooler)
	return via
}

func limitTransaction(ctx context.Context, tx pgx.Tx) error {
	if via := poolerOf(tx.Conn()); via != nil {
		return tx.Conn().PgConn().Exec(ctx, via.limit).Close()
	}
	return nil
}

// sessionConfig says how to get a connection that keeps its state.
func sessionConfig(ctx context.Context, pool *pgxpool.Pool) (config *pgx.ConnConfig, err error) {
	err = pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		config = pool.Config().ConnConfig
		if via := poolerOf(conn.Conn()); via != nil {
			config = via.direct.Copy()
		}
		return nil
	})
	return config, err
}

// connect returns a session of its own, which the caller closes.
func connect(ctx context.Context, pool *pgxpool.Pool) (*pgx.Conn, error) {
	config, err := sessionConfig(ctx, pool)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return conn, readTimesInUTC(ctx, conn)
}

// WithSession lends fn a connection that keeps its state between transactions. fn leaves it as it was, or closes it.
func WithSession(ctx context.Context, pool *pgxpool.Pool, fn func(*pgx.Conn) error) error {
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer pooled.Release()
	if poolerOf(pooled.Conn()) == nil {
		return fn(pooled.Conn())
	}
	pooled.Release()
	conn, err := connect(ctx, pool)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return fn(conn)
}

// CheckSessions verifies that the connections meant for sessions keep one server process each, and lead to the
// same database as the pool.
func CheckSessions(ctx context.Context, pool *pgxpool.Pool) error {
	var sessions [2]*pgx.Conn
	for i := range sessions {
		conn, err := connect(ctx, pool)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		sessions[i] = conn
	}
	if err := checkServerProcesses(ctx, sessions); err != nil {
		return err
	}
	return checkSameDatabase(ctx, pool, sessions[0])
}

// checkServerProcesses finds a pooler in transaction mode: only behind one can
// two sessions share a server process, or change theirs.
func checkServerProcesses(ctx context.Context, sessions [2]*pgx.Conn) error {
	var pids [2]uint32
	for _, i := range probeOrder {
		var pid uint32
		err := sessions[i].QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&pid)
		switch {
		case err != nil:
			return err
		case pid == sessions[i].PgConn().PID(): // no pooler is in between
			return nil
		case pid == pids[1-i] || pids[i] != 0 && pid != pids[i]:
			return ErrNoSessions
		}
		pids[i] = pid
	}
	return nil
}

// checkSameDatabase takes a random advisory lock in the session, and expects the pool to find it taken. Comparing names or ids would
// not do, because a snapshot or a standby shares those with the original.
func checkSameDatabase(ctx context.Context, pool *pgxpool.Pool, session *pgx.Conn) error {
	token := rand.Int32()
	var poolGotIt bool
	err := pgx.BeginFunc(ctx, session, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, $2)`, pgx.QueryExecModeSimpleProtocol, advisoryProbe, token)
		if err != nil {
			return err
		}
		return pool.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock($1, $2)`, pgx.QueryExecModeSimpleProtocol, advisoryProbe, token).Scan(&poolGotIt)
	})
	if err != nil {
		return err
	}
	if poolGotIt {
		return errOtherDatabase
	}
	return nil
}

// LockSession waits for an advisory lock, on a session of its own. The lock lasts until unlock is called, or the process dies.
func LockSession(ctx context.Context, pool *pgxpool.Pool, class int) (unlock func(), err error) {
	conn, err := connect(ctx, pool)
	if err != nil {
		return nil, fmt.Errorf("connect to wait for a turn: %w", err)
	}
	unlock = func() { _ = conn.Close(context.WithoutCancel(ctx)) } // the lock goes however the connection ends
	_, err = conn.Exec(ctx, fmt.Sprintf(`SET lock_timeout = 0; SET statement_timeout = 0; SELECT pg_advisory_lock(%d, 0)`, class))
	if err != nil {
		unlock()
		return nil, fmt.Errorf("wait for a turn: %w", err)
	}
	return unlock, nil
}
