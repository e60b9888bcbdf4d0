package restore

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/resume"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/testbed"
)

const (
	redisAhead = "Redis has seen changes that it lacks"
	noWitness  = "Redis cannot vouch for it"
)

func TestFailoverToALaggingStandbyStopsUntilResumed(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", `"shards": 4`, 100)
	early := s.sell("early-", "spring", 20)
	standby := s.primary.Standby()
	late := s.sell("late-", "spring", 50)
	for i, c := range early {
		redeem(s.Service(), c, fmt.Sprint("order-", i)).Want(http.StatusOK)
	}
	ids := s.issueIDs("invoices")

	s.failOverTo(standby)
	// No program has noticed yet, so these meet the database's own refusal.
	for _, a := range rig.Crowd(20, 20, func(i int) rig.Answer { return redeem(s.Service(), early[i], "again") }) {
		a.Refused(http.StatusServiceUnavailable, "unavailable")
	}
	s.awaitStop(redisAhead)
	for _, a := range []rig.Answer{
		s.For("eve").Claim("spring"), redeem(s.Service(), early[0], "again"), s.Service().Post("/v1/ids/invoices", `{"kind": "ordered"}`),
		s.Admin().Post("/v1/admin/coupons/spring/rebuild", ""), s.Admin().Get("/v1/admin/coupons/spring/audit"),
	} {
		if a.Refused(http.StatusServiceUnavailable, "unavailable"); !strings.Contains(string(a.Body), "doorbuster resume") {
			t.Errorf("no reason is given: %v", a)
		}
	}
	if output, err := s.command("doctor"); err == nil || !strings.Contains(output, redisAhead) {
		t.Errorf("the doctor ended with %v, and said:\n%s", err, output)
	}
	for says, a := range map[string]rig.Answer{
		`"code":"stopped"`: s.Admin().Get("/v1/admin/health"), "doorbuster_stopped 1": s.programs[1].Metrics.Anybody().Get("/metrics"),
	} {
		if !strings.Contains(string(a.Body), says) {
			t.Errorf("%s is missing from %v", says, a)
		}
	}

	outcome := s.resume(`{"replay": true}`)
	wantLosses(t, outcome, resume.Loss{Coupon: "spring", Recovered: 50})
	if outcome.State != era.Replaying || outcome.LostAfter.After(late[0].ClaimedAt) || outcome.LostAfter.Before(early[0].ClaimedAt) {
		t.Errorf("the outcome is %+v", outcome.Status)
	}
	redeem(s.Service(), early[0], "again").Refused(http.StatusServiceUnavailable, "unavailable")
	s.Shopper("eve").With(era.ReplayHeader, "true").Claim("spring").Refused(http.StatusServiceUnavailable, "unavailable")
	for i, c := range early {
		redeem(s.Service().With(era.ReplayHeader, "true"), c, fmt.Sprint("order-", i)).Want(http.StatusOK)
	}
	if output, err := s.command("resume"); err != nil || !strings.Contains(output, "are open") {
		t.Fatalf("resume ended with %v, and said:\n%s", err, output)
	}
	wantLosses(t, s.resume(""), outcome.Coupons...)

	for _, c := range early {
		redeem(s.Service(), c, "again").Refused(http.StatusConflict, "already_redeemed")
	}
	for _, c := range late {
		if again := rig.As[ledger.Claim](s.For(c.User).Claim("spring").Want(http.StatusOK)); again.ID != c.ID || again.Code != c.Code {
			t.Errorf("%+v became %+v", c, again)
		}
	}
	rest := s.sellOut("spring")
	if len(rest) != 30 {
		t.Errorf("%d codes were left, want 30", len(rest))
	}
	wantDistinct(t, "codes", codesOf(early), codesOf(late), rest)
	s.WantSound("spring")
	s.stop()
	s.start()
	wantDistinct(t, "ids", ids, s.issueIDs("invoices"))
}

func TestFailoverThatLostNothingGoesOn(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 10)
	standby := s.primary.StreamingStandby()
	sold := s.sell("early-", "spring", 3)
	testbed.Eventually(t, "the standby has caught up", func() bool { return feedHead(t, standby) == feedHead(t, s.primary) })
	s.failOverTo(standby)
	standby.Promote()
	s.awaitSale("ann", "spring")
	s.untilAnswered(func() rig.Answer { return redeem(s.Service(), sold[0], "order") }).Want(http.StatusOK)
	s.untilAnswered(func() rig.Answer { return s.Admin().Post("/v1/admin/resume", "") }).Refused(http.StatusConflict, "wrong_state")
}

func feedHead(t *testing.T, server *testbed.PostgresServer) int64 {
	t.Helper()
	position, err := feed.Head(t.Context(), server.Pool)
	if err != nil {
		t.Fatal(err)
	}
	return position
}

// untilAnswered repeats a request after each 503. For a second after a failover, a pool may still hand out a connection to the dead server.
func (s *shop) untilAnswered(send func() rig.Answer) (answer rig.Answer) {
	s.t.Helper()
	testbed.Eventually(s.t, "the request is answered", func() bool {
		answer = send()
		return answer.Status != http.StatusServiceUnavailable
	})
	return answer
}

// Each of these is noticed even if it is the only change, and PostgreSQL dies as soon as it is answered.
func TestTheLossOfOneChangeIsNoticed(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*shop, ledger.Claim) rig.Answer{
		"claim":      func(s *shop, _ ledger.Claim) rig.Answer { return s.For("bob").Claim("spring") },
		"redemption": func(s *shop, c ledger.Claim) rig.Answer { return redeem(s.Service(), c, "order") },
		"pause": func(s *shop, _ ledger.Claim) rig.Answer {
			return s.Admin().Patch("/v1/admin/coupons/spring", `{"paused": true}`)
		},
		"entry": func(s *shop, _ ledger.Claim) rig.Answer { return s.For("bob").Post("/v1/coupons/raffle/entries", "") },
		"credit": func(s *shop, _ ledger.Claim) rig.Answer {
			return s.Service().Post("/v1/users/ann/points", `{"amount": 5, "ref": "r"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			s.Sale("spring", "", 3)
			s.Sale("raffle", `"allocation": "raffle", "starts_at": "2100-01-01T00:00:00Z"`, 1)
			ann, snapshot := s.claim("ann", "spring"), s.primary.Snapshot()
			if a := change(s, ann); a.Status/100 != 2 {
				t.Fatal(a)
			}
			s.failOverTo(snapshot)
			s.awaitStop(redisAhead)
		})
	}
}

func TestAProgramRemembersWhatRedisCouldNotBeTold(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 3)
	ann, snapshot := s.claim("ann", "spring"), s.primary.Snapshot()
	s.Redis.Kill()
	redeem(s.Service(), ann, "order").Want(http.StatusOK)
	s.failOverTo(snapshot)
	s.Redis.Start()
	s.awaitStop("a program has seen changes")
	wantLosses(t, s.resume(""), resume.Loss{Coupon: "spring", SetAside: 2})
}

func TestANewTimelineNeedsRedisToVouchForIt(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 10)
	s.sell("early-", "spring", 3)
	standby := s.primary.Standby()
	s.sell("late-", "spring", 3)
	s.stop()
	s.Redis.FlushAll(t.Context())
	s.failOverTo(standby)
	s.start()
	s.awaitStop(noWitness)

	wantLosses(t, s.resume(""), resume.Loss{Coupon: "spring", SetAside: 7})
	if rest := s.sellOut("spring"); len(rest) > 0 {
		t.Errorf("%v went on sale again", rest)
	}
	s.WantSound("spring")
}

func TestAProgramRemembersWhatRedisHasForgotten(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 3)
	ann, snapshot := s.claim("ann", "spring"), s.primary.Snapshot()
	redeemed := rig.As[ledger.Claim](redeem(s.Service(), ann, "order").Want(http.StatusOK))

	// A new API, which has seen nothing, comes first and sells on.
	for _, p := range s.programs {
		p.Signal(syscall.SIGSTOP)
	}
	s.failOverTo(snapshot)
	s.Redis.FlushAll(t.Context())
	s.StartAPI().Service().Post("/v1/users/ann/points", `{"amount": 5, "ref": "r"}`).Want(http.StatusOK)
	for _, p := range s.programs {
		p.Signal(syscall.SIGCONT)
	}

	s.awaitStop("a program has seen changes")
	if outcome := s.resume(""); outcome.LostAfter.After(redeemed.RedeemedAt) {
		t.Errorf("a replay from %v would miss the redemption at %v", outcome.LostAfter, redeemed.RedeemedAt)
	}
}

func TestAFailoverInARushLosesNoAcknowledgedClaim(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", `"shards": 4`, 100_000)
	apis := []*rig.API{s.API, s.StartAPI().API}
	var users, wins atomic.Int64
	var shoppers sync.WaitGroup
	won := make([][]ledger.Claim, 8)
	for i := range won {
		shoppers.Go(func() {
			for t.Context().Err() == nil {
				a := apis[i%2].For(fmt.Sprint("user-", users.Add(1))).Claim("spring")
				if strings.Contains(string(a.Body), "doorbuster resume") {
					return
				}
				if a.Status == http.StatusCreated {
					won[i] = append(won[i], rig.As[ledger.Claim](a))
					wins.Add(1)
				}
			}
		})
	}
	standby := s.primary.Standby()
	replicated := wins.Load()
	testbed.Eventually(t, "the standby lags", func() bool { return wins.Load() > replicated+50 })
	s.failOverTo(standby)
	shoppers.Wait()

	rig.Crowd(2, 2, func(i int) rig.Answer { return apis[i].Admin().Post("/v1/admin/resume", "").Want(http.StatusOK) })
	codes := make(map[int64]string)
	for _, c := range s.Ledger("spring") {
		codes[c.ID] = c.Code
	}
	for _, c := range slices.Concat(won...) {
		if codes[c.ID] != c.Code {
			t.Fatalf("%+v now has the code %q", c, codes[c.ID])
		}
	}
	if stock := s.View("spring").Stock; stock.SetAside != 0 {
		t.Errorf("the stock is %+v", stock)
	}
	s.WantSound("spring")
}
