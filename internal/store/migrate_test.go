package store_test

import (
	"fmt"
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

func TestOldBuildLeavesANewerSchemaAlone(t *testing.T) {
	t.Parallel()
	pool := testbed.Postgres(t).Pool
	exec(t, pool, "UPDATE schema_migrations SET version = version + 1")
	must(t, store.Migrate(pool))
	wantSchema(t, pool, store.LatestSchema()+1, false)
}

func TestCutOffMigrationSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	pool, latest := testbed.Postgres(t).Pool, store.LatestSchema()
	exec(t, pool, "UPDATE schema_migrations SET dirty = true")
	if err := store.Migrate(pool); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("doorbuster migrate force %d", latest)) {
		t.Fatalf("got %v", err)
	}
	wantSchema(t, pool, latest, true)
	must(t, store.ForceSchema(pool, int(latest)))
	must(t, store.Migrate(pool))
	wantSchema(t, pool, latest, false)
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
