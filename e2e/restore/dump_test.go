package restore

import (
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/resume"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

func TestAMoveOnPurpose(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 5)
	s.claim("ann", "spring")
	s.stop()
	dump := s.dump()

	// The Redis that it had vouches for it.
	s.restore(dump)
	s.awaitSale("ann", "spring")

	// A new Redis cannot.
	s.stop()
	s.Redis.FlushAll(t.Context())
	s.restore(dump)
	s.awaitStop(noWitness)
	wantLosses(t, s.resume(`{"nothing_lost": true}`))
	if rest := s.sellOut("spring"); len(rest) != 4 {
		t.Errorf("%v were left", rest)
	}
}

func TestOneBackupIsRestoredTwice(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 10)
	ids, dump := s.issueIDs("invoices"), s.dump()
	var codes []string
	for round := range 3 {
		ids = append(append(ids, s.issueIDs("invoices")...), prefixed("new:", s.issueIDs("new"))...)
		codes = append(codes, s.claim(fmt.Sprint("user-", round), "spring").Code)
		s.restore(dump)
		s.awaitStop(redisAhead)
		s.Admin().Post("/v1/admin/resume", `{"nothing_lost": true}`).Refused(http.StatusConflict, "wrong_state")
		wantLosses(t, s.resume(""), resume.Loss{Coupon: "spring", Recovered: int64(round + 1)})
	}
	wantDistinct(t, "ids", ids)
	wantDistinct(t, "codes", codes, s.sellOut("spring"))
}

func prefixed(prefix string, texts []string) []string {
	for i := range texts {
		texts[i] = prefix + texts[i]
	}
	return texts
}

func TestAResumeThatBreaksOffIsRunAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 10)
	dump := s.dump()
	sold := s.sell("user-", "spring", 4)
	s.restore(dump)
	for _, point := range []string{"drain.committed", "resume.recovered", "resume.cleared"} {
		api := s.StartAPI("DOORBUSTER_CRASH_AT=" + point)
		if a := api.Admin().Post("/v1/admin/resume", ""); a.Err == nil {
			t.Fatalf("at %s: %v", point, a)
		}
		s.awaitStop(redisAhead)
	}
	s.resume("")
	rest := s.sellOut("spring")
	if len(rest) != 6 {
		t.Errorf("%v were left", rest)
	}
	wantDistinct(t, "codes", codesOf(sold), rest)
}

func TestWhatTheBackupLacksIsReportedAndNotSold(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 1)
	created, dump := s.View("spring").CreatedAt, s.dump()
	s.Admin().Post("/v1/admin/coupons/spring/batches?online=true", "LATER-1\nLATER-2\n").Want(http.StatusCreated)
	s.sell("user-", "spring", 2)
	s.Sale("summer", "", 3)
	s.claim("ann", "summer")
	s.restore(dump)

	outcome := s.resume("")
	wantLosses(t, outcome, resume.Loss{Coupon: "spring", Recovered: 1, Lost: 1}, resume.Loss{Coupon: "summer", Missing: true, Lost: 1})
	if outcome.LostAfter.Before(created) {
		t.Errorf("the loss is dated %v, but the backup has a coupon of %v", outcome.LostAfter, created)
	}
	s.For("bob").Claim("spring").Refused(http.StatusConflict, "sold_out")
	s.For("bob").Claim("summer").Refused(http.StatusNotFound, "not_found")
}

func TestAHoldWhosePaymentMayBeLostNeverGoesBackOnSale(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("tickets", `"hold_seconds": 600`, 3)
	paid, abandoned, cancelled := s.claim("ann", "tickets"), s.claim("bob", "tickets"), s.claim("cy", "tickets")
	dump := s.dump()
	move := func(c ledger.Claim, verb string) ledger.Claim {
		return rig.As[ledger.Claim](s.Service().Post(fmt.Sprintf("/v1/claims/%d/%s", c.ID, verb), "").Want(http.StatusOK))
	}
	code := move(paid, "pay").Code
	move(cancelled, "cancel")
	heir := move(s.claim("dee", "tickets"), "pay")
	s.restore(dump)

	wantLosses(t, s.resume(""), resume.Loss{Coupon: "tickets", Recovered: 1, Unpaid: 3})
	if a, b := move(paid, "pay").Code, move(heir, "pay").Code; a != code || b != heir.Code {
		t.Errorf("the payments show %s and %s, and had shown %s and %s", a, b, code, heir.Code)
	}
	move(abandoned, "cancel")
	s.For("eve").Claim("tickets").Refused(http.StatusConflict, "sold_out")
	if stock := s.View("tickets").Stock; stock.SetAside != 1 {
		t.Errorf("the stock is %+v", stock)
	}
	s.WantSound("tickets")
}

func TestEveryKindOfClaimIsRecovered(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("dear", `"points_cost": 10`, 5)
	s.Sale("pair", `"per_user_limit": 2, "kind": "counted"`, 5)
	s.Sale("shared", `"kind": "shared", "code": "TENOFF"`, 5)
	s.Sale("raffle", `"allocation": "raffle", "starts_at": "2100-01-01T00:00:00Z"`, 1)
	credit := func(user string) {
		s.Service().Post("/v1/users/"+user+"/points", `{"amount": 10, "ref": "welcome"}`).Want(http.StatusOK)
	}
	credit("ann")
	s.For("ann").Post("/v1/coupons/raffle/entries", "").Want(http.StatusCreated)
	dump := s.dump()

	credit("bob")
	s.claim("ann", "dear")
	s.claim("bob", "dear")
	withKey := func() rig.Answer { return s.For("ann").With("Idempotency-Key", "first").Claim("pair") }
	first := rig.As[ledger.Claim](withKey().Want(http.StatusCreated))
	s.claim("ann", "pair")
	s.Admin().Post("/v1/admin/coupons/pair/grants", `{"user_id": "ann", "reason": "sorry"}`).Want(http.StatusCreated)
	s.claim("gone", "pair")
	s.Admin().Delete("/v1/admin/users/gone").Want(http.StatusOK)
	use := ledger.Claim{Code: "TENOFF", User: "ann"}
	redeem(s.Service(), use, "order").Want(http.StatusOK)
	s.Reach(s.DB.Pool, "raffle", "starts_at")
	testbed.Eventually(t, "the raffle is served", func() bool { return len(s.Ledger("raffle")) == 1 })
	s.restore(dump)

	wantLosses(t, s.resume(""), resume.Loss{Coupon: "dear", Recovered: 2}, resume.Loss{Coupon: "pair", Recovered: 4},
		resume.Loss{Coupon: "raffle", Recovered: 1}, resume.Loss{Coupon: "shared", Recovered: 1})
	if balance := rig.As[struct{ Balance int }](s.For("ann").Get("/v1/me/points")).Balance; balance != 0 {
		t.Errorf("Ann has %d points", balance)
	}
	if again := rig.As[ledger.Claim](withKey().Want(http.StatusOK)); again.ID != first.ID {
		t.Errorf("the key now has %+v", again)
	}
	redeem(s.Service(), use, "order").Want(http.StatusOK)
	redeem(s.Service(), use, "another").Refused(http.StatusConflict, "limit_reached")
	if entry := rig.As[struct{ Status string }](s.For("ann").Get("/v1/me/entries/raffle").Want(http.StatusOK)); entry.Status != "won" {
		t.Errorf("Ann's entry is %s", entry.Status)
	}
	for _, coupon := range []string{"dear", "pair", "shared", "raffle"} {
		s.WantSound(coupon)
	}
}
