package testbed_test

import (
	"testing"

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
		if err := db.Pool.QueryRow(t.Context(), "SELECT version FROM schema_migrations").Scan(&version); err != nil {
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
		if keys, err := server.Client.DBSize(t.Context()).Result(); err != nil || keys != want {
			t.Errorf("appendonly %s: %d keys, %v; want %d", appendOnly, keys, err, want)
		}
	}
}
