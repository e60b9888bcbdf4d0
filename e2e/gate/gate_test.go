// Package gate tests the rules and limits ahead of the claim script.
package gate

import (
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func user(i int) string { return fmt.Sprintf("user-%d", i) }

// perDay is a rate that does not refill while a test runs.
func perDay(n int) ratelimit.Rate { return ratelimit.Rate{Count: n, Per: 24 * time.Hour} }

func wantOutcomes(t *testing.T, answers []rig.Answer, want map[string]int) {
	t.Helper()
	if got := rig.Outcomes(answers); !maps.Equal(got, want) {
		t.Fatalf("outcomes are %v, want %v", got, want)
	}
}

func trusting(ranges ...string) func(*app.Settings) {
	return func(s *app.Settings) {
		s.TrustedProxies = make([]app.Proxy, len(ranges))
		for i, r := range ranges {
			_ = s.TrustedProxies[i].UnmarshalText([]byte(r))
		}
	}
}

func TestForwardedForCountsOnlyBehindATrustedProxy(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	direct, proxied := site.Serve(), site.Serve(trusting("127.0.0.1", "10.0.0.0/8"))
	direct.Sale("cap", `"per_ip_limit": 1`, 10)
	for i, c := range []struct {
		api          *rig.API
		forwardedFor string
		status       int
	}{
		{direct, "", http.StatusCreated},
		{direct, "", http.StatusConflict},
		{direct, "192.0.2.1", http.StatusServiceUnavailable},
		{proxied, "192.0.2.1", http.StatusCreated},
		{proxied, "198.51.100.9, 192.0.2.1, 10.1.1.1", http.StatusConflict}, // the first entry is the client's own writing
		{proxied, "::ffff:192.0.2.1", http.StatusConflict},
		{proxied, "nonsense", http.StatusServiceUnavailable},
		{proxied, "2001:db8:0:1::1", http.StatusCreated},
		{proxied, "[2001:db8:0:1::2]:443", http.StatusConflict}, // the same /64
		{proxied, "2001:db8:0:2::1", http.StatusCreated},
	} {
		c.api.Shopper(user(i)).With("X-Forwarded-For", c.forwardedFor).With("X-User-IP", fmt.Sprintf("203.0.113.%d", i)).Claim("cap").Want(c.status)
	}
}

func TestRateLimitsHoldAcrossInstancesAndSpareTheBackend(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	limits := func(s *app.Settings) { s.UserRate, s.AddressRate = perDay(20), perDay(50) }
	first, second := site.Serve(limits), site.Serve(limits)
	first.Sale("busy", "", 200)

	flood := rig.Crowd(30, 4, func(int) rig.Answer { return first.Shopper("flooder").Claim("busy") })
	wantOutcomes(t, flood, map[string]int{"Created": 1, "OK": 19, "rate_limited": 10})
	var refusal rig.Answer
	passed := 0
	testbed.Eventually(t, "the second instance refuses too", func() bool {
		time.Sleep(50 * time.Millisecond) // so that asking does not use up the allowance by itself
		refusal = second.Shopper("flooder").Claim("busy")
		if refusal.Status == http.StatusOK {
			passed++
		}
		return refusal.Status == http.StatusTooManyRequests
	})
	if passed >= 20 || refusal.Header.Get("RateLimit") != `"user";r=0;t=`+refusal.Header.Get("Retry-After") {
		t.Errorf("%d more passed, then %v with %v", passed, refusal, refusal.Header)
	}

	if limited := rig.Outcomes(rig.Crowd(60, 4, func(i int) rig.Answer { return first.Shopper(user(i)).Claim("busy") }))["rate_limited"]; limited < 30 {
		t.Errorf("only %d of 60 more users at the address were limited", limited)
	}
	wantOutcomes(t, rig.Crowd(100, 8, func(i int) rig.Answer { return first.For(user(100 + i)).Claim("busy") }), map[string]int{"Created": 100})
}

func TestWrongKeysAreThrottledAndTheRightOneStillPasses(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve(func(s *app.Settings) { s.WrongKeyRate = perDay(5) })
	guesses := rig.Crowd(12, 1, func(i int) rig.Answer { return api.Bearer(fmt.Sprint("guess-", i)).Get("/v1/admin/coupons") })
	wantOutcomes(t, guesses, map[string]int{"unauthenticated": 5, "rate_limited": 7})
	api.Admin().Get("/v1/admin/coupons").Want(http.StatusOK)
}

func TestMaxRateTurnsTheRestAwayAtNoCost(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("paced", `"max_rate": 1`, 300)
	answers := rig.Crowd(300, 30, func(i int) rig.Answer { return api.For(user(i)).Claim("paced") })
	outcomes := rig.Outcomes(answers)
	if outcomes["Created"] == 0 || outcomes["rate_limited"] < 250 || api.View("paced").Stock.Claimed != int64(outcomes["Created"]) {
		t.Errorf("outcomes are %v, and stock is %+v", outcomes, api.View("paced").Stock)
	}
}

func TestRefusalsAndRepeatsLeaveTheCapAsItWas(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	apis := []*rig.API{site.Serve(), site.Serve()}
	api := apis[0]
	site.Work()
	const path = "/v1/admin/coupons/capped"
	home := func(i int, name string) rig.Caller { return apis[i%2].For(name).With("X-User-IP", "192.0.2.7") }
	refuse := func(status int, reason string) {
		for i := range 5 {
			home(i, user(i)).Claim("capped").Refused(status, reason)
		}
	}
	api.Sale("capped", `"per_ip_limit": 3`, 0)
	refuse(http.StatusConflict, "sold_out")
	api.Admin().Post(path+"/batches?online=true", `{"generate": {"count": 50}}`).Want(http.StatusCreated)
	api.Admin().Patch(path, `{"paused": true}`).Want(http.StatusOK)
	refuse(http.StatusConflict, "paused")
	api.Admin().Patch(path, `{"paused": false, "points_cost": 5}`).Want(http.StatusOK)
	refuse(http.StatusConflict, "insufficient_points")
	api.Admin().Patch(path, `{"points_cost": 0}`).Want(http.StatusOK)

	wantOutcomes(t, rig.Crowd(20, 4, func(i int) rig.Answer { return home(i, "ann").Claim("capped") }), map[string]int{"Created": 1, "OK": 19})
	wantOutcomes(t, rig.Crowd(30, 30, func(i int) rig.Answer { return home(i, user(i)).Claim("capped") }), map[string]int{"Created": 2, "cap_reached": 28})

	api.Ledger("capped")
	site.Redis.FlushAll(t.Context())
	testbed.Eventually(t, "the coupon is back", func() bool { return home(0, "ann").Claim("capped").Status == http.StatusOK })
	home(1, "after-the-wipe").Claim("capped").Refused(http.StatusConflict, "cap_reached")
}

func TestPlaceReservedByACrashedAPIComesBack(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	doomed, api := site.StartAPI("DOORBUSTER_CRASH_AT=claim.called"), site.Serve()
	api.Sale("crash", `"per_ip_limit": 1, "paused": true`, 2)
	if a := doomed.For("ann").With("X-User-IP", "192.0.2.7").Claim("crash"); a.Err == nil {
		t.Fatalf("the API did not crash: %v", a)
	}
	api.Admin().Patch("/v1/admin/coupons/crash", `{"paused": false}`).Want(http.StatusOK)
	testbed.Eventually(t, "the place is free", func() bool {
		a := api.For("ann").With("X-User-IP", "192.0.2.7").Claim("crash")
		if a.Status != http.StatusCreated {
			a.Refused(http.StatusTooManyRequests, "rate_limited") // never a final no
		}
		return a.Status == http.StatusCreated
	})
}

func TestWinnerWhoWouldNoLongerPassStillGetsTheirClaim(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("door", "", 5)
	won := rig.As[ledger.Claim](api.Shopper("ann").Claim("door").Want(http.StatusCreated))
	for _, c := range []struct {
		rule   string
		status int
		reason string
	}{
		{`{"claim_via": "service"}`, http.StatusForbidden, "forbidden"},
		{`{"claim_via": "any", "points_cost": 10}`, http.StatusConflict, "insufficient_points"},
	} {
		api.Admin().Patch("/v1/admin/coupons/door", c.rule).Want(http.StatusOK)
		api.Shopper("bob").Claim("door").Refused(c.status, c.reason)
		if again := rig.As[ledger.Claim](api.Shopper("ann").Claim("door").Want(http.StatusOK)); again.Code != won.Code {
			t.Errorf("under %s the repeat gave %+v", c.rule, again)
		}
	}
	api.Admin().Patch("/v1/admin/coupons/door", `{"claim_via": "service", "points_cost": 0}`).Want(http.StatusOK)
	api.For("bob").Claim("door").Want(http.StatusCreated)
}
