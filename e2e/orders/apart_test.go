package orders

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/testbed"
)

func TestHoldsThatWaitForALockDelayNoOtherExpiry(t *testing.T) {
	t.Parallel()
	const n = 1500 // more than the expirer takes at once
	for name, sql := range map[string]string{
		"balances": `SELECT FROM point_balances FOR UPDATE`,
		"layout":   `SELECT FROM layouts WHERE coupon_id = 'stuck' FOR UPDATE`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			s.Sale("stuck", `"hold_seconds": 600, "points_cost": 10`, n)
			s.Sale("free", `"hold_seconds": 600`, 1)
			s.exec(`INSERT INTO point_balances (user_id, balance) SELECT code, 0 FROM codes WHERE coupon_id = 'stuck'`)
			s.exec(`INSERT INTO claims (id, unit, claimed_at, slot, user_limit, holds, shown, coupon_id, user_id, status, expires_at, points)
				SELECT unit + 1, unit, now(), 0, 1, true, false, coupon_id, code, 'held', now() - interval '1 s', 10 FROM codes WHERE coupon_id = 'stuck'`)
			s.runOut(s.claim("free", "ann").ID)
			expirer := order.NewExpirer(s.DB.Pool, s.Redis.Client, testbed.Logger(t))
			expireUntil := func(held int) {
				t.Helper()
				testbed.Eventually(t, fmt.Sprint(held, " holds are left"), func() bool {
					_, err := expirer.Pass(t.Context())
					equal(t, "the error of a pass", err, nil)
					return s.count(`SELECT count(*) FROM claims WHERE status = 'held'`) == held
				})
			}

			release := s.lock(sql)
			expireUntil(n)
			s.runOut(s.claim("free", "bob").ID)
			expireUntil(n)
			release()
			expireUntil(0)
			equal(t, "users who got their refund once", s.count(`SELECT count(*) FROM point_balances WHERE balance = 10`), n)
		})
	}
}

func TestTheExpirerQueuesForALockThatIsNeverFree(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tv", `"hold_seconds": 600`, 1)
	id := s.claim("tv", "ann").ID
	s.runOut(id)
	release := s.lock(`SELECT FROM layouts FOR NO KEY UPDATE`)
	s.Work()
	testbed.Eventually(t, "the expirer waits for the layout", func() bool {
		return s.count(`SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%layouts%FOR NO KEY UPDATE%'`) > 0
	})
	release()
	s.awaitStatus(id, ledger.Expired)
}

func TestACouponWhoseOpsAreSlowKeepsNoOtherUnitOffSale(t *testing.T) {
	t.Parallel()
	const n = 10
	s := open(t)
	s.Sale("slow", `"hold_seconds": 600`, n)
	s.Sale("tv", `"hold_seconds": 600`, n)
	holds := append(s.claimAll("slow", n), s.claimAll("tv", n)...)
	s.exec(`CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(99); RETURN OLD; END $$`)
	s.exec(`CREATE TRIGGER linger BEFORE DELETE ON shard_ops FOR EACH ROW WHEN (OLD.coupon_id = 'slow') EXECUTE FUNCTION linger()`)
	s.lock(`SELECT pg_advisory_xact_lock(99)`)

	first := make(chan rig.Answer, 1)
	go func() { first <- s.tell(holds[0].ID, "cancel", "") }()
	s.awaitWaiter()
	rest := holds[1:]
	for _, a := range together(len(rest), func(i int) rig.Answer { return s.tell(rest[i].ID, "cancel", "") }) {
		done(a)
	}
	done(<-first)
	s.awaitStock("tv", n, 0) // no worker runs, so only the requests can have put the units back
}

func TestAStaffMemberWhoLeavesDoesNotUndoTheBatch(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("tv", `"hold_seconds": 600`, 2)
	holds := s.claimAll("tv", 2)
	release := s.lock(`LOCK actions`)

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprint(s.API.URL, "/v1/admin/claims/", holds[0].ID, "/cancel"), strings.NewReader(why))
	equal(t, "error", err, nil)
	request.Header.Set("Authorization", "Bearer "+rig.AdminKey)
	left := make(chan struct{})
	go func() {
		defer close(left)
		if response, err := s.API.Client.Do(request); err == nil {
			_ = response.Body.Close()
		}
	}()
	s.awaitWaiter()
	leave()
	<-left
	done(s.tell(holds[1].ID, "pay", ""))
	release()
	s.awaitStatus(holds[0].ID, ledger.Cancelled)
	equal(t, "entries in the log", s.count(`SELECT count(*) FROM actions WHERE action = 'claim.cancel'`), 1)
}

func TestAReplacementThatEndsInTheSameBatchFreesItsPlaceUnderTheCap(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Work()
	s.Sale("tv", `"hold_seconds": 600, "per_ip_limit": 1`, 3)
	claim := func(user string) rig.Answer { return s.For(user).With("X-User-IP", "192.0.2.1").Claim("tv") }
	old := rig.As[ledger.Claim](claim("ann").Want(http.StatusCreated))
	next := rig.As[ledger.Claim](grant(s.Admin(), "tv", "ann").Want(http.StatusCreated))
	replace := ledger.Request{Claim: old.ID, Others: []int64{next.ID}, Rule: func(ledger.Claim, time.Time) (ledger.Move, error) {
		return ledger.Move{To: ledger.Cancelled, Successor: next.ID}, nil
	}}
	equal(t, "outcomes", s.batch(replace, ask(next.ID, next.Status, ledger.Cancelled, "", "")), "[cancelled cancelled]")
	testbed.Eventually(t, "the place is free again", func() bool { return claim("bob").Status == http.StatusCreated })
}
