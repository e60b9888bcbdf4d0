package lists

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/job"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
	"doorbuster/internal/testshop"
)

func TestGrantGivesOneUnitToEachUserWhoHasNone(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("tea", `"shards": 3, "group": "drinks", "per_user_limit": 2`, 1202)
	s.Sale("coffee", `"group": "drinks"`, 1)
	own := s.claim("tea", "ann")
	s.claim("coffee", "bob")
	s.Service().Post(fmt.Sprintf("/v1/claims/%d/cancel", s.claim("tea", "cyd").ID), "{}").Want(http.StatusOK)
	s.Admin().Patch(coupons+"tea", `{"paused": true, "points_cost": 50}`).Want(http.StatusOK)
	s.putList("loyal", append(testshop.Users("u", 1199), "ann", "bob", "cyd")...)

	const want = "1202 of 1202 users, 1200 claims, 0 entries; ann has_claim; bob other_of_group"
	equal(t, "the dry run", summary(s.try("tea/grants", "loyal")), want)
	equal(t, "what the dry run stored", s.count(`SELECT count(*) FROM jobs`), 0)
	done := s.await(s.start("tea/grants", "loyal"))
	equal(t, "the job", summary(done), want)
	equal(t, "its status", done.Status, job.Done)
	equal(t, "its reasons", done.Reasons, map[job.Reason]int64{job.HasClaim: 1, job.OtherOfGroup: 1})
	equal(t, "the claim in the way", done.PassedOver.Items[0].Claim, own.ID)
	statuses := s.statuses("tea")
	equal(t, "the users with claims", len(statuses), 1201)
	equal(t, "the claims of a user who had cancelled", statuses["cyd"], "cancelled confirmed")

	last := s.Ledger("tea")[1201]
	history := rig.As[support.Case](s.Admin().Get(fmt.Sprint("/v1/admin/claims/", last.ID))).History
	equal(t, "the history", history[1], ledger.Event{At: history[1].At, Event: "granted", By: done.Actor, Reason: "as agreed"})

	again := s.await(s.start("tea/grants", "loyal"))
	equal(t, "a second job", again.Reasons, map[job.Reason]int64{job.HasClaim: 1201, job.OtherOfGroup: 1})
	passed, _ := page.All(func(req page.Request) (page.Page[job.PassedOver], error) {
		return rig.As[job.Progress](s.Admin().Get(pathOf(again) + "?limit=700&cursor=" + req.Cursor).Want(http.StatusOK)).PassedOver, nil
	})
	equal(t, "all its pages", len(passed), 1202)
	s.WantSound("tea")
}

func TestBadRequestsForJobsAreRefused(t *testing.T) {
	s := newShop(t)
	s.Sale("tea", "", 2)
	s.Sale("daily", `"rounds": {"units": 1, "at": ["00:00"]}`, 5)
	s.Sale("old", "", 5)
	s.Admin().Delete(coupons + "old").Want(http.StatusOK)
	s.putList("two", "ann", "bob")
	s.putList("three", "ann", "bob", "cyd")
	for _, c := range []struct {
		route, body    string
		reason, detail string
	}{
		{"tea/grants", naming("three"), "sold_out", "needs 3 units, and the coupon has 2"},
		{"tea/grants?dry_run=true", naming("three"), "sold_out", "needs 3 units"},
		{"daily/grants", naming("three"), "sold_out", "needs 3 units"},
		{"old/grants", naming("two"), "wrong_state", "archived"},
		{"none/grants", naming("two"), "not_found", "none"},
		{"tea/grants", naming("none"), "invalid", "there is no list"},
		{"tea/cancellations", naming("no list"), "invalid", "a list's id"},
		{"tea/cancellations", naming(""), "invalid", "must name a list"},
		{"tea/cancellations", `{"audience": "two", "reason": " "}`, "invalid", "must say why"},
		{"tea/grants", `{"reason": "x"}`, "invalid", "for a list"},
		{"tea/grants", `{"audience": "two", "user_id": "ann", "reason": "x"}`, "invalid", "not both"},
		{"tea/grants?dry_run=true", `{"user_id": "ann", "reason": "x"}`, "invalid", "only a grant to a list"},
		{"tea/grants", `{"audience": "two", "mail": true, "reason": "x"}`, "invalid", "edit the coupon first"},
	} {
		if a := s.Admin().Post(coupons+c.route, c.body); a.Reason() != c.reason || !strings.Contains(string(a.Body), c.detail) {
			t.Errorf("%s %s: %v", c.route, c.body, a)
		}
	}
	helper := s.Staff("support")
	helper.Post(coupons+"tea/grants", naming("two")).Refused(http.StatusForbidden, "forbidden")
	helper.Post(coupons+"tea/cancellations", naming("two")).Refused(http.StatusForbidden, "forbidden")
	helper.Post("/v1/admin/jobs/1/stop", "").Refused(http.StatusForbidden, "forbidden")
	s.Admin().Get("/v1/admin/jobs/1").Refused(http.StatusNotFound, "not_found")
	equal(t, "the claims", len(s.Ledger("tea")), 0)
}

func TestClickingManyTimesMakesOneJob(t *testing.T) {
	s := newShop(t)
	s.Sale("tea", "", 5)
	s.putList("two", "ann", "bob")
	s.putList("one", "ann")
	keyed := s.Staff("editor").With("Idempotency-Key", "k")
	answers := rig.Crowd(8, 8, func(int) rig.Answer { return keyed.Post(coupons+"tea/grants", naming("two")) })
	equal(t, "the answers", rig.Outcomes(answers), map[string]int{"Accepted": 1, "OK": 7})
	keyed.Post(coupons+"tea/grants", naming("one")).Refused(http.StatusConflict, "ref_reused")
	s.Admin().Post(coupons+"tea/grants", naming("two")).Refused(http.StatusConflict, "wrong_state")

	s.site.Work()
	done := s.await(rig.As[job.Progress](answers[0]))
	repeat := keyed.Post(coupons+"tea/grants", naming("two")).Want(http.StatusOK)
	equal(t, "a late repeat", rig.As[job.Progress](repeat), done)
	equal(t, "its location", repeat.Header.Get("Location"), pathOf(done))
	equal(t, "the jobs", len(rig.As[page.Page[job.Job]](s.Admin().Get("/v1/admin/jobs?coupon_id=tea")).Items), 1)
}

func TestJobKeepsItsUsersAndReportsStockThatRanOut(t *testing.T) {
	s := newShop(t)
	s.Sale("tea", `"shards": 2`, 3)
	s.putList("loyal", "ann", "bob", "cyd")
	p := s.start("tea/grants", "loyal")
	s.putList("loyal", "eve")
	s.Admin().Delete("/v1/admin/audiences/loyal").Want(http.StatusNoContent)
	s.claim("tea", "ann")
	s.claim("tea", "dee")
	s.site.Work()
	p = s.await(p)
	equal(t, "the grants", p.Claims, 1)
	equal(t, "the reasons", p.Reasons, map[job.Reason]int64{job.HasClaim: 1, job.SoldOut: 1})
	s.WantSound("tea")
}

func TestGrantPassesEverybodyOverOnceItsCouponIsArchived(t *testing.T) {
	s := newShop(t)
	s.Sale("tea", "", 3)
	s.putList("loyal", "ann")
	p := s.start("tea/grants", "loyal")
	s.Admin().Delete(coupons + "tea").Want(http.StatusOK)
	s.site.Work()
	equal(t, "the job", summary(s.await(p)), "1 of 1 users, 0 claims, 0 entries; ann ended")
}

func TestStoppedJobFinishesItsStepAndGoesNoFurther(t *testing.T) {
	s := newShop(t)
	s.Sale("tea", "", 1200)
	s.putList("loyal", testshop.Users("u", 1200)...)
	early := rig.As[job.Progress](s.Admin().Post(pathOf(s.start("tea/grants", "loyal"))+"/stop", "").Want(http.StatusOK))
	equal(t, "a job that had not begun", early.Status, job.Stopped)

	p := s.start("tea/grants", "loyal")
	release := s.site.BlockDrains()
	s.site.Work()
	s.awaitStep("tea", 500)
	equal(t, "a job in a step", rig.As[job.Progress](s.Admin().Post(pathOf(p)+"/stop", "").Want(http.StatusOK)).Status, job.Stopping)
	release()
	p = s.await(p)
	equal(t, "the job", summary(p), "500 of 1200 users, 500 claims, 0 entries")
	equal(t, "a second stop", rig.As[job.Progress](s.Admin().Post(pathOf(p)+"/stop", "").Want(http.StatusOK)).Status, job.Stopped)
	equal(t, "the claims", len(s.Ledger("tea")), 500)
}

func TestStepThatBrokeOffGrantsNothingTwice(t *testing.T) {
	s := newShop(t)
	s.Sale("tea", `"hold_seconds": 600`, 10)
	s.putList("loyal", "ann", "bob")
	p := s.start("tea/grants", "loyal")
	equal(t, "the warnings about holds", len(p.Warnings), 1)
	release := s.site.BlockDrains()
	stop := s.site.Work()
	s.awaitStep("tea", 2)
	stop()
	release()
	s.WantSound("tea")
	s.Admin().Delete("/v1/admin/users/bob").Refused(http.StatusConflict, "busy")
	for _, c := range s.Ledger("tea") { // Redis forgets a claim that is over, and so cannot tell its repeat
		s.Service().Post(fmt.Sprintf("/v1/claims/%d/cancel", c.ID), "{}").Want(http.StatusOK)
	}
	s.site.Work()
	equal(t, "the job", summary(s.await(p)), "2 of 2 users, 2 claims, 0 entries")
	equal(t, "the claims", s.statuses("tea"), map[string]string{"ann": "cancelled", "bob": "cancelled"})
	s.Admin().Delete("/v1/admin/users/bob").Want(http.StatusOK)
	s.WantSound("tea")
}

func TestGrantedCodesAreMailedAndExported(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	smtp := site.Mail()
	s := shop{site.Serve(), t, site}
	site.Work()
	s.Sale("tea", `"mail": true, "guests": true`, 5)
	s.claim("tea", "Bob@Example.com")
	s.putList("loyal", "A.nn+tea@gmail.com", "ann@gmail.com", "bob@example.com")
	a := s.Admin().Post(coupons+"tea/grants", `{"audience": "loyal", "reason": "thanks", "mail": true}`).Want(http.StatusAccepted)
	equal(t, "the job", summary(s.await(rig.As[job.Progress](a))), "2 of 2 users, 1 claims, 0 entries; Bob@Example.com has_claim")
	if mail := smtp.Await("ann@gmail.com"); !strings.Contains(mail.Text, "TEA-1") {
		t.Errorf("the mail lacks the code: %s", mail.Text)
	}
	if export := s.Admin().Get(coupons + "tea/claims?format=csv").Want(http.StatusOK); !strings.Contains(string(export.Body), "ann@gmail.com,TEA-1") {
		t.Errorf("the export lacks the code: %s", export.Body)
	}
	equal(t, "their cancellation", summary(s.await(s.start("tea/cancellations", "loyal"))), "2 of 2 users, 2 claims, 0 entries")
}

func TestOldJobsArePruned(t *testing.T) {
	s := newShop(t)
	s.Sale("tea", "", 0)
	s.putList("many", testshop.Users("u", 5001)...)
	for range 2 {
		s.Admin().Post(pathOf(s.start("tea/cancellations", "many"))+"/stop", "").Want(http.StatusOK)
	}
	s.exec(`UPDATE jobs SET ended_at = now() - interval '61 days' WHERE id = 1`)
	testbed.Eventually(t, "nothing is left to prune", func() bool {
		more, err := job.Prune(t.Context(), s.site.DB.Pool)
		return err == nil && !more
	})
	equal(t, "the job that is left", s.count(`SELECT sum(id) FROM jobs`), 2)
	equal(t, "the users that are left", s.count(`SELECT count(*) FROM job_users`), 5001)
}

func TestGrantPassesOverAUserWhoClaimsInTheSameMoment(t *testing.T) {
	for _, limit := range []int{1, 2} {
		t.Run(fmt.Sprint("limit ", limit), func(t *testing.T) {
			s := newShop(t)
			s.Sale("tea", fmt.Sprintf(`"per_user_limit": %d`, limit), 2)
			s.putList("loyal", "ann")
			p := s.start("tea/grants", "loyal")

			// The step waits here after it has screened its users, and before it asks for their units.
			s.exec(`CREATE TABLE go_on (); CREATE FUNCTION await() RETURNS trigger LANGUAGE plpgsql AS
				'BEGIN WHILE NOT EXISTS (SELECT FROM go_on) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NEW; END';
				CREATE TRIGGER await BEFORE UPDATE OF claims ON job_users FOR EACH ROW EXECUTE FUNCTION await()`)
			s.site.Work()
			testbed.Eventually(t, "the step has screened its users", func() bool {
				return s.count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`) > 0
			})
			own := s.claim("tea", "ann")
			s.exec(`INSERT INTO go_on DEFAULT VALUES`)

			p = s.await(p)
			equal(t, "the job", summary(p), "1 of 1 users, 0 claims, 0 entries; ann has_claim")
			equal(t, "the claim in the way", p.PassedOver.Items[0].Claim, own.ID)
			equal(t, "her claims", s.statuses("tea")["ann"], "confirmed rejected")
			testbed.Eventually(t, "the other unit is on sale again", func() bool { return s.For("bob").Claim("tea").Status < 300 })
			s.WantSound("tea")
		})
	}
}
