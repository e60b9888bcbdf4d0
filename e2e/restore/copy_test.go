package restore

import (
	"net/http"
	"strings"
	"testing"

	"doorbuster/internal/testbed"
)

func TestACopyIsRefusedWhileTheOriginalIsInUse(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 3)
	for _, copied := range []*testbed.Database{s.primary.Snapshot().Database, s.dump().Restore(t)} {
		worker := s.Launch("worker", "DOORBUSTER_DATABASE_URL="+copied.URL)
		testbed.Eventually(t, "the worker refuses to start", worker.Exited)
		if !strings.Contains(worker.Output(), "is a copy") {
			t.Errorf("the worker said:\n%s", worker.Output())
		}
		s.Use(copied)
		if output, err := s.command("doctor"); err == nil || !strings.Contains(output, "is a copy") {
			t.Errorf("the doctor ended with %v, and said:\n%s", err, output)
		}
	}
	s.claim("ann", "spring")
}

func TestACopyTakesNothingWhileTheOriginalIsShutDown(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 3)
	release := s.BlockDrains()
	s.For("ann").Claim("spring").Want(http.StatusAccepted)
	copied := s.primary.Snapshot()
	s.stop()
	release()

	staging := s.StartWorker("DOORBUSTER_DATABASE_URL=" + copied.URL)
	if !strings.Contains(staging.Output(), "gone back in time") {
		t.Errorf("the copy's worker said:\n%s", staging.Output())
	}
	s.start()
	if claims := s.Ledger("spring"); len(claims) != 1 {
		t.Errorf("the original has %v", claims)
	}
	s.claim("bob", "spring")
}
