package sale

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

var drainedClaims = regexp.MustCompile(`doorbuster_drained_claims_total{result="confirmed"} (\d+)`)

func TestRushThroughTwoInstancesSellsEachCodeOnce(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	apis := []*rig.Process{site.StartAPI(), site.StartAPI()}
	worker := site.StartWorker()
	apis[0].Sale("rush", "", 5000)

	answers := rig.Crowd(20_000, 256, func(i int) rig.Answer { return apis[i%2].Shopper(user(i)).Claim("rush") })

	wantOutcomes(t, answers, map[string]int{"Created": 5000, "sold_out": 15_000})
	wantLedger(t, apis[1].Ledger("rush"), answers)
	drained := 0 // an API stands in for a worker that is slow
	for _, p := range append(apis, worker) {
		if match := drainedClaims.FindSubmatch(p.Metrics.Anybody().Get("/metrics").Body); match != nil {
			n, _ := strconv.Atoi(string(match[1])) // they are digits
			drained += n
		}
		for _, secret := range []string{rig.AdminKey, rig.JWTSecret, "RUSH-", "eyJ"} {
			if strings.Contains(p.Output(), secret) {
				t.Errorf("%q is in a log", secret)
			}
		}
	}
	if drained != 5000 {
		t.Errorf("the metrics count %d recorded claims", drained)
	}
}

func TestSmallSale(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.StartAPI()
	site.StartWorker()

	t.Run("120 users on 4 codes give 4 winners, who get the same code again", func(t *testing.T) {
		api.Sale("four", "", 4)
		claim := func(i int) rig.Answer { return api.Shopper(user(i)).Claim("four") }
		answers := rig.Crowd(120, 120, claim)
		wantOutcomes(t, answers, map[string]int{"Created": 4, "sold_out": 116})
		again := rig.Crowd(120, 120, claim)
		wantOutcomes(t, again, map[string]int{"OK": 4, "sold_out": 116})
		wantLedger(t, api.Ledger("four"), answers)
		wantLedger(t, api.Ledger("four"), again)
	})

	t.Run("50 requests of one user use one unit", func(t *testing.T) {
		api.Sale("eager", "", 10)
		answers := rig.Crowd(50, 50, func(int) rig.Answer { return api.Shopper("ann").Claim("eager") })
		wantOutcomes(t, answers, map[string]int{"Created": 1, "OK": 49})
		wantLedger(t, api.Ledger("eager"), answers)
		if stock := api.View("eager").Stock; stock.Available != 9 {
			t.Errorf("stock is %+v", stock)
		}
	})

	t.Run("a closed sale uses no unit", func(t *testing.T) {
		hourFromNow := func(hours int) string {
			return `"` + time.Now().Add(time.Duration(hours)*time.Hour).Format(time.RFC3339) + `"`
		}
		for reason, fields := range map[string]string{
			"not_started": `"starts_at": ` + hourFromNow(1),
			"ended":       `"ends_at": ` + hourFromNow(-1),
			"paused":      `"paused": true`,
		} {
			api.Sale(reason, fields, 3)
			api.For("ann").Claim(reason).Refused(http.StatusConflict, reason)
			if stock := api.View(reason).Stock; stock.Available != 3 || stock.Claimed != 0 {
				t.Errorf("%s: stock is %+v", reason, stock)
			}
		}
		api.Sale("offline", "", 0)
		api.Admin().Post("/v1/admin/coupons/offline/batches", "OFF-1\nOFF-2\n").Want(http.StatusCreated)
		api.For("ann").Claim("offline").Refused(http.StatusConflict, "sold_out")
		if stock := api.View("offline").Stock; stock.Offline != 2 || stock.Claimed != 0 {
			t.Errorf("stock is %+v", stock)
		}
	})
}

// claimUntilAnswered retries as a front end does.
func claimUntilAnswered(t *testing.T, api *rig.Process, user, coupon string) (a rig.Answer) {
	testbed.Eventually(t, "the claim is answered", func() bool {
		a = api.For(user).Claim(coupon)
		return a.Err == nil && a.Status != http.StatusServiceUnavailable && a.Status != http.StatusAccepted
	})
	return a
}

func TestKilledAPILosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	doomed, spare := site.StartAPI("DOORBUSTER_CRASH_AT=claim.called:5"), site.StartAPI()
	site.StartWorker()
	spare.Sale("kill", "", 400)

	answers := rig.Crowd(400, 32, func(i int) rig.Answer {
		if a := doomed.For(user(i)).Claim("kill"); a.Err == nil {
			return a
		}
		return claimUntilAnswered(t, spare, user(i), "kill")
	})

	// The claims of the call that it died in were made, and come back as repeats.
	if outcomes := rig.Outcomes(answers); !doomed.Crashed() || outcomes["OK"] == 0 || outcomes["OK"]+outcomes["Created"] != 400 {
		t.Fatalf("crashed: %t; outcomes: %v", doomed.Crashed(), outcomes)
	}
	wantLedger(t, spare.Ledger("kill"), answers)
}

func TestWorkerKilledBetweenCommitAndRemovalDoublesNothing(t *testing.T) {
	t.Parallel()
	const claims = 100
	site := rig.New(t)
	api := site.StartAPI()
	api.Sale("replay", "", claims)
	release := site.BlockDrains()
	wantOutcomes(t, rig.Crowd(claims, claims, func(i int) rig.Answer { return api.For(user(i)).Claim("replay") }), map[string]int{"Accepted": claims})
	api.Kill() // or it would drain them itself
	release()

	doomed := site.Launch("worker", "DOORBUSTER_CRASH_AT=drain.committed")
	doomed.Wait()
	api = site.StartAPI()
	if committed, queued := countRows(t, site, "claims"), api.View("replay").Stock.Queued; !doomed.Crashed() || committed != claims || queued != claims {
		t.Fatalf("crashed: %t, with %d committed and %d queued", doomed.Crashed(), committed, queued)
	}

	site.StartWorker()
	recorded := api.Ledger("replay")
	wantLedger(t, recorded, rig.Crowd(claims, 16, func(i int) rig.Answer { return api.For(user(i)).Claim("replay") }))
	if rebuilt := countRows(t, site, "layouts WHERE generation > 1"); len(recorded) != claims || rebuilt != 0 {
		t.Errorf("%d claims are recorded, and %d coupons were rebuilt", len(recorded), rebuilt)
	}
}

func TestLostReplyFromRedisCostsNoSecondUnit(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	proxy := testbed.Proxy(t, site.Redis.Addr)
	api := site.StartAPI("DOORBUSTER_REDIS_URL=" + strings.Replace(site.Redis.URL, site.Redis.Addr, proxy.Addr, 1))
	site.StartWorker()
	api.Sale("lossy", `"per_user_limit": 5`, 10) // so that a second run of the script could take another
	first := api.For("loads-the-script").Claim("lossy").Want(http.StatusCreated)

	proxy.LoseReply("unlucky")
	second := api.For("unlucky").Claim("lossy").Want(http.StatusCreated)

	if stock := api.View("lossy").Stock; proxy.Faults() != 1 || stock.Claimed != 2 {
		t.Fatalf("%d replies were lost, and stock is %+v", proxy.Faults(), stock)
	}
	wantLedger(t, api.Ledger("lossy"), []rig.Answer{first, second})
}

func TestTerminatedAPIFinishesWhatIsInFlight(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api, spare := site.StartAPI(), site.StartAPI()
	api.Sale("slow", "", 1)

	release := site.BlockDrains() // the answer waits for the ledger, which keeps it in flight
	answered := make(chan rig.Answer)
	go func() { answered <- api.For("ann").Claim("slow") }()
	testbed.Eventually(t, "the claim is made", func() bool { return spare.View("slow").Stock.Claimed == 1 })
	api.Signal(syscall.SIGTERM)

	accepted := (<-answered).Want(http.StatusAccepted)
	if code := api.Wait(); code != 0 || rig.As[ledger.Claim](accepted).Code != "" {
		t.Fatalf("exit code %d after %v", code, accepted)
	}
	release()
	worker := site.StartWorker()
	testbed.Eventually(t, "the claim is confirmed", func() bool {
		return rig.As[ledger.Claim](spare.For("ann").Get(accepted.Header.Get("Location"))).Code == "SLOW-0"
	})
	worker.Signal(syscall.SIGTERM)
	if worker.Wait() != 0 {
		t.Errorf("the worker did not end cleanly:\n%s", worker.Output())
	}
}
