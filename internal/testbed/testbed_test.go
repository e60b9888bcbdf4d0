package testbed_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestDatabasesAreMigratedAndPrivate(t *testing.T) {
	t.Parallel()
	for range 2 {
		db := testbed.Postgres(t)
		if _, err := db.Pool.Exec(t.Context(), "CREATE TABLE mine ()"); err != nil {
			t.Fatal(err)
		}
		var version uint
		if err := db.Pool.QueryRow(t.Context(), "SELECT version FROM schema_version").Scan(&version); err != nil {
			t.Fatal(err)
		}
		if version != store.LatestSchema() {
			t.Errorf("schema is at %d, want %d", version, store.LatestSchema())
		}
	}
}

func TestPrivatePostgresKeepsCommitsThroughACrash(t *testing.T) {
	t.Parallel()
	db := testbed.PrivatePostgres(t)
	if _, err := db.Pool.Exec(t.Context(), "CREATE TABLE kept ()"); err != nil {
		t.Fatal(err)
	}
	db.Kill()
	if db.Pool.Ping(t.Context()) == nil {
		t.Fatal("the killed server answered")
	}
	db.Start()
	if _, err := db.Pool.Exec(t.Context(), "TABLE kept"); err != nil {
		t.Fatal(err)
	}
}

func TestRedisComesBackEmptyUnlessItKeepsAFile(t *testing.T) {
	t.Parallel()
	for appendOnly, want := range map[string]int64{"no": 0, "yes": 1} {
		server := testbed.Redis(t, "--appendonly", appendOnly)
		if err := server.Client.Set(t.Context(), "key", "value", 0).Err(); err != nil {
			t.Fatal(err)
		}
		server.Kill()
		server.Start()
		if keys, err := server.DBSize(t.Context()).Result(); err != nil || keys != want {
			t.Errorf("appendonly %s: %d keys, %v; want %d", appendOnly, keys, err, want)
		}
	}
}

func TestFrozenRedisAnswersOnlyOnceThawed(t *testing.T) {
	t.Parallel()
	server := testbed.Redis(t)
	server.Freeze()
	testbed.Eventually(t, "a ping to go unanswered", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		return server.Client.Ping(ctx).Err() != nil
	})
	server.Thaw()
	if err := server.Client.Ping(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
}

func TestRedisServersReachEachOther(t *testing.T) {
	t.Parallel()
	primary := testbed.Redis(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := strings.Cut(primary.Addr, ":")
	replica := testbed.Redis(t, "--replicaof", host, port)
	primary.Client.Set(t.Context(), "key", "value", 0)
	testbed.Eventually(t, "the write to reach the replica", func() bool {
		return replica.Client.Get(t.Context(), "key").Val() == "value"
	})
}
