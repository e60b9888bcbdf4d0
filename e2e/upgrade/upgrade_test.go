//go:build upgrade

package upgrade

import (
	"strings"
	"testing"

	"doorbuster/internal/testbed"
)

const waitingForLocks = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`

func TestTwoProcessesUpgradeAReleasesDataOnce(t *testing.T) {
	forEachRelease(t, func(in *installation) {
		s := writeSeed(in)

		// The migration cannot end before the other process has come to wait for it.
		release := in.hold(`LOCK TABLE audiences`)
		var said strings.Builder
		command := in.migration()
		command.Stderr = &said
		in.must(command.Start())
		api := in.current.Launch("api", "DOORBUSTER_HTTP_ADDR="+testbed.FreeAddr(in.t))
		testbed.Eventually(in.t, "both wait", func() bool { return in.count(waitingForLocks) == 2 })
		release()
		if err := command.Wait(); err != nil {
			in.t.Fatalf("migrate: %v\n%s", err, &said)
		}
		testbed.Eventually(in.t, "the API is ready", func() bool { return api.Metrics.Anybody().Get("/readyz").Status == 200 })
		stop(in.t, api)
		if n := strings.Count(said.String()+api.Output(), "the upgrade is done"); n != 1 {
			in.t.Errorf("%d processes have upgraded:\n%s%s", n, &said, api.Output())
		}
		s.wantWhole()
	})
}

// Each run repeats what the last one did, and gets a little further.
func TestAnUpgradeThatIsKilledAtEveryStepLosesNothing(t *testing.T) {
	forEachRelease(t, func(in *installation) {
		s := writeSeed(in)
		in.crashAt("upgrade.stopped")
		in.killDuringTheMigration()
		for _, point := range []string{
			"upgrade.migrated", "drain.recorded", "drain.committed", "upgrade.recorded", "upgrade.recorded:3", "upgrade.queues",
			"upgrade.hand-ins", "upgrade.dead-letters", "upgrade.marks", "upgrade.keys", "upgrade.lists", "upgrade.cleared",
			"reconcile.raised", "reconcile.loaded:5", "upgrade.rebuilt",
		} {
			in.crashAt(point)
			in.wantNoStart(in.current, "the upgrade was cut off", "DOORBUSTER_MIGRATE=false")
		}
		in.migrate()
		s.wantWhole()
	})
}

func (in *installation) crashAt(point string) {
	in.t.Helper()
	in.wantMigrateToFail("crashpoint reached", "DOORBUSTER_CRASH_AT="+point)
}

// killDuringTheMigration ends the process and its session halfway through the last migration.
func (in *installation) killDuringTheMigration() {
	release := in.hold(`LOCK TABLE audiences`)
	command := in.migration()
	in.must(command.Start())
	testbed.Eventually(in.t, "the migration waits", func() bool { return in.count(waitingForLocks) == 1 })
	in.must(command.Process.Kill())
	_ = command.Wait()
	in.exec(`SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
	release()

	if in.count(`SELECT count(*) FROM schema_version WHERE dirty AND version = 29`) != 1 {
		in.t.Fatal("the last migration was not cut off")
	}
	in.wantEarlierBuildsShutOut("")
	in.wantNoStart(in.current, "run `doorbuster migrate", "DOORBUSTER_MIGRATE=false")
}
