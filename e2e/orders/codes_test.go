package orders

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/order"
)

func TestACodeCanBeRedeemedAndRolledBack(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("ten", `"metadata": {"percent": 10}`, 3)
	won := s.claim("ten", "a")
	checked := rig.As[order.Voucher](s.check(" ten-0\u00a0\t").Want(200))
	if checked.ID != won.ID || !checked.Redeemable || checked.Offer.ID != "ten" || string(checked.Offer.Metadata) != `{"percent":10}` {
		t.Fatalf("want a's claim with its coupon; got %+v", checked)
	}

	code := s.claim("ten", "b").Code
	s.checkout("redeem", code, "").Refused(422, "invalid")
	first := s.checkout("redeem", strings.ToLower(code), "o-1")
	redeemed := done(first)
	equal(t, "redeemed for", redeemed.RedeemedFor, "o-1")
	equal(t, "a repeat", string(s.checkout("redeem", code, "o-1").Body), string(first.Body))
	equal(t, "redeemable", rig.As[order.Voucher](s.check(code).Want(200)).Redeemable, false)
	s.checkout("rollback", code, "o-2").Refused(409, "already_redeemed")
	s.tell(redeemed.ID, "cancel", "").Refused(409, "wrong_state")

	for range 2 {
		equal(t, "rolled back", done(s.checkout("rollback", code, "o-1")).Status, ledger.Confirmed)
	}
	s.checkout("redeem", code, "o-2").Want(200)
	s.checkout("rollback", code, "o-1").Refused(409, "already_redeemed")
	equal(t, "history", fmt.Sprint(s.history(redeemed.ID)), "[pending>confirmed confirmed>redeemed redeemed>confirmed confirmed>redeemed]")

	cancelled := done(s.tell(s.claim("ten", "c").ID, "cancel", ""))
	s.checkout("redeem", cancelled.Code, "o-3").Refused(409, "wrong_state")
}

func TestTwentyRedemptionsHaveOneWinner(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("ten", "", 3)
	other := s.Serve()
	for _, user := range []string{"a", "b", "c"} {
		claim := s.claim("ten", user)
		var winners []string
		for i, answer := range together(20, func(i int) rig.Answer {
			return []*rig.API{s.API, other}[i%2].Service().Post("/v1/codes/redeem", fmt.Sprintf(`{"code": %q, "order_ref": "o-%d"}`, claim.Code, i))
		}) {
			if answer.Status == 200 {
				winners = append(winners, fmt.Sprint("o-", i))
			} else {
				answer.Refused(409, "already_redeemed")
			}
		}
		equal(t, "winners", strings.Join(winners, " "), s.get(claim.ID).RedeemedFor)
	}
}

func TestCodesThatAreNotYoursGetOneAnswer(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("ten", "", 2)
	s.Sale("exact", `"case_sensitive": true`, 1)
	s.claim("ten", "a")
	s.claim("exact", "a")
	s.check(" EXACT-0 ").Want(200)
	unknown := string(s.check("NO-SUCH").Refused(404, "not_found").Body)
	for _, code := range []string{`"TEN-1"`, `"TEN-0", "user_id": "b"`, `"exact-0"`, `""`, `"A\u0000"`, `"` + strings.Repeat("x", 9000) + `"`} {
		equal(t, "check", string(s.Service().Post("/v1/codes/check", `{"code": `+code+`}`).Body), unknown)
		for _, verb := range []string{"redeem", "rollback"} {
			equal(t, verb, string(s.Service().Post("/v1/codes/"+verb, `{"order_ref": "o-1", "code": `+code+`}`).Body), unknown)
		}
	}
	s.Service().Post("/v1/codes/redeem", `{"code": "TEN-0", "order_ref": "o-1", "user_id": "a"}`).Want(200)
}

func TestValidUntilEndsRedemptionButNotRepeats(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("ten", "", 2)
	used, unused := s.claim("ten", "a").Code, s.claim("ten", "b").Code
	s.checkout("redeem", used, "o-1").Want(200)
	s.Admin().Patch("/v1/admin/coupons/ten", fmt.Sprintf(`{"valid_until": %q}`, time.Now().Add(-time.Minute).Format(time.RFC3339))).Want(200)

	s.checkout("redeem", unused, "o-2").Refused(409, "expired")
	equal(t, "redeemable", rig.As[order.Voucher](s.check(unused).Want(200)).Redeemable, false)
	s.checkout("redeem", used, "o-1").Want(200)
	s.checkout("rollback", used, "o-1").Want(200)
}

func TestStaffSeeAUsersClaimsAndViewersNoCodes(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("ten", "", 1)
	claim := s.claim("ten", "a/b c")
	viewer := s.Bearer(rig.As[struct{ Key string }](s.Admin().Post("/v1/admin/keys", `{"name": "v", "role": "viewer"}`).Want(201)).Key)
	for code, caller := range map[string]rig.Caller{"TEN-0": s.Admin(), "": viewer} {
		items := rig.As[struct{ Items []ledger.Claim }](caller.Get("/v1/admin/users/a%2Fb%20c/claims").Want(200)).Items
		if len(items) != 1 || items[0].ID != claim.ID || items[0].Code != code {
			t.Fatalf("want the claim with the code %q; got %+v", code, items)
		}
	}
	viewer.Get("/v1/admin/users/a%00/claims").Refused(422, "invalid")
	viewer.Get("/v1/admin/users/a/points").Want(200)
	viewer.Post("/v1/admin/points/import", "a,1").Refused(403, "forbidden")
}
