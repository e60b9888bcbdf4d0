package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMigrateTakesADatabaseFromEmptyThroughAnInterruption(t *testing.T) {
	db, latest := testbed.EmptyPostgres(t), store.LatestSchema()
	t.Setenv("DOORBUSTER_DATABASE_URL", db.URL)
	wantOutput(t, "schema 0;", "migrate", "version")

	wantOutput(t, "schema 1;", "migrate", "force", "1")
	if _, err := db.Pool.Exec(t.Context(), "UPDATE schema_version SET dirty = true"); err != nil { // as if the first was cut off
		t.Fatal(err)
	}
	wantOutput(t, "unfinished", "migrate", "version")
	t.Setenv("DOORBUSTER_REDIS_URL", "")
	wantError(t, "DOORBUSTER_REDIS_URL", "migrate")
	t.Setenv("DOORBUSTER_REDIS_URL", testbed.Redis(t).URL)
	wantOutput(t, fmt.Sprintf("schema %d;", latest), "migrate")
	wantOutput(t, fmt.Sprintf("schema %d;", latest), "migrate", "up")

	wantError(t, "give a number from 0", "migrate", "force", "latest")
	wantError(t, "give a number from 0", "migrate", "force", fmt.Sprint(latest+1))
	wantOutput(t, fmt.Sprintf("schema %d;", latest), "migrate", "force", fmt.Sprint(latest))
}

func TestMigrateNamesItsVariableAndHidesThePassword(t *testing.T) {
	for _, url := range []string{"", "postgres://user:hunter2@host:port/db"} {
		t.Setenv("DOORBUSTER_DATABASE_URL", url)
		_, err := run(t, "migrate")
		if err == nil || !strings.Contains(err.Error(), "DOORBUSTER_DATABASE_URL") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", url, err)
		}
	}
}

func TestMigrateNeedsNoRedisForANewDatabase(t *testing.T) {
	t.Setenv("DOORBUSTER_DATABASE_URL", testbed.EmptyPostgres(t).URL)
	t.Setenv("DOORBUSTER_REDIS_URL", "")
	wantOutput(t, fmt.Sprintf("schema %d;", store.LatestSchema()), "migrate")
}
