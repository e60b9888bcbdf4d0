//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"doorbuster/e2e/rig"
)

func crashAt(point string, nth int) string {
	return fmt.Sprintf("DOORBUSTER_CRASH_AT=%s:%d", point, nth)
}

func freezeAt(point string) string { return "DOORBUSTER_FREEZE_AT=" + point }

func TestAPIDiesBetweenTheScriptAndTheAnswer(t *testing.T) {
	t.Parallel()
	s, _ := usualHost(t).usualSale()
	random := s.dice("crashes")
	for range 3 {
		s.awaitCrash(s.startAPI(crashAt("claim.called", 5+random.IntN(20))), "claim.called")
	}
	s.finish()
}

func TestWorkerDiesAtEachStep(t *testing.T) {
	t.Parallel()
	s, _ := usualHost(t).usualSale()
	random := s.dice("crashes")
	for _, point := range []string{"drain.read", "drain.recorded", "drain.committed", "op.applied"} {
		s.stop(s.worker)
		s.awaitCrash(s.site.StartWorker(crashAt(point, 1+random.IntN(8))), point)
		s.worker = s.site.StartWorker()
		s.flow()
	}
	s.finish()
}

// Only a worker ends the holds that have run out, so there are none here.
func TestWorkerIsDeadForTheWholeSale(t *testing.T) {
	t.Parallel()
	h := usualHost(t)
	s := h.open(setup{env: envOf(h.redis()), noWorker: true, coupons: slices.DeleteFunc(slices.Clone(everyKind), func(c terms) bool { return c.hold > 0 })})
	s.startAPI()
	s.flow()
	s.finish()
}

func TestAPIDiesStandingInForTheWorker(t *testing.T) {
	t.Parallel()
	s, _ := usualHost(t).usualSale()
	s.stop(s.worker)
	for _, point := range []string{"drain.read", "drain.recorded", "drain.committed", "balance.released"} {
		s.awaitCrash(s.startAPI(crashAt(point, 1)), point)
		s.flow()
	}
	s.site.StartWorker()
	s.finish()
}

func TestProcessesDieAtRandom(t *testing.T) {
	t.Parallel()
	s, _ := usualHost(t).usualSale()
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
	s, _ := usualHost(t).usualSale()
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

// The worker wakes with entries that Redis has lost, and whose units have been sold since.
func TestWorkerFrozenAcrossAWipe(t *testing.T) {
	t.Parallel()
	bothWays(t, func(_ *testing.T, h *host) {
		server := h.redis()
		s := h.open(setup{env: envOf(server), coupons: everyKind[:1]})
		s.stop(s.worker)
		s.whileQueued(func() {
			s.worker = s.site.Launch("worker", freezeAt("drain.read"))
			s.await("the worker is frozen", s.worker.Crashed)
			s.flushAll(server)
			// Until then an API that has read the same entries could still record them.
			s.await("plain is reconciled", func() bool { return s.generation("plain") > 1 })
		})
		s.flow()
		s.sendCrowd()
		s.awaitAll("every shopper has an answer", &s.crowd) // a worker that finds its lane busy drops what it had read
		s.worker.Signal(syscall.SIGCONT)
		s.await("its claims are rejected", func() bool { return s.count(`SELECT count(*) FROM claims WHERE reason = 'lost'`) > 0 })
		s.close()
	})
}

// At drain.recorded the worker sleeps inside its transaction, with the lane and
// the generation locked, until PostgreSQL ends that session.
func TestWorkerFrozenAcrossARebuild(t *testing.T) {
	t.Parallel()
	for _, point := range []string{"drain.recorded", "drain.committed", "op.applied"} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			s, _ := usualHost(t).usualSale()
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
