package orders

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

// askAs sends an order until it is decided, as a front end does.
func askAs(t *testing.T, caller rig.Caller, coupon, key string, quantity int) (answer rig.Answer) {
	t.Helper()
	testbed.Eventually(t, "the order is decided", func() bool {
		answer = caller.With("Idempotency-Key", key).Post("/v1/coupons/"+coupon+"/claims", fmt.Sprintf(`{"quantity": %d}`, quantity))
		return answer.Status != http.StatusServiceUnavailable && answer.Status != http.StatusAccepted
	})
	return answer
}

func (s *shop) ask(coupon, user, key string, quantity int) rig.Answer {
	s.t.Helper()
	return askAs(s.t, s.For(user), coupon, key, quantity)
}

// order returns the claims of an order that must succeed.
func (s *shop) order(coupon, user, key string, quantity int) []ledger.Claim {
	s.t.Helper()
	answer := s.ask(coupon, user, key, quantity)
	if answer.Status != http.StatusOK {
		answer.Want(http.StatusCreated)
	}
	claims := unitsOf(rig.As[ledger.Claim](answer))
	equal(s.t, "the order's claims", len(claims), quantity)
	return claims
}

func unitsOf(c ledger.Claim) []ledger.Claim { return append([]ledger.Claim{c}, c.Others...) }

func (s *shop) wantAll(claims []ledger.Claim, status ledger.Status) {
	s.t.Helper()
	for _, c := range claims {
		equal(s.t, "the status", s.get(c.ID).Status, status)
	}
}

func remaining(a rig.Answer) int {
	return rig.As[struct{ Remaining int }](a.Refused(http.StatusConflict, "too_few_left")).Remaining
}

func TestEveryBuyerGetsAllTheirUnitsOrNone(t *testing.T) {
	t.Parallel()
	for _, shards := range []int{1, 8, 64} {
		t.Run(fmt.Sprint(shards, " shards"), func(t *testing.T) {
			t.Parallel()
			s := open(t)
			apis := []*rig.API{s.API, s.Serve()}
			s.Sale("gig", fmt.Sprintf(`"per_user_limit": 4, "shards": %d`, shards), 203)
			codes, unanswered := make(map[string]bool), 0
			answers := together(80, func(i int) rig.Answer {
				return apis[i%2].For(fmt.Sprint("fan", i)).With("Idempotency-Key", "k").Post("/v1/coupons/gig/claims", `{"quantity": 4}`)
			})
			for i, answer := range answers {
				if answer.Status == http.StatusServiceUnavailable || answer.Status == http.StatusAccepted {
					answer, unanswered = s.ask("gig", fmt.Sprint("fan", i), "k", 4), unanswered+1
				}
				if answer.Status == http.StatusConflict {
					equal(t, "what a loser hears is left", remaining(answer), 3)
					continue
				}
				claims := unitsOf(rig.As[ledger.Claim](answer))
				equal(t, "a winner's claims", len(claims), 4)
				for _, c := range claims {
					equal(t, "the order", c.OrderID, claims[0].ID)
					codes[c.Code] = true
				}
			}
			t.Log(unanswered, "buyers had to ask again")
			equal(t, "the codes", len(codes), 200)
			s.order("gig", "late", "k", 3)
			s.ask("gig", "last", "k", 2).Refused(http.StatusConflict, "sold_out")
			s.WantSound("gig")
		})
	}
}

func TestLargestOrdersTakeScatteredUnits(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("gig", `"per_user_limit": 100`, 600)
	s.exec(`INSERT INTO set_aside (coupon_id, first_unit, size) SELECT 'gig', unit, 1 FROM codes WHERE unit % 2 = 0`)
	s.wipeRedis()
	for _, answer := range together(3, func(i int) rig.Answer { return s.ask("gig", fmt.Sprint("club", i), "k", 100) }) {
		equal(t, "the others", len(rig.As[ledger.Claim](answer).Others), 99)
	}
	s.awaitStock("gig", 0, 300)
	s.WantSound("gig")
}

func TestRepeatOfAnOrderGetsTheSameOrder(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("gig", `"per_user_limit": 6, "shards": 2`, 20)
	first, lone := s.order("gig", "ann", "a", 3), s.order("gig", "ann", "b", 1)
	equal(t, "a lone claim's order", lone[0].OrderID, 0)
	for _, change := range []func(){
		func() {}, s.wipeRedis,
		func() { s.Admin().Patch("/v1/admin/coupons/gig", `{"per_user_limit": 1}`).Want(http.StatusOK) },
		func() { s.Admin().Delete("/v1/admin/coupons/gig").Want(http.StatusOK) },
	} {
		change()
		equal(t, "the repeat", fmt.Sprint(unitsOf(done(s.ask("gig", "ann", "a", 3)))), fmt.Sprint(first))
		for key, quantity := range map[string]int{"a": 1, "b": 2} {
			s.ask("gig", "ann", key, quantity).Refused(http.StatusConflict, "ref_reused")
		}
		equal(t, "the status of one too many", s.ask("gig", "ann", "c", 3).Status, http.StatusConflict)
	}
	equal(t, "the others of the last claim", len(done(s.For("ann").Get(fmt.Sprint("/v1/me/claims/", first[2].ID))).Others), 2)
	equal(t, "the claims", len(s.Ledger("gig")), 4)
}

func TestOrderThatCannotBeMadeCostsNothing(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("gig", `"per_user_limit": 4, "points_cost": 10, "per_ip_limit": 5`, 20)
	from := func(user string) rig.Caller { return s.For(user).With("X-User-IP", "203.0.113.9") }
	s.adjust("ann", 35, "gift")
	s.adjust("bob", 100, "gift")
	from("ann").Post("/v1/coupons/gig/claims", `{"quantity": 2}`).Refused(http.StatusUnprocessableEntity, "invalid")
	for _, body := range []string{`{"quantity": 0}`, `{"quantity": 101}`, `{"quantity": 1.5}`, `{"quantity": "NaN"}`, `{quantity: 2}`, `{"quantity": [2]}`} {
		from("ann").With("Idempotency-Key", "k").Post("/v1/coupons/gig/claims", body).Refused(http.StatusUnprocessableEntity, "invalid")
	}
	askAs(t, from("bob"), "gig", "k", 5).Refused(http.StatusConflict, "limit_reached")
	askAs(t, from("ann"), "gig", "k", 4).Refused(http.StatusConflict, "insufficient_points")
	askAs(t, from("ann"), "gig", "k", 3).Want(http.StatusCreated)
	askAs(t, from("bob"), "gig", "k", 3).Refused(http.StatusConflict, "cap_reached")
	askAs(t, from("bob"), "gig", "k", 2).Want(http.StatusCreated)
	s.wantBalance("ann", 5)
	s.wantBalance("bob", 80)
	equal(t, "the claims", len(s.Ledger("gig")), 5)
	s.WantSound("gig")
}

func TestOrderIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := open(t)
	const later = `, "starts_at": "2100-01-01T00:00:00Z"`
	s.Sale("line", `"allocation": "line"`+later, 5)
	s.Sale("raffle", `"allocation": "raffle"`+later, 5)
	s.Sale("waiting", `"allocation": "waitlist"`, 5)
	s.shared("shared", "FRIDAY", `, "per_user_limit": 4`, 5)
	for _, id := range []string{"line", "raffle", "waiting", "shared"} {
		if body := string(s.ask(id, "ann", "k", 2).Refused(http.StatusUnprocessableEntity, "invalid").Body); !strings.Contains(body, id) {
			t.Errorf("the refusal does not say %q: %s", id, body)
		}
	}
	s.For("ann").Post("/v1/coupons/line/entries", `{"quantity": 2}`).Refused(http.StatusUnprocessableEntity, "invalid")
}

func TestOrderSharesOneHoldAndOnePayment(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("gig", `"per_user_limit": 3, "hold_seconds": 600, "points_cost": 10`, 12)
	s.adjust("ann", 30, "gift")
	wantTakings := func(want int) {
		t.Helper()
		equal(t, "the takings", s.count(`SELECT coalesce(sum(amount), 0) FROM claim_events`), want)
	}

	unpaid := s.order("gig", "ann", "a", 3)
	extended := done(s.tell(unpaid[1].ID, "extend", `{"seconds": 900}`))
	for _, c := range extended.Others {
		equal(t, "the end of the hold", c.ExpiresAt.Equal(extended.ExpiresAt) && c.ExpiresAt.After(unpaid[0].ExpiresAt), true)
	}
	s.runOut(unpaid[2].ID)
	s.tell(unpaid[2].ID, "pay", "").Refused(http.StatusConflict, "expired")
	s.wantAll(unpaid, ledger.Expired)
	s.wantBalance("ann", 30)

	held := s.order("gig", "ann", "a", 3)
	for _, answer := range together(6, func(i int) rig.Answer { return s.tell(held[i%3].ID, "pay", `{"amount": 9000, "currency": "EUR"}`) }) {
		for _, c := range unitsOf(done(answer)) {
			equal(t, "a paid claim has its code", c.Code != "", true)
		}
	}
	s.tell(held[1].ID, "pay", `{"amount": 1, "currency": "EUR"}`).Refused(http.StatusConflict, "ref_reused")
	wantTakings(9000)

	paid := unitsOf(s.get(held[0].ID))
	for _, use := range []struct{ verb, refusal string }{{"reserve", "reserved"}, {"redeem", "wrong_state"}} {
		equal(t, "the codes that a checkout sees", len(done(s.checkout(use.verb, paid[1].Code, "door")).Others), 0)
		s.tell(paid[0].ID, "cancel", "").Refused(http.StatusConflict, use.refusal)
		s.wantAll([]ledger.Claim{paid[0], paid[2]}, ledger.Confirmed)
	}
	s.checkout("rollback", paid[1].Code, "door").Want(http.StatusOK)
	s.tell(paid[2].ID, "cancel", "").Want(http.StatusOK)
	s.wantAll(paid, ledger.Cancelled)
	wantTakings(0)
	s.wantBalance("ann", 30)
	s.WantSound("gig")
}

func TestReplacementTakesItsPlaceInTheOrder(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("gig", `"per_user_limit": 3, "hold_seconds": 600`, 12)
	held := s.order("gig", "ann", "a", 3)
	next := rig.As[ledger.Claim](s.mend(held[0].ID, "replace", "").Want(http.StatusCreated))
	equal(t, "the replacement's order", next.OrderID, held[0].ID)
	equal(t, "the end of its hold", next.ExpiresAt.Equal(held[0].ExpiresAt), true)
	s.WantSound("gig")

	paid := unitsOf(done(s.tell(next.ID, "pay", `{"amount": 9000, "currency": "EUR"}`)))
	equal(t, "the claims that were paid", len(paid), 3)
	s.mend(paid[1].ID, "replace", "").Want(http.StatusCreated)
	standing := s.order("gig", "ann", "a", 3)
	s.wantAll(standing, ledger.Confirmed)
	s.mend(standing[2].ID, "cancel", "").Want(http.StatusOK)
	s.wantAll(standing, ledger.Cancelled)
	equal(t, "the takings", s.count(`SELECT sum(amount) FROM claim_events`), 0)
	s.WantSound("gig")
}

func TestRacesLeaveNoOrderSplit(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	apis := []*rig.API{s.API, s.Serve()}
	s.Sale("gig", `"per_user_limit": 4, "hold_seconds": 600`, 200)
	for i := range 15 {
		held := s.order("gig", fmt.Sprint("fan", i), "k", 4)
		if i%3 == 0 {
			s.exec(`UPDATE claims SET expires_at = now() + interval '5 ms' WHERE order_id = $1`, held[0].ID)
		}
		for _, answer := range together(4, func(n int) rig.Answer {
			return apis[n/2].Service().Post(fmt.Sprint("/v1/claims/", held[n].ID, []string{"/pay", "/cancel"}[n%2]), "")
		}) {
			if answer.Status != http.StatusConflict {
				answer.Want(http.StatusOK)
			}
		}
	}
	equal(t, "the orders that were paid in part", s.count(`SELECT count(*) FROM (SELECT FROM claims GROUP BY order_id HAVING count(confirmed_at) % 4 > 0) o`), 0)
	s.WantSound("gig")
	s.exec(`UPDATE claims SET status = 'rejected' WHERE id = (SELECT min(id) FROM claims WHERE NOT holds)`)
	if audit := string(s.Admin().Get("/v1/admin/coupons/gig/audit").Body); !strings.Contains(audit, "split_order") {
		t.Errorf("the audit misses a split order: %s", audit)
	}
}

func TestOrderKeepsToRoundsAndEarlyAccess(t *testing.T) {
	t.Parallel()
	s := open(t)
	now := time.Now().UTC()
	s.Sale("daily", fmt.Sprintf(`"per_user_limit": 9, "shards": 4, "starts_at": %q, "rounds": {"at": [%q], "units": 5, "per_user_limit": 3}`,
		now.Add(-time.Hour).Format(time.RFC3339), now.Add(-time.Minute).Format(time.TimeOnly)), 20)
	s.ask("daily", "ann", "a", 4).Refused(http.StatusConflict, "limit_reached")
	s.order("daily", "ann", "a", 3)
	equal(t, "what the round has left", remaining(s.ask("daily", "bob", "a", 3)), 2)
	s.WantSound("daily")

	s.Admin().Do(http.MethodPut, "/v1/admin/audiences/club", "user_id\nann\n").Want(http.StatusCreated)
	s.Sale("presale", `"per_user_limit": 4, "starts_at": "2100-01-01T00:00:00Z",
		"early_access": {"audience": {"any_of": ["club"]}, "starts_at": "2020-01-01T00:00:00Z"}`, 9)
	s.order("presale", "ann", "a", 4)
	s.ask("presale", "bob", "a", 4).Refused(http.StatusConflict, "not_started")
}

func TestPendingOrderIsPolledWholeAndExportedWithItsID(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("gig", `"per_user_limit": 3`, 5)
	s.claim("gig", "bob")
	release := s.BlockDrains()
	accepted := s.Shopper("ann").With("Idempotency-Key", "k").Post("/v1/coupons/gig/claims", `{"quantity": 3}`).Want(http.StatusAccepted)
	poll := func() ledger.Claim { return done(s.Shopper("ann").Get(accepted.Header.Get("Location"))) }
	id := rig.As[ledger.Claim](accepted).ID
	for _, c := range []ledger.Claim{rig.As[ledger.Claim](accepted), poll()} {
		equal(t, "the pending order", fmt.Sprint(c.Status, c.ID, c.OrderID, c.Quantity, len(c.Others)), fmt.Sprint(ledger.Pending, id, id, 3, 0))
	}
	release()
	s.Work()
	var polled ledger.Claim
	testbed.Eventually(t, "the order is recorded", func() bool {
		polled = poll()
		return polled.Status != ledger.Pending
	})
	var codes []string
	for _, c := range unitsOf(polled) {
		codes = append(codes, c.Code)
	}
	equal(t, "the codes", fmt.Sprint(codes), "[GIG-1 GIG-2 GIG-3]")

	rows, err := csv.NewReader(strings.NewReader(string(s.Admin().Get("/v1/admin/coupons/gig/claims?format=csv").Want(http.StatusOK).Body))).ReadAll()
	equal(t, "the export's error", err, nil)
	var orders []string
	for _, row := range rows[1:] {
		orders = append(orders, row[slices.Index(rows[0], "order_id")])
	}
	equal(t, "the export's orders", strings.Join(orders, ","), fmt.Sprintf(",%d,%[1]d,%[1]d", id))
}
