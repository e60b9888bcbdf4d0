package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/store"
	"doorbuster/internal/store/localstack"
)

// Database is a PostgreSQL database that belongs to one test.
type Database struct {
	Addr string
	URL  string
	Pool *pgxpool.Pool
}

// PostgresServer is a migrated database on a server that belongs to one test.
type PostgresServer struct {
	*Database
	controls
	dir string
}

// Postgres returns a migrated database on the server that the package's tests
// share. TestMain must call Main.
func Postgres(t testing.TB) *Database {
	t.Helper()
	must(t, shared.start())
	must(t, shared.prepareTemplate())
	return shared.copyOf(t, migratedTemplate)
}

// EmptyPostgres is like Postgres, but no migration has run.
func EmptyPostgres(t testing.TB) *Database {
	t.Helper()
	must(t, shared.start())
	return shared.copyOf(t, "template0")
}

// PrivatePostgres starts a server that the test may kill. That takes about a
// second, so prefer Postgres.
func PrivatePostgres(t testing.TB) *PostgresServer {
	t.Helper()
	config := localstack.Config{Dir: t.TempDir(), Addr: FreeAddr(t)}
	server, err := startPostgres(context.Background(), config)
	must(t, err)
	t.Cleanup(func() { must(t, server.Remove()) })
	db := open(t, config.Addr, "postgres")
	must(t, store.Migrate(db.Pool))
	return &PostgresServer{Database: db, controls: controls{t, server}, dir: config.Dir}
}

func open(t testing.TB, addr, name string) *Database {
	t.Helper()
	url := localstack.PostgresURL(addr, "", name)
	pool, err := store.OpenPostgres(context.Background(), url)
	must(t, err)
	t.Cleanup(pool.Close)
	return &Database{Addr: addr, URL: url, Pool: pool}
}

const migratedTemplate = "migrated"

// shared is the one server of a test binary, started on first use.
var shared sharedPostgres

type sharedPostgres struct {
	config    localstack.Config
	server    server
	databases atomic.Int64

	started, prepared    sync.Once
	startErr, prepareErr error
}

func (s *sharedPostgres) start() error {
	s.started.Do(func() { s.startErr = s.launch(context.Background()) })
	return s.startErr
}

func (s *sharedPostgres) launch(ctx context.Context) (err error) {
	s.config.Dir, err = os.MkdirTemp("", "doorbuster-postgres-")
	if err != nil {
		return err
	}
	s.config.Addr, err = localstack.FreeAddr(ctx)
	if err != nil {
		return err
	}
	s.server, err = startPostgres(ctx, s.config)
	return err
}

func (s *sharedPostgres) prepareTemplate() error {
	s.prepared.Do(func() { s.prepareErr = s.migrateTemplate(context.Background()) })
	return s.prepareErr
}

func (s *sharedPostgres) migrateTemplate(ctx context.Context) error {
	if err := s.exec("CREATE DATABASE " + migratedTemplate); err != nil {
		return err
	}
	pool, err := store.OpenPostgres(ctx, localstack.PostgresURL(s.config.Addr, "", migratedTemplate))
	if err != nil {
		return err
	}
	defer pool.Close()
	return store.Migrate(pool)
}

func (s *sharedPostgres) copyOf(t testing.TB, template string) *Database {
	t.Helper()
	name := fmt.Sprintf("test_%d", s.databases.Add(1))
	must(t, s.exec("CREATE DATABASE "+name+" TEMPLATE "+template))
	return open(t, s.config.Addr, name) // it goes with the server; DROP would force a checkpoint
}

func (s *sharedPostgres) exec(sql string) error {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, localstack.PostgresURL(s.config.Addr, "", "postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}

func (s *sharedPostgres) stop() error {
	var err error
	if s.server != nil {
		err = s.server.Remove()
	}
	return errors.Join(err, os.RemoveAll(s.config.Dir))
}
