package orders

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/order"
)

// cart is one order of a user's, with a code in it.
type cart struct {
	by              rig.Caller
	code, user, ref string
}

func (s *shop) cart(code, user, ref string) cart { return cart{s.Service(), code, user, ref} }

// send posts check, reserve, redeem or rollback, with further fields of the body.
func (c cart) send(verb string, more ...string) rig.Answer {
	fields := append([]string{fmt.Sprintf(`"code": %q, "user_id": %q, "order_ref": %q`, c.code, c.user, c.ref)}, more...)
	return c.by.Post("/v1/codes/"+verb, "{"+strings.Join(fields, ", ")+"}")
}

func (c cart) must(verb string, more ...string) order.Voucher {
	return rig.As[order.Voucher](c.send(verb, more...).Want(http.StatusOK))
}

func (s *shop) shared(id, code, fields string, uses int) {
	s.t.Helper()
	s.Admin().Post("/v1/admin/coupons", fmt.Sprintf(`{"id": %q, "name": "Shared", "kind": "shared", "code": %q%s}`, id, code, fields)).Want(http.StatusCreated)
	s.Admin().Post("/v1/admin/coupons/"+id+"/batches?online=true", fmt.Sprintf(`{"quantity": %d}`, uses)).Want(http.StatusCreated)
}

// lapse stands in for the wait until all reservations run out.
func (s *shop) lapse() {
	s.t.Helper()
	s.exec(`UPDATE claims SET reserved_until = now() WHERE reserved_until IS NOT NULL`)
}

func (s *shop) mend(id int64, verb, fields string) rig.Answer {
	return s.Admin().Post(fmt.Sprint("/v1/admin/claims/", id, "/", verb), `{"reason": "asked"`+fields+`}`)
}

func (s *shop) caseOf(id int64) support.Case {
	return rig.As[support.Case](s.Admin().Get(fmt.Sprint("/v1/admin/claims/", id)).Want(http.StatusOK))
}

func (s *shop) wantEvents(id int64, want string) {
	s.t.Helper()
	var events []string
	for _, e := range s.caseOf(id).History {
		events = append(events, strings.TrimSpace(e.Event+" "+e.OrderRef))
	}
	equal(s.t, "the history", strings.Join(events, ", "), want)
}

func (s *shop) wantSound(coupon string) {
	s.t.Helper()
	if report := rig.As[audit.Report](s.Admin().Get("/v1/admin/coupons/" + coupon + "/audit").Want(http.StatusOK)); !report.OK {
		s.t.Fatalf("the audit finds %+v", report.Findings)
	}
}

func TestAReservedCodeWorksForOneOrderAlone(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("spring", "", 1)
	c := s.claim("spring", "ann")
	mine, other := s.cart(c.Code, "ann", "mine"), s.cart(c.Code, "", "other")

	for _, seconds := range []string{"0", "604801"} {
		mine.send("reserve", `"seconds": `+seconds).Refused(http.StatusUnprocessableEntity, "invalid")
	}
	first := mine.must("reserve")
	equal(t, "the default length", first.ReservedUntil.Sub(s.caseOf(c.ID).History[1].At), 15*time.Minute)
	equal(t, "the end after a shorter repeat", mine.must("reserve", `"seconds": 1`).ReservedUntil, first.ReservedUntil)
	equal(t, "extended", mine.must("reserve", `"seconds": 604800`).ReservedUntil.After(first.ReservedUntil), true)

	s.wipeRedis()
	for _, verb := range []string{"reserve", "redeem", "rollback"} {
		other.send(verb).Refused(http.StatusConflict, "reserved")
	}
	s.tell(c.ID, "cancel", "").Refused(http.StatusConflict, "reserved")
	s.mend(c.ID, "replace", "").Refused(http.StatusConflict, "reserved")
	equal(t, "the other's refusal", other.must("check").Refusal, "reserved")
	equal(t, "redeemable by its order", mine.must("check").Redeemable, true)

	mine.must("rollback")
	other.must("reserve")
	s.lapse()
	equal(t, "the reservation after its time", s.get(c.ID).ReservedFor, "")
	mine.must("reserve")
	other.send("redeem").Refused(http.StatusConflict, "reserved")
	s.mend(c.ID, "release", `, "order_ref": "other"`).Refused(http.StatusConflict, "reserved")
	s.mend(c.ID, "release", "").Want(http.StatusOK)
	equal(t, "a late redemption of a free code", other.must("redeem").Status, ledger.Redeemed)
	equal(t, "reserving what the order has redeemed", other.must("reserve").Status, ledger.Redeemed)
	s.wantEvents(c.ID, "claimed, reserved mine, reserved mine, released mine, reserved other, lapsed other, reserved mine, released mine, redeemed other")
}

func TestCartsThatRaceForACodeGetOneReservation(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("spring", "", 1)
	s.shared("last", "LAST", "", 1)
	s.shared("once", "ONCE", "", 500)
	personal := s.claim("spring", "ann").Code
	for name, cartOf := range map[string]func(ref string) cart{
		"a personal code":                func(ref string) cart { return s.cart(personal, "", ref) },
		"the last use of a shared code":  func(ref string) cart { return s.cart("LAST", "user of "+ref, ref) },
		"one user's use of a shared one": func(ref string) cart { return s.cart("ONCE", "ann", ref) },
	} {
		won := 0
		for _, a := range together(200, func(i int) rig.Answer { return cartOf(fmt.Sprint("cart-", i)).send("reserve") }) {
			if a.Status == http.StatusOK {
				won++
			} else if reason := a.Reason(); reason != "reserved" && reason != "sold_out" {
				t.Fatalf("%s: %v", name, a)
			}
		}
		equal(t, "reservations of "+name, won, 1)
	}
	equal(t, "reservations in the ledger", s.count(`SELECT count(*) FROM claims WHERE reserved_for IS NOT NULL`), 3)
}

func TestASharedCodesUseComesBackWithoutWorkerOrRedis(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.shared("friday", "FRIDAY", `, "points_cost": 5, "shards": 2`, 1)
	for _, user := range []string{"ann", "bob"} {
		s.adjust(user, 5, "welcome")
	}
	ann, bob := s.cart("FRIDAY", "ann", "a"), s.cart("FRIDAY", "bob", "b")
	abandoned := ann.must("reserve")
	equal(t, "the order's own check", ann.must("check").Redeemable, true)
	equal(t, "the use after a repeat", ann.must("reserve").ID, abandoned.ID)
	s.cart("FRIDAY", "ann", "second").send("reserve").Refused(http.StatusConflict, "reserved")
	bob.send("reserve").Refused(http.StatusConflict, "sold_out")

	s.lapse()
	taken := bob.must("reserve")
	equal(t, "why the abandoned use ended", s.get(abandoned.ID).Reason, ledger.ReasonLapsed)
	s.wantBalance("ann", 5)
	ann.send("redeem").Refused(http.StatusConflict, "sold_out")

	s.wipeRedis()
	s.lapse()
	s.awaitStatus(taken.ID, ledger.Expired) // nobody asks for the use, and it still comes back
	kept := s.claim("friday", "ann")
	equal(t, "the use that is reserved", ann.must("reserve").ID, kept.ID)
	s.lapse()
	equal(t, "a use that was claimed ahead stays its user's", ann.must("redeem").ID, kept.ID)
	equal(t, "the edited order's check", ann.must("check").Redeemable, true)
	s.wantSound("friday")
}

func TestAReservationOutlastsValidUntilArchivingAndErasure(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("spring", "", 1)
	s.shared("friday", "FRIDAY", "", 5)
	carts := map[string]cart{"spring": s.cart(s.claim("spring", "ann").Code, "ann", "a"), "friday": s.cart("FRIDAY", "ann", "a")}
	for id, c := range carts {
		c.must("reserve")
		s.Admin().Delete("/v1/admin/coupons/" + id).Want(http.StatusOK)
		s.Admin().Patch("/v1/admin/coupons/"+id, `{"valid_until": "2020-01-01T00:00:00Z"}`).Want(http.StatusOK)
	}
	s.Admin().Delete("/v1/admin/users/ann").Want(http.StatusOK)
	s.Admin().Post("/v1/admin/coupons", `{"id": "next", "name": "Next", "kind": "shared", "code": "FRIDAY"}`).Refused(http.StatusConflict, "already_exists")
	for _, c := range carts {
		c.send("reserve", `"seconds": 3600`).Refused(http.StatusConflict, "expired")
		equal(t, "the status", c.must("redeem").Status, ledger.Redeemed)
	}
}

func TestALateRollbackLeavesANewReservationAlone(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("spring", "", 1)
	s.shared("friday", "FRIDAY", "", 5)
	for _, code := range []string{s.claim("spring", "ann").Code, "FRIDAY"} {
		c := s.cart(code, "ann", "a")
		keyed := cart{s.Service().With("Idempotency-Key", "first"), code, "ann", "a"}
		c.must("reserve")
		equal(t, "reserved after a rollback", keyed.must("rollback").ReservedFor, "")
		c.must("reserve")
		keyed.send("rollback").Refused(http.StatusConflict, "ref_reused")
		equal(t, "the reservation", c.must("check").ReservedFor, "a")
	}
}

func TestValidityCanBeMended(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("spring", "", 2)
	ann, bob := s.claim("spring", "ann"), s.claim("spring", "bob")
	const later = `, "valid_until": "2099-01-01T00:00:00Z"`
	s.mend(ann.ID, "extend", later).Refused(http.StatusConflict, "wrong_state") // it does not expire
	s.Admin().Delete("/v1/admin/coupons/spring").Want(http.StatusOK)
	s.Admin().Patch("/v1/admin/coupons/spring", `{"name": "Other"}`).Refused(http.StatusConflict, "wrong_state")
	s.Admin().Patch("/v1/admin/coupons/spring", `{"valid_until": "2020-01-01T00:00:00Z"}`).Want(http.StatusOK)
	s.exec(`UPDATE codes SET valid_until = '2099-01-01T00:00:00Z'`)

	for _, bad := range []string{"2021-01-01T00:00:00Z", "2099-01-01T00:00:01Z"} {
		s.mend(ann.ID, "extend", `, "valid_until": "`+bad+`"`).Refused(http.StatusUnprocessableEntity, "invalid")
	}
	for range 2 {
		equal(t, "redeemable", rig.As[support.Case](s.mend(ann.ID, "extend", later).Want(http.StatusOK)).Redeemable, true)
	}
	s.checkout("redeem", bob.Code, "b").Refused(http.StatusConflict, "expired")
	s.checkout("redeem", ann.Code, "a").Want(http.StatusOK)
	s.wantEvents(ann.ID, "claimed, extended, redeemed a")

	s.Admin().Patch("/v1/admin/coupons/spring", `{"valid_until": "2098-01-01T00:00:00Z"}`).Want(http.StatusOK)
	s.checkout("redeem", bob.Code, "b").Want(http.StatusOK)
}

func TestTheRefusalSaysHowToFreeASharedCode(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.shared("old", "FRIDAY", "", 5)
	unused := s.claim("old", "ann")
	s.Admin().Delete("/v1/admin/coupons/old").Want(http.StatusOK)
	refusal := s.Admin().Post("/v1/admin/coupons", `{"id": "new", "name": "New", "kind": "shared", "code": "FRIDAY"}`).Want(http.StatusConflict)
	if text := string(refusal.Body); !strings.Contains(text, fmt.Sprint(unused.ID)) || !strings.Contains(text, "valid_until") {
		t.Fatalf("the refusal is %s", text)
	}
	s.Admin().Patch("/v1/admin/coupons/old", `{"valid_until": "2020-01-01T00:00:00Z"}`).Want(http.StatusOK)
	s.shared("new", "FRIDAY", "", 5)
	s.Admin().Patch("/v1/admin/coupons/old", `{"valid_until": null}`).Refused(http.StatusConflict, "wrong_state")
	s.mend(unused.ID, "extend", `, "valid_until": "2099-01-01T00:00:00Z"`).Refused(http.StatusConflict, "wrong_state")
}

func TestTheAuditFindsWrongReservations(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.shared("friday", "FRIDAY", "", 5)
	s.cart("FRIDAY", "ann", "a").must("reserve")
	s.cart("FRIDAY", "bob", "b").must("reserve")
	s.wantSound("friday")
	s.exec(`UPDATE claims SET reserved_for = 'a', reserved_until = NULL WHERE user_id = 'bob'`)
	findings := rig.As[audit.Report](s.Admin().Get("/v1/admin/coupons/friday/audit")).Findings
	equal(t, "findings", len(findings), 3)
	equal(t, "their kind", findings[0].Kind, audit.WrongReservation)
}

func TestSupportMendsAClaimFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("spring", `"valid_for_seconds": 600`, 1)
	c := s.claim("spring", "ann")
	s.cart(c.Code, "ann", "order-7").must("reserve")
	for _, step := range [][2]string{
		{"claim find order-7", "reserved for order-7"},
		{fmt.Sprintf("claim release %d --reason stuck", c.ID), "released"},
		{fmt.Sprintf("claim extend %d --valid-until 2099-01-01T00:00:00Z --reason ill", c.ID), "valid until 2099-01-01T00:00:00Z"},
	} {
		command := exec.CommandContext(t.Context(), rig.Program(t, "doorbuster"), strings.Fields(step[0])...)
		command.Env = []string{"DOORBUSTER_URL=" + s.URL, "DOORBUSTER_ADMIN_KEY=" + rig.AdminKey}
		if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), step[1]) {
			t.Fatalf("%s gave %v: %s", step[0], err, output)
		}
	}
}
