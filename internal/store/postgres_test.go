package store_test

import (
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestBadPostgresURLIsNotQuoted(t *testing.T) {
	t.Parallel()
	_, err := store.OpenPostgres(t.Context(), "postgres://user:hunter2@host:port/db?password=hunter2")
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestSessionsHaveLimitsThatTheURLOverrides(t *testing.T) {
	t.Parallel()
	pool, err := store.OpenPostgres(t.Context(), testbed.EmptyPostgres(t).URL+"&lock_timeout=7s&pool_max_conns=3")
	must(t, err)
	defer pool.Close()
	for name, want := range map[string]string{
		"lock_timeout": "7s", "statement_timeout": "1min", "idle_in_transaction_session_timeout": "5s",
	} {
		if got := scalar[string](t, pool, "SHOW "+name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if got := pool.Config().MaxConns; got != 3 {
		t.Errorf("the pool holds %d connections, want 3", got)
	}
}

func TestTxRollsBackOnErrorAndDoesNotRetry(t *testing.T) {
	t.Parallel()
	pool, refused, runs := testbed.EmptyPostgres(t).Pool, errors.New("refused"), 0
	exec(t, pool, "CREATE TABLE notes (n int)")
	err := store.Tx(t.Context(), pool, func(tx pgx.Tx) error {
		runs++
		exec(t, tx, "INSERT INTO notes VALUES (1)")
		return refused
	})
	if rows := scalar[int](t, pool, "SELECT count(*) FROM notes"); !errors.Is(err, refused) || rows != 0 || runs != 1 {
		t.Errorf("got %v with %d rows after %d runs", err, rows, runs)
	}
}

func TestTxRunsTheLoserOfADeadlockAgain(t *testing.T) {
	t.Parallel()
	pool := testbed.EmptyPostgres(t).Pool
	var (
		runs         atomic.Int32
		bothHoldOne  sync.WaitGroup
		transactions errgroup.Group
	)
	bothHoldOne.Add(2)
	for own := range 2 {
		holdsOne := sync.OnceFunc(bothHoldOne.Done)
		transactions.Go(func() error {
			return store.Tx(t.Context(), pool, func(tx pgx.Tx) error {
				runs.Add(1)
				_, ownErr := tx.Exec(t.Context(), "SELECT set_config('deadlock_timeout', '50ms', true), pg_advisory_xact_lock($1)", own)
				holdsOne()
				bothHoldOne.Wait()
				_, otherErr := tx.Exec(t.Context(), "SELECT pg_advisory_xact_lock($1)", 1-own)
				return errors.Join(ownErr, otherErr)
			})
		})
	}
	must(t, transactions.Wait())
	if runs.Load() < 3 {
		t.Errorf("%d runs, so there was no deadlock", runs.Load())
	}
}

func TestBadDataIsToldFromOtherFaults(t *testing.T) {
	t.Parallel()
	pool := testbed.EmptyPostgres(t).Pool
	exec(t, pool, "CREATE TABLE names (name text PRIMARY KEY); INSERT INTO names VALUES ('taken')")
	var incompressible strings.Builder
	for range 400 {
		incompressible.WriteString(rand.Text())
	}
	for what, name := range map[string]string{
		"NUL": "a\x00b", "invalid UTF-8": "\xff", "too long for an index": incompressible.String(), "repeated": "taken",
	} {
		if _, err := pool.Exec(t.Context(), "INSERT INTO names VALUES ($1)", name); !store.IsBadData(err) {
			t.Errorf("%s: %v is not taken for bad data", what, err)
		}
	}
	_, missingTable := pool.Exec(t.Context(), "TABLE absent")
	_, lostConnection := pool.Exec(t.Context(), "SELECT pg_terminate_backend(pg_backend_pid())")
	for _, err := range []error{missingTable, lostConnection} {
		if err == nil || store.IsBadData(err) {
			t.Errorf("got %v, want a fault that is not bad data", err)
		}
	}
}

// The two servers start from copies of one folder, so their databases have the same name and object ids.
func TestDirectURLThatLeadsToACopyIsRefused(t *testing.T) {
	t.Parallel()
	original, copied := testbed.PrivatePostgres(t), testbed.PrivatePostgres(t)
	check := func(directURL string) error {
		pool, err := store.OpenPooledPostgres(t.Context(), original.URL, directURL)
		must(t, err)
		defer pool.Close()
		return store.CheckSessions(t.Context(), pool)
	}
	must(t, check(original.URL))
	if err := check(copied.URL); !store.IsMisconfigured(err) || !strings.Contains(err.Error(), "another database") {
		t.Errorf("got %v", err)
	}
}
