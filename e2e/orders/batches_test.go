package orders

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store/once"
	"doorbuster/internal/testbed"
)

// claimAll returns a claim for each of the users u0, u1 and so on.
func (s *shop) claimAll(coupon string, n int) []ledger.Claim {
	claims := make([]ledger.Claim, n)
	together(n, func(i int) rig.Answer {
		claims[i] = s.claim(coupon, fmt.Sprint("u", i))
		return rig.Answer{}
	})
	return claims
}

func (s *shop) count(sql string) (n int) {
	s.t.Helper()
	equal(s.t, sql, s.DB.Pool.QueryRow(s.t.Context(), sql).Scan(&n), nil)
	return n
}

// lock keeps the locks that a statement takes until release is called.
func (s *shop) lock(sql string) (release func()) {
	s.t.Helper()
	tx, err := s.DB.Pool.Begin(s.t.Context())
	equal(s.t, "begin", err, nil)
	release = func() { _ = tx.Rollback(context.Background()) }
	s.t.Cleanup(release)
	_, err = tx.Exec(s.t.Context(), `SET LOCAL idle_in_transaction_session_timeout = 0; `+sql)
	equal(s.t, "lock", err, nil)
	return release
}

func (s *shop) awaitWaiter() {
	s.t.Helper()
	testbed.Eventually(s.t, "a request waits for a lock", func() bool {
		return s.count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) > 0
	})
}

// ask returns a request that moves a claim on, provided that it has the expected status.
func ask(id int64, from, to ledger.Status, ref, key string) ledger.Request {
	return ledger.Request{Claim: id, Cause: ledger.Cause{Request: once.For(key)}, Rule: func(c ledger.Claim, _ time.Time) (ledger.Move, error) {
		if c.Status != from {
			return ledger.Move{}, fmt.Errorf("it is %s", c.Status)
		}
		return ledger.Move{To: to, OrderRef: ref}, nil
	}}
}

// batch carries out requests in one transaction, and describes their outcomes.
func (s *shop) batch(requests ...ledger.Request) string {
	s.t.Helper()
	outcomes, _, err := ledger.Transition(s.t.Context(), s.DB.Pool, requests, ledger.Lock{})
	equal(s.t, "the transaction", err, nil)
	words := make([]string, len(outcomes))
	for i, out := range outcomes {
		switch {
		case out.Blocked():
			words[i] = "blocked"
		case out.Err != nil:
			words[i] = "refused"
		case !out.Moved:
			words[i] = "repeat"
		default:
			words[i] = string(out.Claim.Status)
		}
	}
	return fmt.Sprint(words)
}

func TestRequestsForOneClaimInOneBatchAreJudgedInOrder(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tv", `"hold_seconds": 600`, 1)
	id := s.claim("tv", "ann").ID
	equal(t, "outcomes", s.batch(
		ask(id, ledger.Held, ledger.Confirmed, "P", ""),
		ask(id, ledger.Confirmed, ledger.Redeemed, "A", "first"),
		ask(id, ledger.Confirmed, ledger.Redeemed, "B", "rival"),
		ask(id, ledger.Redeemed, ledger.Confirmed, "A", ""),
		ask(id, ledger.Confirmed, ledger.Redeemed, "A", "first"),
		ask(id, ledger.Confirmed, ledger.Redeemed, "B", "rival"),
		ask(id+1, ledger.Held, ledger.Confirmed, "", ""),
	), "[confirmed redeemed refused confirmed repeat redeemed refused]")
	s.wantHistory(id, "claimed, paid service P, redeemed service A, rolled_back service A, redeemed service B")
	equal(t, "the feed", fmt.Sprint(s.history(id)), "[pending>held held>confirmed confirmed>redeemed redeemed>confirmed confirmed>redeemed]")
	equal(t, "a key of an earlier batch", s.batch(ask(id, ledger.Redeemed, ledger.Confirmed, "B", "rival")), "[repeat]")
	s.WantSound("tv")
}

func TestACodeThatWasShownInTheSameBatchIsNotSoldAgain(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tv", `"hold_seconds": 600`, 1)
	id := s.claim("tv", "ann").ID
	equal(t, "outcomes", s.batch(ask(id, ledger.Held, ledger.Confirmed, "", ""), ask(id, ledger.Confirmed, ledger.Cancelled, "", "")), "[confirmed cancelled]")
	equal(t, "claims that keep their unit", s.count(`SELECT count(*) FROM claims WHERE holds`), 1)
}

func TestOneBatchGivesAnOrderOneUseOfASharedCode(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("all", friday, 3)
	uses := s.claimAll("all", 3)
	redeem := func(i int, ref string) ledger.Request {
		return ask(uses[i].ID, ledger.Confirmed, ledger.Redeemed, ref, "")
	}
	equal(t, "outcomes", s.batch(redeem(0, "A"), redeem(1, "A"), redeem(2, "B")), "[redeemed refused redeemed]")
	equal(t, "in a later batch", s.batch(redeem(1, "A")), "[refused]")
}

func TestReservationsAndRedemptionsThatArriveTogetherShareCommits(t *testing.T) {
	t.Parallel()
	const n = 200
	s := open(t)
	s.Sale("spring", "", n)
	s.shared("friday", "FRIDAY", "", n)
	claims := s.claimAll("spring", n)
	for coupon, codeOf := range map[string]func(i int) string{
		"spring": func(i int) string { return claims[i].Code },
		"friday": func(int) string { return "FRIDAY" },
	} {
		for _, verb := range []string{"reserve", "redeem"} {
			for _, a := range together(n, func(i int) rig.Answer { return s.cart(codeOf(i), claims[i].User, fmt.Sprint(coupon, i)).send(verb) }) {
				a.Want(http.StatusOK)
			}
			// A row's xmin is the transaction that last wrote it.
			commits := s.count(`SELECT count(DISTINCT xmin::text) FROM claims WHERE coupon_id = '` + coupon + `'`)
			if commits == n {
				t.Errorf("each request to %s a code of %s had a commit of its own", verb, coupon)
			}
		}
	}
}

func TestCopiesOfARequestThatBeginTogetherHaveOneFirst(t *testing.T) {
	t.Parallel()
	db, a, b := testbed.Postgres(t).Pool, once.For("a"), once.For("b")
	_, err := once.Begin(t.Context(), db, []once.Request{a})
	equal(t, "error", err, nil)
	firsts, err := once.Begin(t.Context(), db, []once.Request{b, a, b})
	equal(t, "error", err, nil)
	equal(t, "which are new", fmt.Sprint(firsts[0].IsZero(), firsts[1].IsZero(), firsts[2].IsZero()), "true false false")
}

func TestARequestThatPostgresRefusesFailsNoOther(t *testing.T) {
	t.Parallel()
	const n = 100
	s := open(t)
	s.Sale("tv", `"hold_seconds": 600`, n)
	holds := s.claimAll("tv", n)
	s.exec(`ALTER TABLE claims ADD CHECK (order_ref <> 'order-0')`)
	answers := together(n, func(i int) rig.Answer {
		return s.tell(holds[i].ID, "pay", fmt.Sprintf(`{"order_ref": "order-%d"}`, i%10))
	})
	for i, a := range answers {
		if i%10 == 0 {
			a.Refused(http.StatusServiceUnavailable, "unavailable")
		} else {
			equal(t, "the claim that was paid for", done(a).ID, holds[i].ID)
		}
	}
	equal(t, "payments", s.count(`SELECT count(*) FROM claim_events`), n*9/10)
}

func TestRequestsThatWaitForALockHoldUpNobodyElse(t *testing.T) {
	t.Parallel()
	const n = 24 // more than the pool has connections
	for name, sql := range map[string]string{
		"claims":   `SELECT FROM claims WHERE coupon_id = 'stuck' FOR UPDATE`,
		"balances": `SELECT FROM point_balances FOR UPDATE`,
		"layout":   `SELECT FROM layouts WHERE coupon_id = 'stuck' FOR NO KEY UPDATE`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			s.Sale("stuck", `"hold_seconds": 600, "points_cost": 10`, n)
			s.Sale("free", `"hold_seconds": 600`, 2)
			for i := range n {
				s.adjust(fmt.Sprint("u", i), 10, fmt.Sprint("welcome-", i)).Want(http.StatusOK)
			}
			stuck, free := s.claimAll("stuck", n), s.claimAll("free", 2)

			release := s.lock(sql)
			var answers []rig.Answer
			var cancels sync.WaitGroup
			cancels.Go(func() { answers = together(n, func(i int) rig.Answer { return s.tell(stuck[i].ID, "cancel", "") }) })
			s.awaitWaiter()
			done(s.checkout("redeem", done(s.tell(free[0].ID, "pay", "")).Code, "A"))
			done(s.tell(free[1].ID, "cancel", ""))
			s.For("u0").Get("/v1/me/claims").Want(http.StatusOK)
			release()

			cancels.Wait()
			for i, a := range answers {
				equal(t, "status", done(a).Status, ledger.Cancelled)
				s.wantBalance(fmt.Sprint("u", i), 10)
			}
			s.awaitStock("stuck", n, 0)
			s.WantSound("stuck")
		})
	}
}

func TestNoRequestOvertakesABlockedOneForTheSameClaim(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tv", `"hold_seconds": 600`, 2)
	holds := s.claimAll("tv", 2)
	s.lock(`SELECT FROM layouts FOR NO KEY UPDATE`)
	equal(t, "outcomes", s.batch(
		ask(holds[0].ID, ledger.Held, ledger.Cancelled, "", "key"),
		ask(holds[0].ID, ledger.Held, ledger.Confirmed, "", ""),
		ask(holds[1].ID, ledger.Held, ledger.Confirmed, "", ""),
	), "[blocked blocked confirmed]")
	equal(t, "keys that were noted", s.count(`SELECT count(*) FROM requests`), 0)
}

func TestTheActionLogHoldsUpOnlyStaffAndCommitsWithTheirChange(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tv", `"hold_seconds": 600`, 3)
	holds := s.claimAll("tv", 3)
	release := s.lock(`LOCK actions`)
	answer := make(chan rig.Answer, 1)
	go func() { answer <- remedy(s.Admin(), holds[0].ID, "cancel") }()
	s.awaitWaiter()
	done(s.tell(holds[1].ID, "pay", ""))
	equal(t, "meanwhile", s.get(holds[0].ID).Status, ledger.Held)
	release()
	equal(t, "afterwards", done(<-answer).Status, ledger.Cancelled)

	unlogged := ask(holds[2].ID, ledger.Held, ledger.Cancelled, "", "")
	unlogged.Cause.Seal = func(context.Context, pgx.Tx, ledger.Claim) error { return context.Canceled }
	_, _, err := ledger.Transition(t.Context(), s.DB.Pool, []ledger.Request{unlogged}, ledger.Lock{})
	equal(t, "the error of a change that was not logged", err, context.Canceled)
	equal(t, "its claim", s.get(holds[2].ID).Status, ledger.Held)
}

func TestTwoAPIsCancelOneCouponsClaimsTogether(t *testing.T) {
	t.Parallel()
	const n = 100
	s := open(t)
	apis := []*rig.API{s.API, s.Serve()}
	s.Sale("tv", `"hold_seconds": 600, "shards": 4`, n)
	holds := s.claimAll("tv", n)
	for _, a := range together(2*n, func(i int) rig.Answer {
		return apis[i%2].Service().Post(fmt.Sprint("/v1/claims/", holds[i/2].ID, "/cancel"), "")
	}) {
		equal(t, "status", done(a).Status, ledger.Cancelled)
	}
	equal(t, "cancellations", s.count(`SELECT count(*) FROM claim_events`), n)
	s.awaitStock("tv", n, 0)
	s.WantSound("tv")
}

func TestUnitsThatComeBackTogetherStayInTheirOwnBatches(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("tv", `"kind": "counted", "hold_seconds": 600, "shards": 1`, 3)
	s.Admin().Post("/v1/admin/coupons/tv/batches?online=true", `{"quantity": 2}`).Want(http.StatusCreated)
	s.claimAll("tv", 5)
	s.exec(`UPDATE claims SET expires_at = now()`)
	s.awaitStock("tv", 5, 0)
	s.Admin().Patch("/v1/admin/coupons/tv/batches/2", `{"online": false}`).Want(http.StatusOK)
	equal(t, "available", s.stock("tv").Available, 3)
	s.WantSound("tv")
}
