//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func crashAt(point string, nth int) string {
	return fmt.Sprintf("DOORBUSTER_CRASH_AT=%s:%d", point, nth)
}

func freezeAt(point string) string { return "DOORBUSTER_FREEZE_AT=" + point }

func TestAPIDiesBetweenTheScriptAndTheAnswer(t *testing.T) {
	t.Parallel()
	s, _ := usualSale(t)
	random := s.dice("crashes")
	for range 3 {
		s.awaitCrash(s.startAPI(crashAt("claim.called", 5+random.IntN(20))), "claim.called")
	}
	s.finish()
}

func TestWorkerDiesAtEachStep(t *testing.T) {
	t.Parallel()
	s, _ := usualSale(t)
	random := s.dice("crashes")
	for _, point := range []string{"drain.read", "drain.recorded", "drain.committed", "op.applied", "balance.released"} {
		s.stop(s.worker)
		nth := 1
		if point != "balance.released" { // which is rare
			nth += random.IntN(8)
		}
		s.awaitCrash(s.site.StartWorker(crashAt(point, nth)), point)
		s.worker = s.site.StartWorker()
		s.flow()
	}
	s.finish()
}

func TestProcessesDieAtRandom(t *testing.T) {
	t.Parallel()
	s, _ := usualSale(t)
	random := s.dice("crashes")
	kill := func(p *rig.Process) {
		time.Sleep(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
		if p.Exited() {
			t.Fatalf("a process ended by itself:\n%s", p.Output())
		}
		p.Kill()
	}
	for range 4 {
		kill(s.api)
		s.api = s.startAPI()
		kill(s.worker)
		s.worker = s.site.StartWorker()
	}
	s.finish()
}

func TestTwoWorkersAndAnAuditAtOnce(t *testing.T) {
	t.Parallel()
	s, _ := usualSale(t)
	s.startAPI()
	second := s.site.StartWorker()
	for _, c := range s.coupons {
		s.audit(c)
	}
	for _, worker := range []*rig.Process{s.worker, second} {
		before := drained(worker)
		s.await("each worker drains", func() bool { return drained(worker) != before })
	}
	s.finish()
}

// The worker wakes with entries that Redis has lost, and whose claims have been handed in since.
func TestWorkerFrozenAcrossAWipe(t *testing.T) {
	t.Parallel()
	// No orders here: paying one drains its lane, and what the worker holds must still be unrecorded.
	server := testbed.Redis(t)
	s := open(t, setup{env: []string{"DOORBUSTER_REDIS_URL=" + server.URL}, coupons: everyKind[:2]})
	s.strand()
	frozen := s.site.Launch("worker", freezeAt("drain.read"))
	s.await("the worker is frozen", frozen.Crashed)

	s.flushAll(server)
	successor := s.site.StartWorker()
	s.flow()
	s.stop(successor) // a worker that finds its lane busy drops what it had read
	frozen.Signal(syscall.SIGCONT)
	s.finishAfterLoss()
}

// At drain.recorded the worker sleeps inside its transaction, with the lane and
// the generation locked, until PostgreSQL ends that session.
func TestWorkerFrozenAcrossARebuild(t *testing.T) {
	t.Parallel()
	for _, point := range []string{"drain.recorded", "drain.committed", "op.applied"} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			s, _ := usualSale(t)
			s.stop(s.worker)
			frozen := s.site.Launch("worker", freezeAt(point))
			s.await("the worker is frozen", frozen.Crashed)

			s.site.StartWorker()
			for _, c := range s.coupons {
				generation := s.generation(c.id)
				s.admin(http.MethodPost, c.path()+"/rebuild", "")
				s.await(c.id+" is rebuilt", func() bool { return s.generation(c.id) > generation })
			}
			s.flow()
			frozen.Signal(syscall.SIGCONT)
			s.finish()
		})
	}
}

// drained returns a worker's counters of the claims that it has recorded.
func drained(worker *rig.Process) (counters string) {
	for line := range strings.Lines(string(worker.Metrics.Anybody().Get("/metrics").Want(http.StatusOK).Body)) {
		if strings.HasPrefix(line, "doorbuster_drained_claims_total") {
			counters += line
		}
	}
	return counters
}
