package sale

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

// shown remembers who saw each code.
type shown struct {
	t     *testing.T
	users map[string]string // by code
	asked int
}

func newShown(t *testing.T) *shown { return &shown{t: t, users: make(map[string]string)} }

// sell lets up to n new users claim "spring", and returns how many got a code.
func (s *shown) sell(api *rig.API, n int) (sold int) {
	s.t.Helper()
	first := s.asked
	s.asked += n
	answers := rig.Crowd(n, 16, func(i int) rig.Answer { return insist(s.t, api.For(fmt.Sprint("u", first+i)), "spring") })
	for _, a := range answers {
		if a.Reason() == "sold_out" {
			continue
		}
		c := rig.As[ledger.Claim](a.Want(http.StatusCreated))
		if other, twice := s.users[c.Code]; twice {
			s.t.Fatalf("%s and %s were both shown %q", other, c.User, c.Code)
		}
		s.users[c.Code] = c.User
		sold++
	}
	return sold
}

func insist(t *testing.T, who rig.Caller, coupon string) (a rig.Answer) {
	testbed.Eventually(t, "a claim is answered", func() bool {
		a = who.Claim(coupon)
		return a.Status != http.StatusServiceUnavailable
	})
	return a
}

func (s *shown) wantAllInLedger(api *rig.API) {
	s.t.Helper()
	recorded := make(map[string]string)
	for _, c := range api.Ledger("spring") {
		recorded[c.Code] = c.User
	}
	if !maps.Equal(recorded, s.users) {
		s.t.Errorf("%d codes were shown, and the ledger's %d differ from them", len(s.users), len(recorded))
	}
}

func countRows(t *testing.T, site *rig.Site, table string) (n int) {
	t.Helper()
	if err := site.DB.Pool.QueryRow(t.Context(), `SELECT count(*) FROM `+table).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestWipeOfRedisLosesNoCodeThatWasShown(t *testing.T) {
	t.Parallel()
	for name, killed := range map[string]bool{"the API lives": false, "the API is killed with it": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := rig.New(t)
			api, codes := site.StartAPI(), newShown(t)
			api.Sale("spring", "", 200)
			codes.sell(api.API, 60)
			if killed {
				api.Kill()
			}
			site.Redis.FlushAll(t.Context())
			if killed {
				api = site.StartAPI()
			}

			if again := rig.As[ledger.Claim](insist(t, api.For("u0"), "spring").Want(http.StatusOK)); codes.users[again.Code] != "u0" {
				t.Errorf("a repeat gave %+v", again)
			}
			codes.sell(api.API, 150)
			if got := api.View("spring").Stock; len(codes.users) != 200 || got.Claimed != 200 || got.SetAside != 0 {
				t.Errorf("%d codes were shown, and the stock is %+v", len(codes.users), got)
			}
			codes.wantAllInLedger(api.API)
			api.WantSound("spring")
		})
	}
}

func TestLosingOnlyTheQueueLosesNoUnit(t *testing.T) {
	t.Parallel()
	for name, queued := range map[string]int{"some units are left": 3, "it had the last unit": 8} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := rig.New(t)
			api, codes := site.Serve(), newShown(t)
			api.Sale("spring", "", 10)
			codes.sell(api, 2)
			api.Ledger("spring")
			lost := loseQueuedClaims(t, site, queued)

			testbed.Eventually(t, "every unit is sold", func() bool {
				codes.sell(api, 1)
				return len(codes.users) == 10
			})
			api.For(user(0)).Get(lost[0].Header.Get("Location")).Refused(http.StatusNotFound, "not_found")
			codes.wantAllInLedger(api)
			api.WantSound("spring")
		})
	}
}

func TestUserWhoseQueuedClaimWasLostCanClaimAgain(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	api.Sale("spring", "", 1)
	loseQueuedClaims(t, site, 1)
	testbed.Eventually(t, "the user gets the code, with no worker and nobody else asking", func() bool {
		return strings.Contains(string(api.For(user(0)).Claim("spring").Body), "SPRING-0")
	})
}

// loseQueuedClaims lets n users claim "spring", and then loses their entries and the API that had them.
func loseQueuedClaims(t *testing.T, site *rig.Site, n int) []rig.Answer {
	t.Helper()
	doomed, release := site.StartAPI(), site.BlockDrains()
	lost := rig.Crowd(n, n, func(i int) rig.Answer { return doomed.For(user(i)).Claim("spring") })
	wantOutcomes(t, lost, map[string]int{"Accepted": n})
	doomed.Kill()
	if site.Redis.Client.Del(t.Context(), stock.Shard{Coupon: "spring"}.Lane().Queue()).Val() != 1 {
		t.Fatal("there was no queue")
	}
	release()
	return lost
}

func TestUnitsThatAreSetAsideComeBackOnlyByARestock(t *testing.T) {
	t.Parallel()
	const units, aside = 10, 4
	site := rig.New(t)
	api, codes := site.StartAPI("DOORBUSTER_WEBHOOK_ALLOW_PRIVATE=true"), newShown(t)
	worker := site.StartWorker()
	api.Admin().Post("/v1/admin/webhooks", `{"url": "http://`+testbed.FreeAddr(t)+`/", "events": ["stock.set_aside"], "paused": true}`).Want(http.StatusCreated)
	api.Sale("spring", "", units)
	err := store.Tx(t.Context(), site.DB.Pool, func(tx pgx.Tx) error { // as an upgrade does
		ops, err := oplog.Lock(t.Context(), tx, "spring")
		if err == nil {
			_, err = ledger.SetAside(t.Context(), tx, ops, []stock.Span{{First: 0, Count: aside}})
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	api.Admin().Post("/v1/admin/coupons/spring/rebuild", "").Want(http.StatusOK)

	codes.sell(api.API, units)
	codes.wantAllInLedger(api.API)
	if got, want := api.View("spring").Stock, (catalog.Stock{Total: units, Offline: aside, SetAside: aside, Claimed: units - aside}); got != want {
		t.Errorf("the stock is %+v, want %+v", got, want)
	}
	const batch = "/v1/admin/coupons/spring/batches/1"
	for says, answer := range map[string]rig.Answer{
		fmt.Sprint("Units set aside: ", aside):          api.Admin().Get("/v1/admin/coupons/spring"),
		fmt.Sprint(`"set_aside":`, aside):               api.Admin().Get("/v1/admin/coupons/spring/audit"),
		fmt.Sprint(`"unclaimed":0,"set_aside":`, aside): api.Admin().Get("/v1/admin/coupons/spring/report"),
		`"set_aside":true`:                              api.Admin().Post("/v1/admin/codes/lookup", `{"code": "SPRING-0"}`),
		"SPRING-0,set_aside":                            api.Admin().Get(batch + "/codes"),
	} {
		if !strings.Contains(string(answer.Body), says) {
			t.Errorf("want %s in %v", says, answer)
		}
	}
	testbed.Eventually(t, "the metric and the webhook tell of it", func() bool {
		return strings.Contains(string(worker.Metrics.Anybody().Get("/metrics").Body), fmt.Sprint("doorbuster_set_aside_units ", aside)) &&
			countRows(t, site, fmt.Sprintf(`webhook_deliveries WHERE convert_from(body, 'UTF8') LIKE '%%stock.set_aside%%"units":%d,%%'`, aside)) == 1
	})

	api.Admin().Patch(batch, `{"online": false}`).Want(http.StatusOK)
	api.Admin().Patch(batch, `{"online": true}`).Want(http.StatusOK)
	api.For("late").Claim("spring").Refused(http.StatusConflict, "sold_out")
	for range 2 {
		api.Admin().Post("/v1/admin/coupons/spring/restock", "").Want(http.StatusOK)
		if got, want := api.View("spring").Stock, (catalog.Stock{Total: units, Available: aside, Claimed: units - aside}); got != want {
			t.Errorf("after a restock the stock is %+v, want %+v", got, want)
		}
	}
	api.For("late").Claim("spring").Want(http.StatusCreated)
	api.WantSound("spring")
}
