//go:build upgrade

// Package upgrade runs released programs, built from the git history, before
// and beside those of this checkout. It knows both only through HTTP.
package upgrade

import (
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

// releases are the commits from which an installation can be upgraded.
var releases = []string{
	"3e113b3", // migrations 0001 to 0011
}

func TestMain(m *testing.M) { testbed.Main(m) }

func forEachRelease(t *testing.T, test func(t *testing.T, commit string)) {
	t.Parallel()
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			t.Parallel()
			test(t, commit)
		})
	}
}

// newSites returns two sites on the same servers. The database is empty, so the
// release migrates it and this checkout goes on from there.
func newSites(t *testing.T, commit string) (released, current *rig.Site) {
	t.Helper()
	current = rig.On(t,
		"DOORBUSTER_REDIS_URL="+testbed.Redis(t).URL,
		"DOORBUSTER_DATABASE_URL="+testbed.EmptyPostgres(t).URL+"&pool_max_conns=6",
		"DOORBUSTER_WEBHOOK_ALLOW_PRIVATE=true",
	)
	// Built now, so that no sale has to last through the compiler's work.
	rig.Program(t, "api")
	rig.Program(t, "worker")
	return current.Release(commit), current
}

// stop ends a program as an operator would.
func stop(t *testing.T, p *rig.Process) {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	awaitExit(t, p)
}

func awaitExit(t *testing.T, p *rig.Process) {
	t.Helper()
	testbed.Eventually(t, "the program has stopped", p.Exited)
	code := p.Wait()
	if code != 0 {
		t.Fatalf("the program ended with exit code %d", code)
	}
}
