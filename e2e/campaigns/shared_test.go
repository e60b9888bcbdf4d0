package campaigns

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/testbed"
)

const shared = `"kind": "shared", "code": "BLACKFRIDAY"`

func TestSharedCodeIsTakenAndGivenBackAtCheckoutWithoutAWorker(t *testing.T) {
	s := newShop(t)
	s.Sale("bf", shared, 2)
	use := func(verb, user, ref string) order.Voucher {
		t.Helper()
		return rig.As[order.Voucher](s.checkout(verb, " black friday", user, ref).Want(http.StatusOK))
	}
	s.checkout("check", "BLACKFRIDAY", "", "").Refused(http.StatusUnprocessableEntity, "invalid")
	s.checkout("redeem", "BLACKFRIDAY", "", "o").Refused(http.StatusUnprocessableEntity, "invalid")
	if v := use("check", "ann", ""); !v.Redeemable || v.ID != 0 || s.View("bf").Stock.Claimed != 0 {
		t.Errorf("a check gave %+v", v)
	}
	if status := s.Anybody().Get("/v1/coupons/bf"); strings.Contains(string(status.Body), "BLACK") {
		t.Error(status)
	}

	kept, first := s.win("bob", "bf"), use("redeem", "ann", "o1")
	if again := use("redeem", "ann", "o1"); first.Status != ledger.Redeemed || !reflect.DeepEqual(again, first) || again.RedeemedFor != "o1" || kept.Code != "BLACKFRIDAY" {
		t.Errorf("got %+v, then %+v, beside %+v", first, again, kept)
	}
	s.checkout("redeem", "BLACKFRIDAY", "ann", "o2").Refused(http.StatusConflict, "limit_reached")
	s.checkout("redeem", "BLACKFRIDAY", "eve", "o3").Refused(http.StatusConflict, "sold_out")
	if ann, eve := use("check", "ann", ""), use("check", "eve", ""); ann.Redeemable || ann.Reason != "limit_reached" || eve.Reason != "sold_out" {
		t.Errorf("checks gave %+v and %+v", ann, eve)
	}
	if v := use("redeem", "bob", "o4"); v.ID != kept.ID || use("rollback", "bob", "o4").Status != ledger.Confirmed {
		t.Errorf("the use that was kept is %+v", v)
	}
	for range 2 {
		if v := use("rollback", "ann", "o1"); v.ID != first.ID || v.Status != ledger.Cancelled {
			t.Errorf("a rollback gave %+v", v)
		}
	}
	use("redeem", "eve", "o3")
	s.wantAudit("bf")
}

func TestRushOfCheckoutsTakesExactlyTheUses(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("bf", shared+`, "shards": 3, "per_user_limit": 2`, 30)
	answers := rig.Crowd(300, 60, func(i int) (a rig.Answer) { // each order twice
		testbed.Eventually(t, "a checkout is answered", func() bool {
			a = s.checkout("redeem", "BLACKFRIDAY", fmt.Sprint("u", i/2), fmt.Sprint("o", i/2))
			return a.Status != http.StatusServiceUnavailable
		})
		return a
	})
	s.wantOutcomes(answers, map[string]int{"OK": 60, "sold_out": 240})
	if claims := s.Ledger("bf"); len(claims) != 30 {
		t.Errorf("the ledger has %d claims", len(claims))
	}
	s.wantAudit("bf")
}

func TestSharedCodeIsUniqueUntilItsCouponIsDoneWith(t *testing.T) {
	s := newShop(t)
	s.Sale("own", "", 1)
	s.Sale("bf", shared+`, "description": "kept", "ends_at": "2999-01-01T00:00:00Z"`, 1)
	create := func(fields string) rig.Answer {
		return s.Admin().Post("/v1/admin/coupons", `{"id": "next", `+fields+`}`)
	}
	create(`"name": "n", "kind": "shared", "code": "own-0", "case_sensitive": true`).Refused(http.StatusConflict, "already_exists")
	create(`"name": "n", "kind": "shared", "code": "X", "hold_seconds": 5`).Refused(http.StatusUnprocessableEntity, "invalid")
	create(`"copy_of": "none"`).Refused(http.StatusUnprocessableEntity, "invalid")
	wantText(t, s.Admin().Post(coupons+"own/batches", "blackfriday\n"), "the shared code of coupon bf")
	wantText(t, s.Admin().Post("/v1/admin/codes/lookup", `{"code": "BLACKFRIDAY"}`), `"coupon_id":"bf"`)
	s.Admin().Patch(coupons+"bf", `{"code": "OTHER"}`).Refused(http.StatusConflict, "wrong_state")

	s.win("ann", "bf")
	s.Admin().Delete(coupons + "bf").Want(http.StatusOK)
	create(`"copy_of": "bf"`).Refused(http.StatusConflict, "already_exists")
	s.checkout("redeem", "BLACKFRIDAY", "ann", "o1").Want(http.StatusOK)
	create(`"copy_of": "bf", "per_user_limit": 3`).Want(http.StatusCreated)
	if v := s.View("next"); v.Code != "BLACKFRIDAY" || v.Description != "kept" || v.PerUserLimit != 3 || v.EndsAt != nil || v.Stock.Total != 0 {
		t.Errorf("the copy is %+v", v)
	}
}

func TestClaimTakesOneUnit(t *testing.T) {
	s := newShop(t)
	s.Sale("spring", "", 9)
	for i, c := range []struct {
		query, body string
		want        int
	}{
		{"?quantity=2", "", 422}, {"", `{"quantity": 2}`, 422}, {"", `{"quantity": "0"}`, 422}, {"", "quantity=2", 422},
		{"?quantity=1", `{"quantity": 1}`, 201}, {"?x=1", `{"note": "x"}`, 201}, {"", "no JSON", 201},
	} {
		s.For(fmt.Sprint("u", i)).Post("/v1/coupons/spring/claims"+c.query, c.body).Want(c.want)
	}
}
