//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/job"
	"doorbuster/internal/testshop"
)

// Some holds are cancelled between the faults, so a user who was served again would show as a second claim.
func TestJobsHandleEachUserOnceThroughEveryFault(t *testing.T) {
	t.Parallel()
	bothWays(t, jobsHandleEachUserOnce)
}

func jobsHandleEachUserOnce(t *testing.T, h *host) {
	const users = 2200
	s, server := h.bare()
	site, api := s.site, s.startAPI()
	api.Sale("gift", `"shards": 3, "hold_seconds": 3600`, 2*users)
	s.admin(http.MethodPut, "/v1/admin/audiences/all", "user_id\n"+strings.Join(testshop.Users("u", users), "\n"))
	run := func(route string, between func()) (p job.Progress) {
		p = rig.As[job.Progress](api.Admin().Post("/v1/admin/coupons/gift/"+route, `{"audience": "all", "reason": "a test"}`).Want(http.StatusAccepted))
		for _, point := range []string{"job.begun", "job.acted"} {
			s.awaitCrash(site.Launch("worker", crashAt(point, 1)), point)
			between()
		}
		s.awaitCrash(site.Launch("worker", crashAt("job.acted", 2)), "job.acted")
		must(t, server.FlushAll(t.Context()).Err())

		frozen := site.Launch("worker", freezeAt("job.begun:2"))
		s.await("the worker is frozen", frozen.Crashed)
		worker := site.StartWorker()
		s.await("the job is done", func() bool {
			p = rig.As[job.Progress](s.admin(http.MethodGet, fmt.Sprint("/v1/admin/jobs/", p.ID), ""))
			return p.Status == job.Done
		})
		frozen.Signal(syscall.SIGCONT)
		s.stop(frozen)
		s.stop(worker)
		s.audit(&coupon{terms: terms{id: "gift"}})
		return p
	}
	const ended = 20
	granted := run("grants", func() {
		s.audit(&coupon{terms: terms{id: "gift"}}) // it drains what the dead worker has left in the queue
		claims := api.Ledger("gift")
		for _, c := range claims[:min(ended, len(claims))] {
			api.Service().Post(fmt.Sprintf("/v1/claims/%d/cancel", c.ID), "{}").Want(http.StatusOK)
		}
	})
	claims, served := s.count(`SELECT count(*) FROM claims WHERE status <> 'rejected'`), s.count(`SELECT count(DISTINCT user_id) FROM claims WHERE status <> 'rejected'`)
	noted := s.count(`SELECT count(*) FROM claim_events WHERE event = 'granted'`)
	if granted.Claims != users || granted.Handled != users || claims != users || served != users || noted != users {
		t.Errorf("%d users have %d claims, of which %d are noted as grants; the job says %+v", served, claims, noted, granted.Job)
	}

	cancelled := run("cancellations", func() {})
	left := s.count(`SELECT count(*) FROM claims WHERE status = 'held'`)
	if cancelled.Claims != users-ended || cancelled.Reasons[job.NoClaim] != ended || left != 0 {
		t.Errorf("%d claims are left; the job says %+v", left, cancelled.Job)
	}
	s.leftNothingBehind()
}
