package sale

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/stock"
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

func wantCleanAudit(t *testing.T, api *rig.API) audit.Report {
	t.Helper()
	answer := api.Admin().Get("/v1/admin/coupons/spring/audit")
	report := rig.As[audit.Report](answer)
	if !report.OK {
		t.Error(answer)
	}
	return report
}

func countRows(t *testing.T, site *rig.Site, table string) (n int) {
	t.Helper()
	if err := site.DB.Pool.QueryRow(t.Context(), `SELECT count(*) FROM `+table).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestWipeLosesNoClaimWhileTheAPILives(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api, codes := site.Serve(), newShown(t)
	api.Sale("spring", "", 1000)
	codes.sell(api, 300)
	site.Redis.FlushAll(t.Context())

	// Until the claims are back, nothing may pass for an answer.
	for asked := false; !asked; {
		wallet, check := api.For("u0").Get("/v1/me/claims"), api.Service().Post("/v1/codes/check", `{"code": "SPRING-0"}`)
		if wallet.Status != http.StatusServiceUnavailable && !strings.Contains(string(wallet.Want(http.StatusOK).Body), "SPRING-") {
			t.Fatal(wallet)
		}
		if check.Status != http.StatusServiceUnavailable {
			check.Want(http.StatusOK)
		}
		asked = wallet.Status == http.StatusOK && check.Status == http.StatusOK
	}
	if sold := codes.sell(api, 720); sold != 700 {
		t.Errorf("%d more were sold, want 700", sold)
	}
	site.Work()
	codes.wantAllInLedger(api)
	wantCleanAudit(t, api)
}

func TestWitnessRecoversItsClaimsWithNobodyAsking(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api, codes := site.Serve(), newShown(t)
	api.Sale("spring", "", 10)
	codes.sell(api, 3)
	lane := stock.Shard{Coupon: "spring"}.Lane()
	site.Redis.Client.Del(t.Context(), lane.Queue(), lane.Key("backlog")) // the shard still looks sound
	testbed.Eventually(t, "the claims are recorded", func() bool { return countRows(t, site, "claims") == 3 })
	codes.sell(api, 8)
	site.Work()
	codes.wantAllInLedger(api)
}

func TestUnitsAreSetAsideWhenRedisAndTheAPIAreLostTogether(t *testing.T) {
	t.Parallel()
	const units, early = 200, 30
	site := rig.New(t)
	doomed, codes := site.StartAPI("DOORBUSTER_WEBHOOK_ALLOW_PRIVATE=true"), newShown(t)
	doomed.Admin().Post("/v1/admin/webhooks", `{"url": "http://127.0.0.1:9/", "events": ["stock.set_aside"], "paused": true}`).Want(http.StatusCreated)
	doomed.Sale("spring", "", units)
	codes.sell(doomed.API, early)
	doomed.Kill()
	site.Redis.FlushAll(t.Context())

	api, worker := site.Serve(), site.StartWorker()
	sold := codes.sell(api, units)
	api.Ledger("spring")
	view := api.View("spring")
	aside := view.Stock.SetAside
	if want := (catalog.Stock{Total: units, Offline: aside, SetAside: aside, Claimed: int64(sold)}); view.Stock != want || aside+int64(sold) != units {
		t.Errorf("%d more were sold, and the stock is %+v", sold, view.Stock)
	}
	if aside < early || aside > 3*early || wantCleanAudit(t, api).SetAside != aside {
		t.Errorf("%d units are set aside after %d claims", aside, early)
	}
	batch := "/v1/admin/coupons/spring/batches/" + rig.As[struct{ Items []struct{ ID string } }](api.Admin().Get("/v1/admin/coupons/spring/batches")).Items[0].ID
	for says, answer := range map[string]rig.Answer{
		fmt.Sprint("Units set aside: ", aside):           api.Admin().Get("/v1/admin/coupons/spring"),
		fmt.Sprint("doorbuster_set_aside_units ", aside): worker.Metrics.Anybody().Get("/metrics"),
		fmt.Sprint(`"unclaimed":0,"set_aside":`, aside):  api.Admin().Get("/v1/admin/coupons/spring/report"),
		`"set_aside":true`:                               api.Admin().Post("/v1/admin/codes/lookup", `{"code": "SPRING-0"}`),
		"SPRING-0,set_aside":                             api.Admin().Get(batch + "/codes"),
	} {
		if !strings.Contains(string(answer.Body), says) {
			t.Errorf("want %s in %v", says, answer)
		}
	}
	testbed.Eventually(t, "the webhook has its event", func() bool {
		return countRows(t, site, fmt.Sprintf(`webhook_deliveries WHERE convert_from(body, 'UTF8') LIKE '%%stock.set_aside%%"units":%d,%%'`, aside)) == 1
	})

	// Only a restock brings them back.
	api.Admin().Patch(batch, `{"online": false}`).Want(http.StatusOK)
	api.Admin().Patch(batch, `{"online": true}`).Want(http.StatusOK)
	api.Admin().Post("/v1/admin/coupons/spring/rebuild", "").Want(http.StatusOK)
	api.For("late").Claim("spring").Refused(http.StatusConflict, "sold_out")
	for range 2 {
		api.Admin().Post("/v1/admin/coupons/spring/restock", "").Want(http.StatusOK)
		if got, want := api.View("spring").Stock, (catalog.Stock{Total: units, Available: aside, Claimed: int64(sold)}); got != want {
			t.Errorf("after a restock the stock is %+v, want %+v", got, want)
		}
	}
	api.For("late").Claim("spring").Want(http.StatusCreated)
	wantCleanAudit(t, api)
}

func TestNothingIsSetAsideAfterRestOrACleanStop(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, *rig.Site, *rig.Process){
		"idle and drained": func(t *testing.T, site *rig.Site, api *rig.Process) {
			defer site.Work()()
			testbed.Eventually(t, "the mark has gone", func() bool { return countRows(t, site, "marks") == 0 })
			api.Kill()
		},
		"stopped": func(_ *testing.T, _ *rig.Site, api *rig.Process) {
			api.Signal(syscall.SIGTERM)
			api.Wait()
		},
		"stopped after Redis": func(_ *testing.T, site *rig.Site, api *rig.Process) {
			site.Redis.Kill()
			api.Signal(syscall.SIGTERM)
			api.Wait()
			site.Redis.Start()
		},
		"dead for a while": func(t *testing.T, site *rig.Site, api *rig.Process) {
			api.Kill()
			defer site.Work()()
			testbed.Eventually(t, "the witness is dismissed", func() bool { return countRows(t, site, "witnesses") == 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := rig.New(t)
			first, codes := site.StartAPI(), newShown(t)
			first.Sale("spring", "", 40)
			codes.sell(first.API, 10)
			end(t, site, first)
			site.Redis.FlushAll(t.Context())
			api := site.Serve()
			if sold := codes.sell(api, 40); sold != 30 {
				t.Errorf("%d more were sold, want 30", sold)
			}
			site.Work()
			codes.wantAllInLedger(api)
		})
	}
}

func TestRepeatIsVouchedForByTheAPIThatAnswersIt(t *testing.T) {
	t.Parallel()
	for name, ask := range map[string]func(rig.Caller) rig.Answer{
		"claim":  func(c rig.Caller) rig.Answer { return c.Claim("spring") },
		"wallet": func(c rig.Caller) rig.Answer { return c.Get("/v1/me/claims") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := rig.New(t)
			doomed, api := site.StartAPI(), site.Serve()
			api.Sale("spring", "", 10)
			doomed.For("ann").Claim("spring").Want(http.StatusCreated)
			doomed.Kill()
			ask(api.For("ann")).Want(http.StatusOK)
			site.Redis.FlushAll(t.Context())
			if got := insist(t, api.For("ann"), "spring").Want(http.StatusOK); rig.As[ledger.Claim](got).Code != "SPRING-0" {
				t.Error(got)
			}
		})
	}
}

func TestWalletRefusesWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	api.Sale("spring", "", 1)
	api.For("ann").Claim("spring").Want(http.StatusCreated)
	site.Redis.Kill()
	api.For("ann").Get("/v1/me/claims").Refused(http.StatusServiceUnavailable, "unavailable")
}
