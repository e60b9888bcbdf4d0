package lists

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/job"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/privacy"
	"doorbuster/internal/testbed"
	"doorbuster/internal/testshop"
)

func (s shop) checkout(how, code, order string) {
	s.t.Helper()
	s.Service().Post("/v1/codes/"+how, fmt.Sprintf(`{"code": %q, "order_ref": %q}`, code, order)).Want(http.StatusOK)
}

func TestCancellationLeavesWhatIsRedeemedOrReserved(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("tea", `"per_user_limit": 2`, 10)
	s.claim("tea", "ann")
	s.claim("tea", "ann")
	s.checkout("redeem", s.claim("tea", "bob").Code, "o1")
	s.claim("tea", "bob")
	s.checkout("reserve", s.claim("tea", "cyd").Code, "o2")
	s.claim("tea", "honest")
	s.Admin().Post("/v1/admin/users/eve/points", `{"amount": 50, "reason": "x"}`).Want(http.StatusOK)
	s.Admin().Patch(coupons+"tea", `{"points_cost": 50, "hold_seconds": 600}`).Want(http.StatusOK)
	s.For("eve").With("Idempotency-Key", "k").Claim("tea").Want(http.StatusCreated)
	s.putList("fraud", "ann", "bob", "cyd", "dee", "eve")

	const want = "5 of 5 users, 4 claims, 0 entries; bob redeemed; cyd reserved; dee no_claim"
	equal(t, "the dry run", summary(s.try("tea/cancellations", "fraud")), want)
	equal(t, "the job", summary(s.await(s.start("tea/cancellations", "fraud"))), want)
	equal(t, "the claims", s.statuses("tea"), map[string]string{
		"ann": "cancelled cancelled", "bob": "redeemed cancelled", "cyd": "confirmed", "eve": "cancelled", "honest": "confirmed",
	})
	equal(t, "the refund", rig.As[points.Account](s.For("eve").Get("/v1/me/points").Want(http.StatusOK)).Balance, 50)
	equal(t, "the stock, with the unit whose code was never shown", s.View("tea").Stock.Available, 4)
	s.WantSound("tea")
}

func TestFreedUnitsGoToNobodyElseOnTheList(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("shoes", `"allocation": "waitlist", "hold_seconds": 600`, 1)
	s.claim("shoes", "a-bot")
	bots := testshop.Users("bot", 1100)
	enter := func(user string) rig.Answer {
		return s.For(user).Post("/v1/coupons/shoes/entries", "").Want(http.StatusCreated)
	}
	rig.Crowd(len(bots), 32, func(i int) rig.Answer { return enter(bots[i]) })
	enter("honest")
	s.putList("fraud", append(bots, "a-bot")...)

	const want = "1101 of 1101 users, 1 claims, 1100 entries"
	equal(t, "the dry run", summary(s.try("shoes/cancellations", "fraud")), want)
	equal(t, "the job", summary(s.await(s.start("shoes/cancellations", "fraud"))), want)
	testbed.Eventually(t, "the honest user has won", func() bool {
		return rig.As[entry.Entry](s.For("honest").Get("/v1/me/entries/shoes")).Status == entry.Won
	})
	equal(t, "the claims", s.statuses("shoes"), map[string]string{"a-bot": "cancelled", "honest": "held"})
	s.WantSound("shoes")
}

func TestEntriesWithdrawnBeforeARaffleAreNotInItsDraw(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("shoes", `"allocation": "raffle", "starts_at": "2999-01-01T00:00:00Z"`, 5)
	for _, user := range []string{"bot", "honest"} {
		s.For(user).Post("/v1/coupons/shoes/entries", "").Want(http.StatusCreated)
	}
	s.putList("fraud", "bot")
	equal(t, "the job", summary(s.await(s.start("shoes/cancellations", "fraud"))), "1 of 1 users, 0 claims, 1 entries")
	s.Reach(s.site.DB.Pool, "shoes", "starts_at")
	testbed.Eventually(t, "the raffle is drawn", func() bool { return len(s.Ledger("shoes")) > 0 })
	equal(t, "the winners", s.statuses("shoes"), map[string]string{"honest": "confirmed"})
	equal(t, "the entries in the draw", s.count(`SELECT drawn FROM lines`), 1)
	s.WantSound("shoes")
}

func TestSharedCodeIsGrantedAndCancelled(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Admin().Post("/v1/admin/coupons", `{"id": "all", "name": "All", "kind": "shared", "code": "SUMMER"}`).Want(http.StatusCreated)
	s.Admin().Post(coupons+"all/batches?online=true", `{"quantity": 5}`).Want(http.StatusCreated)
	s.putList("loyal", "ann", "bob")
	equal(t, "the grant", summary(s.await(s.start("all/grants", "loyal"))), "2 of 2 users, 2 claims, 0 entries")
	s.Service().Post("/v1/codes/redeem", `{"code": "SUMMER", "order_ref": "o1", "user_id": "ann"}`).Want(http.StatusOK)
	equal(t, "the cancellation", summary(s.await(s.start("all/cancellations", "loyal"))), "2 of 2 users, 1 claims, 0 entries; ann redeemed")
	equal(t, "the uses that are left", s.View("all").Stock.Available, 4)
	s.WantSound("all")
}

func TestErasedUserGetsNoGrantAndEscapesNoCancellation(t *testing.T) {
	s := newShop(t)
	s.Sale("tea", "", 5)
	s.Sale("coffee", "", 5)
	s.claim("coffee", "ann")
	s.putList("both", "ann", "bob")
	grant, cancellation := s.start("tea/grants", "both"), s.start("coffee/cancellations", "both")
	s.Admin().Delete("/v1/admin/audiences/both").Want(http.StatusNoContent)
	equal(t, "the export", rig.As[privacy.Export](s.Admin().Get("/v1/admin/users/bob/export").Want(http.StatusOK)).Jobs, []job.Mention{
		{Job: grant.ID, Kind: job.Grant, Coupon: "tea"}, {Job: cancellation.ID, Kind: job.Cancellation, Coupon: "coffee"},
	})
	s.Admin().Delete("/v1/admin/users/ann").Want(http.StatusOK)
	equal(t, "the rows that name her", s.count(`SELECT count(*) FROM job_users WHERE user_id = 'ann'`), 0)
	s.site.Work()
	equal(t, "the grant", summary(s.await(grant)), "2 of 2 users, 1 claims, 0 entries; erased erased")
	equal(t, "the cancellation", summary(s.await(cancellation)), "2 of 2 users, 1 claims, 0 entries; bob no_claim")
	equal(t, "her claim", s.statuses("coffee"), map[string]string{"erased": "cancelled"})

	s.Admin().Delete(coupons + "coffee").Want(http.StatusOK)
	testbed.Eventually(t, "the retention has erased the coupon's users", func() bool {
		_, err := privacy.Retention{DB: s.site.DB.Pool, Age: time.Microsecond}.Pass(t.Context())
		return err == nil && s.count(`SELECT count(*) FROM job_users WHERE user_id = 'bob'`) == 0
	})
	equal(t, "the reason", s.await(cancellation).Reason, "")
}

func TestOrderIsCancelledWholeOrNotAtAll(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("gig", `"per_user_limit": 2`, 4)
	order := func(user string) ledger.Claim {
		return rig.As[ledger.Claim](s.For(user).With("Idempotency-Key", "k").Post("/v1/coupons/gig/claims", `{"quantity": 2}`).Want(http.StatusCreated))
	}
	order("ann")
	s.checkout("redeem", order("bob").Code, "o1")
	s.putList("fraud", "ann", "bob")

	const want = "2 of 2 users, 2 claims, 0 entries; bob redeemed"
	equal(t, "the dry run", summary(s.try("gig/cancellations", "fraud")), want)
	equal(t, "the job", summary(s.await(s.start("gig/cancellations", "fraud"))), want)
	equal(t, "the cancelled claims", s.count(`SELECT count(*) FROM claims WHERE status = 'cancelled'`), 2)
	s.WantSound("gig")
}

func TestLargeOrdersAreCancelledInSmallTransactions(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	s.Sale("gig", `"per_user_limit": 100`, 2000)
	clubs := testshop.Users("club", 20)
	for _, club := range clubs {
		testbed.Eventually(t, "the order is recorded", func() bool {
			return s.For(club).With("Idempotency-Key", "k").Post("/v1/coupons/gig/claims", `{"quantity": 100}`).Status == http.StatusOK
		})
	}
	s.putList("fraud", clubs...)
	equal(t, "the job", summary(s.await(s.start("gig/cancellations", "fraud"))), "20 of 20 users, 2000 claims, 0 entries")
	rows, err := feed.Read(t.Context(), s.site.DB.Pool, 0)
	equal(t, "the error", err, nil)
	for _, row := range rows {
		if changes := slices.Collect(ledger.ClaimChanges(row)); len(changes) > 500 {
			t.Errorf("one transaction changed %d claims", len(changes))
		}
	}
	s.WantSound("gig")
}
