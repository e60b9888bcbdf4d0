package orders

import (
	"fmt"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/points"
)

func TestAHundredPointsBuyOneOfThreeCoupons(t *testing.T) {
	t.Parallel()
	s := open(t)
	coupons := []string{"x", "y", "z"}
	for _, id := range coupons {
		s.Sale(id, `"points_cost": 100`, 1)
	}
	s.adjust("a", 100, "welcome").Want(200)
	release := s.BlockDrains() // so that all three pass the check of the balance
	answers := together(3, func(i int) rig.Answer { return s.For("a").Claim(coupons[i]) })
	release()
	s.Work()

	var won int
	for i, id := range coupons {
		queued := rig.As[ledger.Claim](answers[i].Want(202))
		equal(t, "the code of a queued claim", queued.Code, "")
		claim := s.get(queued.ID)
		if claim.Status == ledger.Confirmed {
			won++
			continue
		}
		if claim.Status != ledger.Rejected || claim.Reason != "insufficient_points" || claim.Code != "" {
			t.Fatalf("want it rejected, without a code; got %+v", claim)
		}
		s.awaitStock(id, 1, 0)
		s.try(id, "a").Refused(409, "insufficient_points")
		s.adjust("b", 100, id).Want(200)
		equal(t, "the code that came back", s.claim(id, "b").Code, strings.ToUpper(id)+"-0")
	}
	equal(t, "claims that stand", won, 1)
	s.wantBalance("a", 0)
	s.wantBalance("b", 0)
}

func TestAClaimThatEndsIsRefundedOnce(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("gift", `"points_cost": 30`, 1)
	s.Sale("tv", `"points_cost": 50, "hold_seconds": 600`, 1)
	s.adjust("a", 100, "welcome").Want(200)
	gift, tv := s.claim("gift", "a"), s.claim("tv", "a")
	s.wantBalance("a", 20)

	for _, answer := range together(8, func(int) rig.Answer { return s.tell(gift.ID, "cancel", "") }) {
		answer.Want(200)
	}
	s.wantBalance("a", 50)
	s.runOut(tv.ID)
	s.tell(tv.ID, "cancel", "").Refused(409, "expired")
	s.wantBalance("a", 100)
}

func TestAdjustingIsOncePerRefAndNeverBelowZero(t *testing.T) {
	t.Parallel()
	s := open(t)
	for _, answer := range together(8, func(int) rig.Answer { return s.adjust("a", 50, "order-9") }) {
		equal(t, "account", rig.As[points.Account](answer.Want(200)), points.Account{User: "a", Balance: 50})
	}
	s.adjust("a", 60, "order-9").Refused(409, "ref_reused")
	s.adjust("b", 60, "order-9").Want(200)

	var debits int
	for _, answer := range together(8, func(i int) rig.Answer { return s.adjust("a", -20, fmt.Sprint("debit-", i)) }) {
		if answer.Status == 200 {
			debits++
		} else {
			answer.Refused(409, "insufficient_points")
		}
	}
	equal(t, "debits", debits, 2)
	s.wantBalance("a", 10)

	s.adjust("nobody", -1, "r").Refused(409, "insufficient_points")
	s.adjust("a", 0, "r").Refused(422, "invalid")
	s.adjust("a", 1<<62, "r").Refused(422, "invalid")
	s.adjust("a", 1, "").Refused(422, "invalid")
	s.adjust("a%00", 1, "r").Refused(422, "invalid")
	s.Shopper("a").Post("/v1/users/a/points", `{"amount": 1, "ref": "r"}`).Refused(403, "forbidden")

	newest := rig.As[points.Statement](s.Shopper("a").Get("/v1/me/points?limit=2").Want(200))
	rest := rig.As[points.Statement](s.Admin().Get("/v1/admin/users/a/points?cursor=" + *newest.Next).Want(200))
	if len(newest.Items) != 2 || len(rest.Items) != 1 || rest.Items[0].Ref != "order-9" || rest.Next != nil {
		t.Fatalf("want the debits, then the credit; got %+v, then %+v", newest, rest)
	}
}

func TestAnImportIsAllOrNothingAndSafeToRepeat(t *testing.T) {
	t.Parallel()
	s := open(t)
	send := func(query, file string) rig.Answer { return s.Admin().Post("/v1/admin/points/import"+query, file) }
	refused := func(a rig.Answer, status int, reason, detail string) {
		t.Helper()
		a.Refused(status, reason)
		if !strings.Contains(string(a.Body), detail) {
			t.Fatalf("want %q; %v", detail, a)
		}
	}
	const n = 17_000 // more than one step
	var file strings.Builder
	for i := range n {
		fmt.Fprintf(&file, "u%d,10\n", i)
	}
	s.adjust("u1", 5, "welcome").Want(200)
	refused(send("", file.String()+"late,ten\n"), 422, "invalid", "line 17001: balance must be")
	refused(send("", "u1,1\nu2,1\nu1,1"), 422, "invalid", "line 3: it repeats the user of line 1")
	refused(send("", "user_id,balance\n"), 422, "invalid", "holds no user ids")
	s.wantBalance("u1", 5)

	var total points.Imported
	for _, answer := range together(2, func(int) rig.Answer { return send("", file.String()) }) {
		one := rig.As[points.Imported](answer.Want(200))
		total = points.Imported{Users: total.Users + one.Users, Points: total.Points + one.Points, Unchanged: total.Unchanged + one.Unchanged}
	}
	equal(t, "two imports at once", [3]int64{total.Users, total.Points, total.Unchanged}, [3]int64{n, 10 * n, n})
	s.wantBalance("u1", 15)

	refused(send("", "new,7\nu1,11"), 409, "ref_reused", "line 2: this ref gave the user 10 already, not 11")
	s.wantBalance("new", 0)
	send("?ref=bonus", `{"user_id": "u1", "balance": 11}`).Want(200)
	s.wantBalance("u1", 26)
	equal(t, "lines in the action log", strings.Count(string(s.Admin().Get("/v1/admin/actions").Body), "points.import"), 2)
}
