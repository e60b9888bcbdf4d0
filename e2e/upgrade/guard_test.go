//go:build upgrade

package upgrade

import (
	"maps"
	"net/http"
	"testing"

	"doorbuster/internal/testbed"
)

const countTables = `SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()`

func TestAnUpgradeIsRefusedWhileTheReleaseRuns(t *testing.T) {
	forEachRelease(t, func(in *installation) {
		api := in.released.StartAPI()
		api.Sale("tea", "", 3)
		api.For("ann").Claim("tea").Want(http.StatusCreated)
		tables, version, queues := in.count(countTables), in.count(`SELECT version FROM schema_migrations`), in.dump("DB_QUEUE:*")

		in.wantMigrateToFail("an earlier build is still running: the api")
		in.wantNoStart(in.current, "run `doorbuster migrate", "DOORBUSTER_MIGRATE=false")
		starting := in.current.Launch("worker")
		testbed.Eventually(in.t, "the new worker has exited", starting.Exited)
		wantText(in.t, starting.Output(), "an earlier build is still running")

		if in.count(countTables) != tables || in.count(`SELECT version FROM schema_migrations`) != version {
			in.t.Error("the schema has changed")
		}
		if len(queues) != 1 || !maps.Equal(in.dump("DB_QUEUE:*"), queues) {
			in.t.Errorf("the queues were %q and are %q", queues, in.dump("DB_QUEUE:*"))
		}
		api.For("bob").Claim("tea").Want(http.StatusCreated)
		stop(in.t, in.released.StartWorker())
	})
}

func TestAReleaseCannotStartAfterTheUpgrade(t *testing.T) {
	forEachRelease(t, func(in *installation) {
		api := in.released.StartAPI()
		api.Sale("tea", "", 3)
		stop(in.t, api)
		in.migrate()

		shards := in.dump("*:tea:*")
		in.wantEarlierBuildsShutOut("a later release of Doorbuster has upgraded this database")
		if len(shards) == 0 || !maps.Equal(in.dump("*:tea:*"), shards) {
			in.t.Error("the release has touched the live stock")
		}
		in.current.StartAPI("DOORBUSTER_MIGRATE=false").For("ann").Claim("tea").Want(http.StatusCreated)
	})
}

func (in *installation) wantEarlierBuildsShutOut(text string) {
	in.t.Helper()
	in.wantNoStart(in.released, text, "DOORBUSTER_MIGRATE=true")
	in.wantNoStart(in.released, text, "DOORBUSTER_MIGRATE=false")
}

func TestAnUpgradeNeedsTheInstallationsRedis(t *testing.T) {
	forEachRelease(t, func(in *installation) {
		stop(in.t, in.released.StartWorker())
		other := install(in.t, in.commit)
		stop(in.t, other.current.StartWorker())

		in.wantMigrateToFail("an upgrade needs Redis too, for the claims that are still queued there: DOORBUSTER_REDIS_URL", "DOORBUSTER_REDIS_URL=")
		in.wantMigrateToFail("installation", "DOORBUSTER_REDIS_URL=redis://"+other.redis.Options().Addr)
		stop(in.t, in.released.StartWorker()) // nothing has changed
		in.migrate()
	})
}

func TestANewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	in := install(t, "")
	if output, err := in.migration("DOORBUSTER_REDIS_URL=").CombinedOutput(); err != nil {
		t.Fatalf("a new database needs no Redis: %v\n%s", err, output)
	}
	in.exec(`UPDATE schema_version SET version = version + 1`)
	const refusal = "which a later release has made"
	in.wantMigrateToFail(refusal)
	in.wantNoStart(in.current, refusal, "DOORBUSTER_MIGRATE=true")
	in.wantNoStart(in.current, refusal, "DOORBUSTER_MIGRATE=false")
}
