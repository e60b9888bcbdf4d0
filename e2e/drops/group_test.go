package drops

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/notify"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/testbed"
)

const (
	ofShoe   = `"allocation": "raffle", "group": "shoe", ` + later
	oneEntry = `"one_entry_per_group": true`
)

func enterFor(api *rig.API, user, coupon string) rig.Answer {
	return api.For(user).Post("/v1/coupons/"+coupon+"/entries", "")
}

func TestRacingEntriesOnTwoAPIsLeaveOneInTheGroup(t *testing.T) {
	t.Parallel()
	const people, sizes = 60, 4
	site := rig.New(t)
	apis := []*rig.API{site.Serve(), site.Serve()}
	for size := range sizes {
		apis[0].Sale(fmt.Sprint("size", size), ofShoe+", "+oneEntry, 1)
	}
	got := rig.Outcomes(rig.Crowd(people*sizes, 2*sizes, func(i int) rig.Answer {
		return enterFor(apis[i%2], fmt.Sprint("u", i/sizes), fmt.Sprint("size", i%sizes))
	}))
	if want := map[string]int{"Created": people, "already_entered": people * (sizes - 1)}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnEntrantWithdrawsToChangeAndAWinnerCannotEnterAnother(t *testing.T) {
	t.Parallel()
	d := newDrop(t, ofShoe+", "+oneEntry, 1)
	d.Sale("other", ofShoe, 1) // one coupon's rule holds for its whole group
	d.Sale("third", ofShoe, 1)
	d.Sale("apart", `"allocation": "raffle", "group": "hat", `+later, 1)
	if s := rig.As[catalog.Status](d.Anybody().Get("/v1/coupons/other")); s.ChoiceOf != "shoe" {
		t.Errorf("the status is %+v", s)
	}
	if a := d.Admin().Get("/v1/admin/coupons/other"); !strings.Contains(string(a.Body), "one_entry_by_group") {
		t.Errorf("staff are not told: %s", a)
	}
	enterFor(d.API, "ann", "other").Want(http.StatusCreated)
	enterFor(d.API, "ann", "other").Want(http.StatusOK)
	enterFor(d.API, "ann", "apart").Want(http.StatusCreated)
	enterFor(d.API, "ann", "third").Refused(http.StatusConflict, "already_entered")
	enterFor(d.API, "ann", "drop").Refused(http.StatusConflict, "already_entered")
	d.For("ann").Delete("/v1/me/entries/other").Want(http.StatusOK)
	d.enter("ann")
	enterFor(d.API, "ann", "other").Refused(http.StatusConflict, "already_entered")
	d.reach("starts_at")
	d.await("ann", entry.Won)
	enterFor(d.API, "ann", "other").Refused(http.StatusConflict, "limit_reached")
	d.wantCleanAudit()
}

func TestAnErasedOrArchivedEntryNoLongerCountsInItsGroup(t *testing.T) {
	t.Parallel()
	d := newDrop(t, ofShoe+", "+oneEntry, 1)
	d.Sale("other", ofShoe+", "+oneEntry, 1)
	d.enter("ann", "bob")
	d.Admin().Delete("/v1/admin/users/ann").Want(http.StatusOK) // which withdraws her entry
	enterFor(d.API, "ann", "other").Want(http.StatusCreated)
	d.Admin().Delete(admin).Want(http.StatusOK)
	enterFor(d.API, "bob", "other").Want(http.StatusCreated)
}

func TestOneEntryIsTurnedOnOnlyWhileNobodyWaitsTwice(t *testing.T) {
	t.Parallel()
	d := newDrop(t, ofShoe, 1)
	d.Sale("other", ofShoe, 1)
	d.Sale("stray", `"allocation": "raffle", `+later, 1)
	d.enter("ann")
	enterFor(d.API, "ann", "other").Want(http.StatusCreated)
	enterFor(d.API, "ann", "stray").Want(http.StatusCreated)
	d.refuseEdits(oneEntry)
	d.Admin().Post("/v1/admin/coupons", `{"id": "new", "name": "New", `+ofShoe+", "+oneEntry+"}").Refused(http.StatusConflict, "wrong_state")
	d.For("ann").Delete("/v1/me/entries/other").Want(http.StatusOK)
	d.edit("{" + oneEntry + "}")
	enterFor(d.API, "ann", "other").Refused(http.StatusConflict, "already_entered")
	d.Admin().Patch("/v1/admin/coupons/stray", `{"group": "shoe"}`).Refused(http.StatusConflict, "wrong_state")
	d.Admin().Patch(admin, `{"group": null}`).Refused(http.StatusUnprocessableEntity, "invalid")
	d.Admin().Post("/v1/admin/coupons", `{"id": "quick", "name": "Quick", "group": "shoe", `+oneEntry+"}").Refused(http.StatusUnprocessableEntity, "invalid")
	d.wantCleanAudit()

	d.count(`UPDATE entries SET status = 'waiting' WHERE coupon_id = 'other' RETURNING 1`)
	if a := d.Admin().Get(admin + "/audit"); rig.As[audit.Report](a).OK {
		t.Errorf("the audit misses a second entry: %s", a)
	}
}

func TestAWinnerHearsNothingOfTheGroupsOtherCoupons(t *testing.T) {
	t.Parallel()
	d := newDrop(t, ofShoe, 1)
	d.Sale("other", ofShoe, 1)
	d.Sale("empty", ofShoe, 0)
	d.Sale("last", `"allocation": "raffle", `+later, 0)
	for _, coupon := range []string{"drop", "other", "empty", "last"} {
		enterFor(d.API, "ann", coupon).Want(http.StatusCreated)
	}
	d.reach("starts_at")
	d.await("ann", entry.Won)
	d.Reach(d.site.DB.Pool, "other", "starts_at")
	d.Reach(d.site.DB.Pool, "empty", "starts_at")
	testbed.Eventually(t, "both lines have dealt with her", func() bool {
		return d.count(`SELECT count(*) FROM lines WHERE coupon_id IN ('other', 'empty') AND told = 1`) == 2
	})
	d.Reach(d.site.DB.Pool, "last", "starts_at")
	var inbox notify.InboxPage
	testbed.Eventually(t, "she has heard of the last coupon", func() bool {
		inbox = rig.As[notify.InboxPage](d.For("ann").Get("/v1/me/inbox").Want(http.StatusOK))
		return len(inbox.Items) > 0 && inbox.Items[0].Coupon == "last"
	})
	if len(inbox.Items) != 2 {
		t.Errorf("she was told %+v", inbox.Items)
	}
}
