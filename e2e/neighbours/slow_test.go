package neighbours

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

func TestNothingThatWaitsForPostgresTakesAClaimsPlace(t *testing.T) {
	t.Parallel()
	const places = 4
	s := newSite(t)
	api := s.Serve(func(settings *app.Settings) { settings.MaxInFlight = places })
	api.Sale("spring", `"listed": true`, 50)
	api.Anybody().Get("/v1/coupons").Want(http.StatusOK)
	api.For("first").Claim("spring").Want(http.StatusCreated)
	release := s.lock(`LOCK coupons, claims, layouts`)

	// A reader that waited for the reload would see nothing, or that claim.
	for range 30 {
		time.Sleep(50 * time.Millisecond) // to outlive the cache
		api.Anybody().Get("/v1/coupons").Want(http.StatusOK)
		if a := api.Anybody().Get("/v1/coupons/spring").Want(http.StatusOK); rig.As[catalog.Status](a).Remaining < 49 {
			t.Fatal(a)
		}
	}

	var crowd sync.WaitGroup
	var done atomic.Bool
	var refused atomic.Bool
	for i := range 6 * places {
		crowd.Go(func() {
			for who := api.For(fmt.Sprint("u", i)); !done.Load(); time.Sleep(10 * time.Millisecond) {
				if who.Get("/v1/me/claims").Reason() == "overloaded" {
					refused.Store(true)
					return
				}
			}
		})
	}
	defer crowd.Wait()
	defer release()
	defer done.Store(true)
	testbed.Eventually(t, "wallets are at their bound", refused.Load)
	answers := rig.Crowd(60, places-1, func(i int) rig.Answer { return api.For(fmt.Sprint("quick", i)).Claim("spring") })
	if got := rig.Outcomes(answers); !maps.Equal(got, map[string]int{"Accepted": 49, "sold_out": 11}) {
		t.Errorf("the claims were answered %v", got)
	}
}

func TestBlockedLanesHoldUpNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	api := s.Serve()
	api.Sale("dear", `"points_cost": 1, "shards": 6`, 600)
	other := "other"
	for n := 0; slices.ContainsFunc(stock.ShardsOf("dear", 6), func(s stock.Shard) bool { return s.Lane() == stock.Shard{Coupon: other}.Lane() }); n++ {
		other = fmt.Sprint("other", n)
	}
	api.Sale(other, "", 1)
	s.exec(`INSERT INTO point_balances SELECT 'u' || n, 5 FROM generate_series(0, 59) n`)
	release := s.lock(`SELECT FROM point_balances FOR UPDATE`)
	s.Work(func(settings *app.Settings) { settings.DatabaseURL += "&lock_timeout=0&statement_timeout=0" })
	rig.Crowd(60, 60, func(i int) rig.Answer { return api.For(fmt.Sprint("u", i)).Claim("dear").Want(http.StatusAccepted) })

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // less than a drain may take
	defer cancel()
	for api.For("ann").Claim(other).Status == http.StatusAccepted {
		s.must(ctx.Err())
	}
	release()
	if claims := api.Ledger("dear"); len(claims) != 60 {
		t.Errorf("%d of the blocked claims were recorded", len(claims))
	}
}

func TestImportLocksFewBalancesAtATime(t *testing.T) {
	t.Parallel()
	const users = 9000
	s := newSite(t)
	api := s.Serve()
	var file strings.Builder
	for i := range users {
		fmt.Fprintf(&file, "u%05d,7\n", i)
	}
	s.exec(`INSERT INTO point_balances VALUES ('u08999', 0)`)
	release := s.lock(`SELECT FROM point_balances FOR UPDATE`)
	var importing sync.WaitGroup
	importing.Go(func() { api.Admin().Post("/v1/admin/points/import", file.String()) })
	testbed.Eventually(t, "the first users are credited while the last is awaited", func() bool {
		return s.count(`SELECT count(*) FROM point_balances WHERE balance = 7`) >= users-2000
	})
	api.Admin().Post("/v1/admin/points/import", "u08999,8\n").Refused(http.StatusConflict, "ref_reused")
	release()
	importing.Wait()
	if points := s.count(`SELECT sum(balance) FROM point_balances`); points != 7*users {
		t.Errorf("%d points were credited", points)
	}
}

func TestWorkerFinishesAnImportThatWasAccepted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	doomed := s.StartAPI("DOORBUSTER_CRASH_AT=import.accepted")
	doomed.Admin().Post("/v1/admin/points/import", "ann,5\nbob,6\n")
	s.Work()
	testbed.Eventually(t, "both are credited", func() bool {
		return doomed.Crashed() && s.count(`SELECT coalesce(sum(balance), 0) FROM point_balances`) == 11
	})
}

func TestPauseWaitsForNoLock(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	api := s.Serve(func(settings *app.Settings) { settings.LockWait = time.Hour })
	api.Sale("spring", "", 5)
	awaitLocks := func(what string, done func(locks string) bool) {
		testbed.Eventually(t, what, func() bool { return done(string(api.Admin().Get("/v1/admin/locks").Body)) })
	}
	body, sender := io.Pipe()
	var staff sync.WaitGroup
	defer staff.Wait()
	defer sender.Close()
	staff.Go(func() { api.Admin().Stream(http.MethodPost, "/v1/admin/coupons/spring/batches", body) })
	staff.Go(func() { _, _ = io.WriteString(sender, strings.Repeat("SLOW\n", 50_000)) })
	awaitLocks("the upload has the lock", func(locks string) bool { return strings.Contains(locks, "batch.upload") })
	staff.Go(func() { api.Admin().Delete("/v1/admin/coupons/spring") })
	testbed.Eventually(t, "the archive waits", func() bool {
		keys := s.Redis.Keys(t.Context(), "*coupon:spring*").Val()
		return len(keys) == 1 && s.Redis.HLen(t.Context(), keys[0]).Val() > 1
	})

	api.Admin().Patch("/v1/admin/coupons/spring", `{"paused": true}`).Want(http.StatusOK)
	api.For("ann").Claim("spring").Refused(http.StatusConflict, "paused")
}

func TestSameCodesSentToFourCouponsAreStoredOnce(t *testing.T) {
	t.Parallel()
	const size = 20_000
	s := newSite(t)
	api := s.Serve(func(settings *app.Settings) { settings.DatabaseURL += "&deadlock_timeout=1h" })
	files := make([]string, 4)
	for i := range files {
		api.Sale(fmt.Sprint("c", i), "", 0)
		var file strings.Builder
		for _, n := range rand.New(rand.NewPCG(1, uint64(i))).Perm(size) {
			fmt.Fprintf(&file, "CODE-%d\n", n)
		}
		files[i] = file.String()
	}
	added := 0
	for _, a := range rig.Crowd(4, 4, func(i int) rig.Answer {
		return api.Admin().Post(fmt.Sprintf("/v1/admin/coupons/c%d/batches", i), files[i])
	}) {
		if a.Status/100 != 2 {
			t.Fatal(a)
		}
		added += rig.As[struct{ Added int }](a).Added
	}
	if stored := s.count(`SELECT count(*) FROM codes`); added != size || stored != size {
		t.Errorf("%d codes were added, and %d are stored", added, stored)
	}
}

func TestStoppingWorkerFinishesItsWebhookRequest(t *testing.T) {
	t.Parallel()
	const private = "DOORBUSTER_WEBHOOK_ALLOW_PRIVATE=true"
	s := newSite(t)
	api, worker := s.StartAPI(private), s.StartWorker(private)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		worker.Signal(syscall.SIGTERM)
		loop.Sleep(r.Context(), time.Second)
	}))
	defer receiver.Close()
	api.Admin().Post("/v1/admin/webhooks", `{"events": ["claim.confirmed"], "url": "`+receiver.URL+`"}`).Want(http.StatusCreated)
	api.Sale("spring", "", 5)
	api.For("ann").Claim("spring").Want(http.StatusCreated)
	testbed.Eventually(t, "the worker has stopped", worker.Exited)
	if s.count(`SELECT count(*) FROM webhook_deliveries WHERE status = 'delivered' AND attempts = 1`) != 1 {
		t.Error("the request was cut off")
	}
}

func TestListIDThatPostgresCannotStoreIsInvalid(t *testing.T) {
	t.Parallel()
	api := newSite(t).Serve()
	api.Sale("spring", "", 0)
	const audience = `"audience": {"any_of": ["\u0000"]}}`
	api.Admin().Post("/v1/admin/coupons", `{"id": "a", "name": "a", `+audience).Refused(http.StatusUnprocessableEntity, "invalid")
	api.Admin().Patch("/v1/admin/coupons/spring", `{`+audience).Refused(http.StatusUnprocessableEntity, "invalid")
}
