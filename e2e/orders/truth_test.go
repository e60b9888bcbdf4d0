package orders

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

const friday = `"kind": "shared", "code": "FRIDAY"`

// keyed posts redeem or rollback for a user. The key may be empty.
func (s *shop) keyed(key, verb, code, user, ref string) rig.Answer {
	return s.Service().With("Idempotency-Key", key).Post("/v1/codes/"+verb, fmt.Sprintf(`{"code": %q, "user_id": %q, "order_ref": %q}`, code, user, ref))
}

func TestALateRepeatAtCheckoutIsRefusedOnceItWasUndone(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("own", "", 1)
	s.Sale("all", friday, 5)
	s.Sale("ahead", `"kind": "shared", "code": "MONDAY"`, 5)
	own := s.claim("own", "ann")
	s.claim("ahead", "ann")
	for _, code := range []string{own.Code, "FRIDAY", "MONDAY"} {
		send := func(verb, key string) rig.Answer { return s.keyed(key, verb, code, "ann", "A-1") }
		for range 2 {
			equal(t, "redeemed", done(send("redeem", "first")).Status, ledger.Redeemed)
		}
		for range 2 {
			equal(t, "after a rollback, the order", done(send("rollback", "first")).RedeemedFor, "")
		}
		send("redeem", "first").Refused(http.StatusConflict, "ref_reused")
		equal(t, "after a new one", done(send("redeem", "second")).Status, ledger.Redeemed)
		send("rollback", "first").Refused(http.StatusConflict, "ref_reused")
		equal(t, "after a late rollback", done(send("redeem", "first")).Status, ledger.Redeemed)
	}
	done(remedy(s.Staff("support"), own.ID, "rollback"))
	s.wantHistory(own.ID, "claimed, redeemed service A-1, rolled_back service A-1, redeemed service A-1, rolled_back the support A-1")
	equal(t, "claims of the order", len(find(s.Admin(), "A-1").Claims), 4)
}

func TestOneKeyRedeemsCodesThatLookAlike(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("cards", `"case_sensitive": true, "per_user_limit": 3`, 0)
	s.Admin().Post("/v1/admin/coupons/cards/batches?online=true&accept=look_alike", "code\nabcd12\nABCD12\nAB-CD12\n").Want(http.StatusCreated)
	codes := []string{s.claim("cards", "ann").Code, s.claim("cards", "ann").Code, s.claim("cards", "ann").Code}
	for _, code := range codes {
		equal(t, code, done(s.keyed("k", "redeem", code, "ann", "A-1")).Status, ledger.Redeemed)
	}
	for _, code := range codes {
		equal(t, code, done(s.keyed("k", "rollback", code, "ann", "A-1")).Status, ledger.Confirmed)
	}
}

func TestASharedCodesUseIsFoundByItsOrder(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("old", friday+`, "points_cost": 10`, 5)
	uses := map[string]ledger.Claim{}
	for _, user := range []string{"guest", "erased", "late", "ahead"} {
		s.adjust(user, 10, "welcome-"+user).Want(http.StatusOK)
		if user == "ahead" {
			s.claim("old", user)
		}
		uses[user] = done(s.keyed("", "redeem", "FRIDAY", user, "order-"+user[:1]))
	}
	repeatAndUndo := func(user, as string) {
		t.Helper()
		equal(t, "what a repeat finds", done(s.keyed("", "redeem", "friday", as, "order-"+user[:1])).ID, uses[user].ID)
		for range 2 {
			undone := done(s.keyed("", "rollback", "friday", as, "order-"+user[:1]))
			equal(t, "what a rollback finds", fmt.Sprint(undone.ID, undone.Status), fmt.Sprint(uses[user].ID, ledger.Cancelled))
		}
	}
	repeatAndUndo("guest", "member")
	s.Admin().Delete("/v1/admin/users/erased").Want(http.StatusOK)
	repeatAndUndo("erased", "erased")
	s.awaitStock("old", 3, 2)
	s.WantSound("old")

	s.Admin().Delete("/v1/admin/coupons/old").Want(http.StatusOK)
	s.Sale("new", `"kind": "shared", "code": "Friday"`, 5)
	repeatAndUndo("late", "late")
	repeatAndUndo("ahead", "ahead")
	s.awaitStock("new", 5, 0)
	for _, user := range []string{"guest", "late", "ahead"} {
		s.wantBalance(user, 10)
	}
}

func TestSupportsRollbackRefundsAUseWhoseCodeHasMovedOn(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("old", friday+`, "points_cost": 10`, 1)
	s.adjust("ann", 10, "welcome").Want(http.StatusOK)
	use := s.claim("old", "ann")
	done(s.keyed("", "redeem", "FRIDAY", "ann", "A"))
	s.Admin().Delete("/v1/admin/coupons/old").Want(http.StatusOK)
	s.Sale("new", friday, 1)
	undone := done(s.Admin().Post(fmt.Sprint("/v1/admin/claims/", use.ID, "/rollback"), `{"reason": "returned"}`))
	equal(t, "its status", undone.Status, ledger.Cancelled)
	s.wantBalance("ann", 10)
}

func TestCheckoutUsesTheOldestClaimThatWasMadeAhead(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("friday", friday+`, "per_user_limit": 2`, 2)
	first, second := s.claim("friday", "ann"), s.claim("friday", "ann")
	equal(t, "the code of a use that was given back", done(s.tell(first.ID, "cancel", "")).Code, "")
	s.claim("friday", "ann")
	equal(t, "the use", done(s.keyed("", "redeem", "FRIDAY", "ann", "A")).ID, second.ID)
}

func TestAnOrderThatRacesUnderSeveralUsersTakesOneUse(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("all", friday+`, "shards": 4`, 200)
	for round := range 5 {
		user := func(i int) string { return fmt.Sprint("user-", round, "-", i) }
		for i := range round {
			s.claim("all", user(i))
		}
		answers := together(8, func(i int) rig.Answer { return s.keyed("", "redeem", "FRIDAY", user(i), fmt.Sprint("A-", round)) })
		for _, a := range answers {
			equal(t, "the order's use", done(a).ID, done(answers[0]).ID)
		}
	}
	s.WantSound("all")
}

func TestCancellingAReplacedClaimNamesTheOneThatStands(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tea", "", 3)
	old := s.claim("tea", "ann")
	next := s.replace(s.replace(old.ID).ID)
	for _, a := range []rig.Answer{s.tell(old.ID, "cancel", "{}"), remedy(s.Admin(), old.ID, "cancel")} {
		wantMention(t, a.Refused(http.StatusConflict, "wrong_state"), fmt.Sprint(next.ID))
	}
	done(s.tell(next.ID, "cancel", "{}"))
	done(s.tell(old.ID, "cancel", "{}"))
}

func (s *shop) replace(id int64) ledger.Claim {
	s.t.Helper()
	return rig.As[ledger.Claim](remedy(s.Admin(), id, "replace").Want(http.StatusCreated))
}

func wantMention(t *testing.T, a rig.Answer, text string) {
	t.Helper()
	if !bytes.Contains(a.Body, []byte(text)) {
		t.Errorf("want %s in %v", text, a)
	}
}

func TestSupportRollsBackOnlyTheOrderThatItSaw(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tea", "", 1)
	c := s.claim("tea", "ann")
	undo := func(key, ref string) rig.Answer {
		return s.Admin().With("Idempotency-Key", key).Post(fmt.Sprint("/v1/admin/claims/", c.ID, "/rollback"), `{"reason": "r", "order_ref": "`+ref+`"}`)
	}
	done(s.checkout("redeem", c.Code, "new"))
	undo("", "old").Refused(http.StatusConflict, "already_redeemed")
	equal(t, "rolled back", done(undo("k", "new")).Status, ledger.Confirmed)
	done(s.checkout("redeem", c.Code, "new"))
	undo("k", "new").Refused(http.StatusConflict, "ref_reused")
	equal(t, "the claim", s.get(c.ID).Status, ledger.Redeemed)
}

func TestAGrantThatTheGroupRefusesLeavesNothing(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tea", `"group": "drinks"`, 2)
	s.Sale("coffee", `"group": "drinks"`, 2)
	s.claim("tea", "ann")
	grant(s.Admin(), "coffee", "ann").Refused(http.StatusConflict, "limit_reached")
	equal(t, "ann's claims", len(find(s.Admin(), "ann").Claims), 1)
	grant(s.Admin(), "tea", "ann").Want(http.StatusCreated)
}

func TestAnUnpaidOrderIsReplacedByAnUnpaidOne(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("tv", `"hold_seconds": 600`, 2)
	old := s.claim("tv", "ann")
	s.Admin().Patch("/v1/admin/coupons/tv", `{"hold_seconds": 0}`).Want(http.StatusOK)
	next := s.replace(old.ID)
	if next.Status != ledger.Held || next.Code != "" || !next.ExpiresAt.Equal(old.ExpiresAt) {
		t.Fatalf("%+v was replaced by %+v", old, next)
	}
	equal(t, "once paid", done(s.tell(next.ID, "pay", "{}")).Status, ledger.Confirmed)
	s.WantSound("tv")
}

func TestAReplacementKeepsItsPlaceUnderTheCap(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	for id, fields := range map[string]string{"held": `"hold_seconds": 600`, "counted": `"kind": "counted"`, "shown": `"kind": "codes"`, "shared": friday} {
		s.Sale(id, fields+`, "per_ip_limit": 1`, 5)
		claim := func(user string) rig.Answer { return s.For(user).With("X-User-IP", "192.0.2.1").Claim(id) }
		next := s.replace(s.replace(rig.As[ledger.Claim](claim("ann").Want(http.StatusCreated)).ID).ID)
		claim("bob").Refused(http.StatusConflict, "cap_reached")
		s.WantSound(id)
		if id != "shown" {
			done(s.tell(next.ID, "cancel", "{}"))
			testbed.Eventually(t, "the place is free again", func() bool { return claim("bob").Status == http.StatusCreated })
		}
	}
}

func TestAClaimThatCouldBeChargedTwiceNeedsAKey(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("mug", `"points_cost": 10, "per_user_limit": 2`, 5)
	s.adjust("ann", 30, "welcome").Want(http.StatusOK)
	wantMention(t, s.For("ann").Claim("mug").Refused(http.StatusUnprocessableEntity, "invalid"), "Idempotency-Key")
	s.claim("mug", "ann")
	s.wantBalance("ann", 20)
	s.Admin().Patch("/v1/admin/coupons/mug", `{"points_cost": 0}`).Want(http.StatusOK)
	s.For("ann").Claim("mug").Want(http.StatusCreated)
}

func TestAGrantThatLosesARaceLeavesNoNotice(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tv", `"hold_seconds": 600`, 1)
	drinks := []string{"tea", "coffee", "juice", "milk"}
	for _, id := range drinks {
		s.Sale(id, `"group": "drinks"`, 1)
	}
	answers := together(len(drinks), func(i int) rig.Answer { return grant(s.Admin(), drinks[i], "ann") })
	equal(t, "refusals", rig.Outcomes(answers)["limit_reached"], len(drinks)-1)
	s.runOut(s.claim("tv", "ann").ID)
	s.Work()
	var inbox []byte
	testbed.Eventually(t, "the later notice has come", func() bool {
		inbox = s.For("ann").Get("/v1/me/inbox").Want(http.StatusOK).Body
		return bytes.Contains(inbox, []byte("claim.expired"))
	})
	equal(t, string(inbox), bytes.Contains(inbox, []byte("claim.rejected")), false)
}
