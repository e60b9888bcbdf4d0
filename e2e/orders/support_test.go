package orders

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/http/rest"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

const why = `{"reason": "ticket 4711"}`

func grant(staff rig.Caller, coupon, user string) rig.Answer {
	return staff.Post("/v1/admin/coupons/"+coupon+"/grants", fmt.Sprintf(`{"user_id": %q, "reason": "goodwill"}`, user))
}

func remedy(staff rig.Caller, id int64, verb string) rig.Answer {
	return staff.Post(fmt.Sprint("/v1/admin/claims/", id, "/", verb), why)
}

func find(staff rig.Caller, text string) support.Found {
	return rig.As[support.Found](staff.Post("/v1/admin/find", fmt.Sprintf(`{"text": %q}`, text)).Want(http.StatusOK))
}

func (s *shop) wantHistory(id int64, want string) {
	s.t.Helper()
	var steps []string
	for _, e := range rig.As[support.Case](s.Admin().Get(fmt.Sprint("/v1/admin/claims/", id)).Want(http.StatusOK)).History {
		steps = append(steps, strings.Join(strings.Fields(e.Event+" "+e.By+" "+e.OrderRef), " "))
	}
	equal(s.t, "the history", strings.Join(steps, ", "), want)
}

func (s *shop) logged(filter string) int {
	return len(rig.As[page.Page[actionlog.Action]](s.Admin().Get("/v1/admin/actions?" + filter).Want(http.StatusOK)).Items)
}

// oneMade returns the claim that all the answers agree on, of which only one may say that it is new.
func oneMade(t *testing.T, answers []rig.Answer) ledger.Claim {
	t.Helper()
	c := rig.As[ledger.Claim](answers[0])
	for _, a := range answers {
		equal(t, a.String(), rig.As[ledger.Claim](a).ID, c.ID)
	}
	equal(t, "new claims", len(slices.DeleteFunc(answers, func(a rig.Answer) bool { return a.Status != http.StatusCreated })), 1)
	return c
}

func TestAGrantNeedsOnlyStock(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	desk := s.Staff("support")
	s.Sale("over", `"points_cost": 50, "paused": true, "ends_at": "2020-01-01T00:00:00Z", "shards": 4`, 3)

	first := oneMade(t, together(6, func(int) rig.Answer { return grant(desk.With("Idempotency-Key", "k"), "over", "ann") }))
	if first.Status != ledger.Confirmed || first.Points != 0 || first.Code != "" || s.get(first.ID).Code == "" {
		t.Errorf("support was answered %+v", first)
	}
	grant(desk.With("Idempotency-Key", "k"), "over", "bob").Refused(http.StatusConflict, "ref_reused")
	grant(desk, "over", "ann").Want(http.StatusCreated)
	grant(desk, "over", "ann").Want(http.StatusCreated)
	grant(desk, "over", "ann").Refused(http.StatusConflict, "sold_out")
	s.wantHistory(first.ID, "claimed, granted the support")
	equal(t, "lines in the log", s.logged("action=claim.grant&user_id=ann&actor=the+support"), 3)
	equal(t, "lines of another", s.logged("actor=nobody"), 0)
	s.wantBalance("ann", 0)
	s.WantSound("over")

	refusal := rig.As[rest.Problem](desk.Post("/v1/admin/coupons/over/grants", `{"user_id": "ann", "reason": " "}`).Want(http.StatusUnprocessableEntity))
	equal(t, "the refusal", refusal.Code+" "+refusal.Field, "invalid reason")
	equal(t, "a shopper's refusal has a code", rig.As[rest.Problem](s.For("bob").Claim("over")).Code, "")
}

func TestAReplacementKeepsThePriceAndThePayment(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	desk := s.Staff("support")
	s.Sale("tv", `"points_cost": 30, "hold_seconds": 600`, 2)
	s.adjust("ann", 30, "welcome").Want(http.StatusOK)
	old := done(s.tell(s.claim("tv", "ann").ID, "pay", `{"order_ref": "A-1"}`))

	next := oneMade(t, together(6, func(int) rig.Answer { return remedy(desk.With("Idempotency-Key", "k"), old.ID, "replace") }))
	if next.Status != ledger.Confirmed || next.Points != 30 || next.OrderRef != "A-1" {
		t.Errorf("the replacement is %+v", next)
	}
	s.wantBalance("ann", 0)
	s.checkout("redeem", old.Code, "B-1").Refused(http.StatusConflict, "wrong_state")
	equal(t, "what a repeat of the claim finds", s.claim("tv", "ann").ID, next.ID)
	s.wantHistory(old.ID, "claimed, paid service A-1, replaced the support")
	s.wantHistory(next.ID, "claimed, granted the support A-1")

	remedy(desk, old.ID, "replace").Refused(http.StatusConflict, "wrong_state")
	remedy(desk, next.ID, "replace").Refused(http.StatusConflict, "sold_out")
	equal(t, "with no stock to replace it, the claim", s.get(next.ID).Status, ledger.Confirmed)
	done(remedy(desk, next.ID, "cancel"))
	done(remedy(desk, next.ID, "cancel"))
	s.wantBalance("ann", 30)
	equal(t, "lines in the log", s.logged("action=claim."), 2)
	s.WantSound("tv")
}

func TestAReplacementThatRacesACheckoutLeavesOneClaim(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("tea", "", 40)
	for i := range 10 {
		user := fmt.Sprint("user-", i)
		c := s.claim("tea", user)
		together(3, func(i int) rig.Answer {
			if i == 0 {
				return s.checkout("redeem", c.Code, "order")
			}
			return remedy(s.Admin(), c.ID, "replace")
		})
		standing := slices.DeleteFunc(find(s.Admin(), user).Claims, func(c support.Case) bool { return c.Status.Over() })
		equal(t, "claims that stand", len(standing), 1)
	}
	s.WantSound("tea")
}

func TestFindTakesAUserACodeOrAnOrder(t *testing.T) {
	t.Parallel()
	s := open(t)
	desk, viewer := s.Staff("support"), s.Staff("viewer")
	s.Sale("tea", "", 2)
	s.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", "user_id\nada\n").Want(http.StatusCreated)
	c := s.claim("tea", "ada")
	done(s.checkout("redeem", c.Code, "A-1"))

	for _, text := range []string{"ada ", " tea-0", "A-1\n", fmt.Sprint(c.ID)} {
		if found := find(desk, text); len(found.Claims) != 1 || found.Claims[0].ID != c.ID || found.Claims[0].Code != "" || found.Claims[0].Redeemable {
			t.Errorf("%q finds %+v", text, found)
		}
	}
	equal(t, "audiences", fmt.Sprint(find(viewer, "ada").User.Audiences), "[gold]")
	for _, text := range []string{c.Code, "", "nobody"} {
		equal(t, "what a viewer finds", fmt.Sprint(find(viewer, text)), fmt.Sprint(support.Found{}))
	}
	done(remedy(desk, c.ID, "rollback"))
	s.wantHistory(c.ID, "claimed, redeemed service A-1, rolled_back the support A-1")

	for range 2 {
		desk.With("Idempotency-Key", "k").Post("/v1/admin/users/ada/points", `{"amount": 7, "reason": "sorry"}`).Want(http.StatusOK)
	}
	s.wantBalance("ada", 7)
	equal(t, "lines in the log", s.logged("action=points&user_id=ada"), 1)
}

func TestAKeyMakesUploadsAndWebhooksOnce(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(rig.AllowLocalWebhooks)
	api.Sale("tea", "", 0)
	for path, body := range map[string]string{
		"/v1/admin/coupons/tea/batches": `{"generate": {"count": 5}}`,
		"/v1/admin/webhooks":            `{"url": "http://` + testbed.FreeAddr(t) + `/5", "paused": true}`,
	} {
		keyed := api.Admin().With("Idempotency-Key", "k")
		oneMade(t, together(3, func(int) rig.Answer { return keyed.Post(path, body) }))
		keyed.Post(path, strings.Replace(body, "5", "4", 1)).Refused(http.StatusConflict, "ref_reused")
	}
	equal(t, "the stock", api.View("tea").Stock.Total, 5)
}

func TestWhatACrashLeftIsPutRightByTheRepeat(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("own", "", 2)
	s.Sale("all", `"kind": "shared", "code": "FRIDAY"`, 5)
	old := s.claim("own", "ann")
	remedy(s.StartAPI("DOORBUSTER_CRASH_AT=replace.allocated").Admin(), old.ID, "replace")
	done(s.checkout("redeem", old.Code, "A-1"))
	remedy(s.Admin(), old.ID, "replace").Refused(http.StatusConflict, "wrong_state")

	const order = `{"code": "FRIDAY", "order_ref": "A-2", "user_id": "ann"}`
	s.StartAPI("DOORBUSTER_CRASH_AT=checkout.claimed").Service().With("Idempotency-Key", "k").Post("/v1/codes/redeem", order)
	done(s.Service().Post("/v1/codes/rollback", order))
	s.Service().With("Idempotency-Key", "k").Post("/v1/codes/redeem", order).Refused(http.StatusConflict, "ref_reused")

	var statuses []ledger.Status
	for _, c := range find(s.Admin(), "ann").Claims {
		statuses = append(statuses, c.Status)
	}
	equal(t, "ann's claims", fmt.Sprint(statuses), "[cancelled cancelled redeemed]")
}
