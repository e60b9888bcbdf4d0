package orders

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/testbed"
)

func TestALatePaymentCannotTakeTheUnitBack(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("tv", `"hold_seconds": 1`, 1)
	a := s.claim("tv", "a")
	s.Admin().Patch("/v1/admin/coupons/tv", `{"hold_seconds": 600}`).Want(200)
	s.awaitStatus(a.ID, ledger.Expired)
	equal(t, "reason", s.get(a.ID).Reason, ledger.ReasonNotPaid)
	s.awaitStock("tv", 1, 0)

	b := s.claim("tv", "b")
	s.tell(a.ID, "cancel", "").Refused(409, "expired")
	s.tell(a.ID, "cancel", "").Refused(409, "expired")
	s.tell(a.ID, "pay", "").Refused(409, "expired")

	s.try("tv", "a").Refused(409, "sold_out")
	equal(t, "b's code", done(s.tell(b.ID, "pay", "")).Code, "TV-0")
	equal(t, "a's code", s.get(a.ID).Code, "")
	s.awaitStock("tv", 0, 1)
}

func TestPayingShowsTheCodeAndIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("tv", `"hold_seconds": 600`, 2)
	held := s.claim("tv", "a")
	if held.Status != ledger.Held || held.Code != "" || held.ExpiresAt.IsZero() {
		t.Fatalf("want a hold without a code; got %+v", held)
	}
	s.check("TV-0").Refused(404, "not_found")
	s.tell(held.ID, "pay", `{"user_id": "b"}`).Refused(404, "not_found")
	s.tell(held.ID+1, "pay", "").Refused(404, "not_found")
	s.tell(held.ID, "pay", `{"order": "1"}`).Refused(422, "invalid")
	s.tell(held.ID, "pay", `{"order_ref": "\u0000"}`).Refused(422, "invalid")
	s.Shopper("a").Post(fmt.Sprint("/v1/claims/", held.ID, "/pay"), "").Refused(403, "forbidden")

	first := s.tell(held.ID, "pay", `{"order_ref": "o-1", "user_id": "a"}`)
	if c := done(first); c.Status != ledger.Confirmed || c.Code != "TV-0" || c.OrderRef != "o-1" || !c.ExpiresAt.IsZero() {
		t.Fatalf("want it confirmed for o-1, with its code; %v", first)
	}
	equal(t, "a repeat", string(s.tell(held.ID, "pay", `{"order_ref": "o-1"}`).Body), string(first.Body))
	equal(t, "claiming again", done(s.For("a").Claim("tv")).Code, "TV-0")
	s.tell(held.ID, "pay", `{"order_ref": "o-2"}`).Refused(409, "wrong_state")
	s.tell(held.ID, "cancel", `{"order_ref": "o-2"}`).Refused(409, "wrong_state")

	// The code has been seen, so its unit stays out of the sale.
	equal(t, "status", done(s.tell(held.ID, "cancel", `{"order_ref": "o-1"}`)).Status, ledger.Cancelled)
	s.tell(held.ID, "pay", "").Refused(409, "wrong_state")
	s.try("tv", "a").Refused(409, "limit_reached")
	s.Admin().Post("/v1/admin/coupons/tv/rebuild", "").Want(200)
	s.awaitStock("tv", 1, 1)
}

func TestCancellingReopensASoldOutCoupon(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("tv", `"hold_seconds": 600, "shards": 4`, 1)
	first := s.claim("tv", "a")
	s.try("tv", "b").Refused(409, "sold_out")
	for _, answer := range together(8, func(int) rig.Answer { return s.tell(first.ID, "cancel", "") }) {
		equal(t, "reason", done(answer).Reason, ledger.ReasonByShop)
	}
	if second := s.claim("tv", "a"); second.ID == first.ID {
		t.Fatal("the cancelled claim came back")
	}
	s.try("tv", "b").Refused(409, "sold_out")
	s.awaitStock("tv", 0, 1)
}

func TestPayRacingExpiryHasOneWinner(t *testing.T) {
	t.Parallel()
	const n = 24
	s := open(t)
	s.Work()
	s.Work()
	s.Sale("tv", `"hold_seconds": 600`, n)
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = s.claim("tv", fmt.Sprint("u", i)).ID
	}
	// Each hold ends at its own moment, while it is paid for twice and the expirer looks at it.
	s.exec(`UPDATE claims SET expires_at = clock_timestamp() + unit * interval '3 ms'`)
	var expiring sync.WaitGroup
	paying, stop := context.WithCancel(t.Context())
	expiring.Go(func() {
		for expirer := order.NewExpirer(s.DB.Pool, s.Redis.Client, testbed.Logger(t)); paying.Err() == nil; {
			if _, err := expirer.Pass(t.Context()); err != nil {
				t.Error(err)
			}
		}
	})
	answers := together(2*n, func(i int) rig.Answer { return s.tell(ids[i%n], "pay", "") })
	stop()
	expiring.Wait()

	var paid int64
	for i, id := range ids {
		want := []string{"pending>held", "held>expired"}
		if answers[i].Status == 200 {
			want[1], paid = "held>confirmed", paid+1
			answers[n+i].Want(200)
		} else {
			answers[i].Refused(409, "expired")
			answers[n+i].Refused(409, "expired")
		}
		equal(t, "history", fmt.Sprint(s.history(id)), fmt.Sprint(want))
	}
	s.awaitStock("tv", n-paid, paid)
}

func TestAPaymentThatWaitedForTheClaimIsJudgedByWhenItGotIt(t *testing.T) {
	t.Parallel()
	s := open(t)
	stop := s.Work()
	s.Sale("tv", `"hold_seconds": 600`, 1)
	id := s.claim("tv", "a").ID
	stop()

	tx, err := s.DB.Pool.Begin(t.Context())
	equal(t, "begin", err, nil)
	_, err = tx.Exec(t.Context(), `SELECT FROM claims FOR UPDATE`)
	equal(t, "lock", err, nil)
	answer := make(chan rig.Answer)
	go func() { answer <- s.tell(id, "pay", "") }()
	testbed.Eventually(t, "the payment waits", func() (waits bool) {
		const sql = `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')`
		return s.DB.Pool.QueryRow(t.Context(), sql).Scan(&waits) == nil && waits
	})
	_, err = tx.Exec(t.Context(), `UPDATE claims SET expires_at = date_trunc('milliseconds', clock_timestamp())`)
	equal(t, "end the hold", errors.Join(err, tx.Commit(t.Context())), nil)

	(<-answer).Refused(409, "expired")
	equal(t, "status, with no worker", s.get(id).Status, ledger.Expired)
	equal(t, "available", s.stock("tv").Available, 1)
}

func TestHoldsExpireAcrossARestartAndAWipe(t *testing.T) {
	t.Parallel()
	s := open(t)
	stop := s.Work()
	s.Sale("tv", `"hold_seconds": 600`, 2)
	a, b := s.claim("tv", "a"), s.claim("tv", "b")
	stop()
	s.runOut(a.ID)
	s.wipeRedis()
	s.Work()
	s.awaitStatus(a.ID, ledger.Expired)
	s.awaitStock("tv", 1, 1)
	equal(t, "the other hold", s.get(b.ID).Status, ledger.Held)
	equal(t, "a's second try", done(s.tell(s.claim("tv", "a").ID, "pay", "")).Code, "TV-0")
}

func TestManyHoldsExpireInBatches(t *testing.T) {
	t.Parallel()
	const n = 2500
	s := open(t)
	s.Sale("tv", `"hold_seconds": 600`, n)
	s.exec(`INSERT INTO claims (id, unit, claimed_at, slot, user_limit, holds, shown, coupon_id, user_id, status, expires_at)
		SELECT unit + 1, unit, now(), 0, 1, true, false, coupon_id, code, 'held', now() FROM codes`)
	s.Admin().Post("/v1/admin/coupons/tv/rebuild", "").Want(200)
	s.awaitStock("tv", 0, n)

	expirer := order.NewExpirer(s.DB.Pool, s.Redis.Client, testbed.Logger(t))
	for _, wantMore := range []bool{true, true, false} {
		more, err := expirer.Pass(t.Context())
		equal(t, "error", err, nil)
		equal(t, "more", more, wantMore)
	}
	s.Work()
	s.awaitStock("tv", n, 0)
}

func TestAChangeStandsWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("tv", `"hold_seconds": 600`, 2)
	a, b := s.claim("tv", "a"), s.claim("tv", "b")
	s.Redis.Kill()
	code := done(s.tell(a.ID, "pay", "")).Code
	equal(t, "a", done(s.checkout("redeem", code, "o-1")).Status, ledger.Redeemed)
	equal(t, "b", done(s.tell(b.ID, "cancel", "")).Status, ledger.Cancelled)
	s.Redis.Start()
	s.awaitStock("tv", 1, 1)
}

func TestExtendingIsBoundedAndDoesNotAddUp(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("tv", `"hold_seconds": 600`, 1)
	held := s.claim("tv", "a")
	extend := func(seconds int) rig.Answer {
		return s.tell(held.ID, "extend", fmt.Sprintf(`{"seconds": %d}`, seconds))
	}
	extend(0).Refused(422, "invalid")
	extend(3601).Refused(422, "invalid")
	equal(t, "a shorter time", done(extend(60)).ExpiresAt, held.ExpiresAt)

	extend(1200).Want(200)
	if gain := done(extend(1200)).ExpiresAt.Sub(held.ExpiresAt); gain < 10*time.Minute || gain >= 20*time.Minute {
		t.Fatalf("two extensions to 20 minutes moved a hold of 10 by %v", gain)
	}
	s.exec(`UPDATE claims SET extended_from = now() - interval '30 min'`)
	extend(1500).Want(200)
	extend(1900).Refused(409, "limit_reached")

	s.runOut(held.ID)
	extend(60).Refused(409, "expired")
}

func TestAUnitReturnsOnlyToABatchThatIsOnSale(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("tv", `"hold_seconds": 600`, 4)
	var ids []int64
	for _, user := range []string{"a", "b", "c", "d"} {
		ids = append(ids, s.claim("tv", user).ID)
	}
	const batch = "/v1/admin/coupons/tv/batches/1"
	s.Admin().Patch(batch, `{"online": false}`).Want(200)
	s.tell(ids[0], "cancel", "").Want(200)
	equal(t, "offline", s.stock("tv"), catalog.Stock{Total: 4, Offline: 1, Claimed: 3})

	s.Admin().Delete(batch).Want(200)
	s.tell(ids[1], "cancel", "").Want(200)
	equal(t, "deleted", s.stock("tv"), catalog.Stock{Total: 2, Claimed: 2})

	s.Admin().Delete("/v1/admin/coupons/tv").Want(200)
	s.tell(ids[2], "cancel", "").Want(200)
	s.checkout("redeem", done(s.tell(ids[3], "pay", "")).Code, "o-1").Want(200)
	equal(t, "archived", s.stock("tv"), catalog.Stock{Total: 1, Claimed: 1})
}

// history returns a claim's changes as the feed has them.
func (s *shop) history(id int64) (moves []string) {
	s.t.Helper()
	for after := int64(0); ; {
		rows, err := feed.Read(s.t.Context(), s.DB.Pool, after)
		equal(s.t, "read the feed", err, nil)
		if len(rows) == 0 {
			return moves
		}
		for _, row := range rows {
			after = row.Position
			for c := range ledger.ClaimChanges(row) {
				if c.ID == id {
					moves = append(moves, fmt.Sprint(c.From, ">", c.Status))
				}
			}
		}
	}
}
