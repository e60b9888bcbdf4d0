//go:build chaos

package chaos

import (
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"doorbuster/e2e/rig"
)

const closingShoppers = 8

// finish checks that the sale has recovered, sends the crowd home, and closes.
func (s *sale) finish() (dropped int) {
	s.t.Helper()
	s.flow()
	s.host.holdsNoCode()
	s.sendCrowd()
	s.awaitAll("every shopper has an answer", &s.crowd)
	return s.close()
}

// close sells every coupon to its last unit and judges the history.
// It returns the number of claims that were pending, and went with Redis's data.
func (s *sale) close() (dropped int) {
	s.t.Helper()
	s.awaitRest()
	s.await("refusals are true again", func() bool { return !s.history.mayMislead(time.Now()) })
	s.history.closing = time.Now()
	for _, c := range s.coupons {
		s.sellOut(c)
	}
	s.awaitRest()

	for _, c := range s.coupons {
		dropped += len(s.judge(c).dropped)
		s.audit(c)
	}
	s.leftNothingBehind()
	s.t.Logf("%d answers, refusals %v; %d pending claims lost, %d rejected", len(s.history.answers), s.history.refused,
		dropped, s.count(`SELECT count(*) FROM claims WHERE status = 'rejected'`))
	return dropped
}

func (s *sale) leftNothingBehind() {
	s.t.Helper()
	for _, table := range []string{"dead_letters", "set_aside"} {
		if n := s.count(`SELECT count(*) FROM ` + table); n > 0 {
			s.t.Errorf("%s has %d rows", table, n)
		}
	}
	s.host.holdsNoCode()
}

// finishAfterLoss is finish for a fault that was meant to take queued claims with it.
func (s *sale) finishAfterLoss() {
	s.t.Helper()
	if s.finish() == 0 {
		s.t.Error("no pending claim was lost, so the fault missed")
	}
}

// awaitAll is patient for as long as the group gets claims, however slow the machine.
func (s *sale) awaitAll(what string, group *sync.WaitGroup) {
	s.t.Helper()
	var done atomic.Bool
	go func() {
		group.Wait()
		done.Store(true)
	}()
	for !done.Load() {
		before := s.served()
		s.await(what, func() bool { return done.Load() || s.served() > before })
	}
}

func (s *sale) served() (n int64) {
	for _, c := range s.coupons {
		n += c.served.Load()
	}
	return n
}

// awaitRest waits until nothing is on its way between Redis and the ledger.
func (s *sale) awaitRest() {
	s.t.Helper()
	s.await("no reconcile is due", func() bool { return s.count(`SELECT count(*) FROM layouts WHERE suspect`) == 0 })
	for _, c := range s.coupons {
		s.await("the claims of "+c.id+" are drained", func() bool { return s.stockOf(c).Queued == 0 })
	}
	s.awaitOps()
}

func (s *sale) awaitOps() {
	s.t.Helper()
	s.await("every op is applied", func() bool { return s.count(`SELECT count(*) FROM shard_ops`) == 0 })
}

type stockView struct {
	Total, Available, Offline, Claimed, Queued int
	SetAside                                   int `json:"set_aside"`
}

func (s *sale) stockOf(c *coupon) stockView {
	s.t.Helper()
	return rig.As[struct{ Stock stockView }](s.admin(http.MethodGet, c.path(), "")).Stock
}

// sellOut brings new users until they are refused. One round must do, unless
// orders can expire and bring units back.
func (s *sale) sellOut(c *coupon) {
	s.t.Helper()
	var users atomic.Int64
	s.await(c.id+" is sold out", func() bool {
		var round sync.WaitGroup
		for range closingShoppers {
			round.Go(func() {
				for more := true; more; {
					more = s.buy(c, c.user("last"+strconv.FormatInt(users.Add(1), 10)))
				}
			})
		}
		s.awaitAll("the last shoppers of "+c.id+" are refused", &round)
		return c.hold == 0 || s.count(`SELECT count(*) FROM claims WHERE coupon_id = $1 AND status = 'confirmed'`, c.id) >= s.units(c)
	})
}

// buy takes one unit for good, and reports whether there was one.
func (s *sale) buy(c *coupon, user string) bool {
	if c.cost > 0 {
		s.grant(c, user, c.cost)
	}
	got := s.claim(c, user, 0)
	if got.Status == "held" {
		s.end(c, got, paying)
	}
	return got.ID != ""
}

func (s *sale) units(c *coupon) int {
	s.t.Helper()
	return s.count(`SELECT coalesce(sum(size), 0) FROM batches WHERE coupon_id = $1`, c.id)
}

func (s *sale) audit(c *coupon) {
	s.t.Helper()
	if a := s.admin(http.MethodGet, c.path()+"/audit", ""); !rig.As[struct{ OK bool }](a).OK {
		s.t.Errorf("the audit has findings: %v", a)
	}
}
