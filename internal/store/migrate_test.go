package store_test

import (
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func wantSchema(t *testing.T, db store.Querier, want uint, wantDirty bool) {
	t.Helper()
	if version, dirty, err := store.SchemaVersion(t.Context(), db); err != nil || version != want || dirty != wantDirty {
		t.Fatalf("schema %d, dirty %t, %v; want %d, dirty %t", version, dirty, err, want, wantDirty)
	}
}

func TestProgramsThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	pool := testbed.EmptyPostgres(t).Pool
	wantSchema(t, pool, 0, false)
	var programs errgroup.Group
	for range 4 {
		programs.Go(func() error { return store.Migrate(pool) })
	}
	must(t, programs.Wait())
	wantSchema(t, pool, store.LatestSchema(), false)
	if got := scalar[string](t, pool, "SHOW statement_timeout"); got == "0" {
		t.Error("the migrator's unlimited statement_timeout leaked into the pool")
	}
}

func TestANewerSchemaIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	pool := testbed.Postgres(t).Pool
	exec(t, pool, "UPDATE schema_version SET version = version + 1")
	if err := store.Migrate(pool); err == nil || !strings.Contains(err.Error(), "a later release") {
		t.Fatalf("got %v", err)
	}
	wantSchema(t, pool, store.LatestSchema()+1, false)
}

func TestAMigrationThatFailsIsRunAgain(t *testing.T) {
	t.Parallel()
	for table, version := range map[string]uint{"claims": 6, "shard_drains": 29} {
		pool := testbed.EmptyPostgres(t).Pool
		exec(t, pool, "CREATE TABLE "+table+" ()")
		if err := store.Migrate(pool); err == nil {
			t.Fatalf("the table %s was in no migration's way", table)
		}
		wantSchema(t, pool, version, true)
		exec(t, pool, "DROP TABLE "+table)
		must(t, store.Migrate(pool))
		wantSchema(t, pool, store.LatestSchema(), false)
	}
}

func TestAnEarlierBuildsCutOffMigrationSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	pool := testbed.EmptyPostgres(t).Pool
	exec(t, pool, "CREATE TABLE schema_migrations AS SELECT 1::bigint AS version, true AS dirty")
	if err := store.Migrate(pool); err == nil || !strings.Contains(err.Error(), "doorbuster migrate force 1") {
		t.Fatalf("got %v", err)
	}
	wantSchema(t, pool, 1, true)
	must(t, store.ForceSchema(pool, 0))
	must(t, store.Migrate(pool))
	wantSchema(t, pool, store.LatestSchema(), false)
}

func TestForcingZeroRunsEveryMigrationAgain(t *testing.T) {
	t.Parallel()
	pool := testbed.EmptyPostgres(t).Pool
	must(t, store.ForceSchema(pool, 1))
	must(t, store.ForceSchema(pool, 0))
	wantSchema(t, pool, 0, false)
	must(t, store.Migrate(pool))
	wantSchema(t, pool, store.LatestSchema(), false)
}
