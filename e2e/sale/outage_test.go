package sale

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

func TestSaleGoesOnToItsLastUnitWithNoWorker(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	for _, shards := range []int{1, 4} {
		id := fmt.Sprint("in", shards)
		api.Sale(id, fmt.Sprint(`"shards": `, shards), 12)
		var won []rig.Answer
		for _, name := range usersOfShard(id, shards, 0, 12) { // so that all the stock has to move
			won = append(won, api.For(name).Claim(id).Want(http.StatusCreated))
		}
		wantOutcomes(t, rig.Crowd(20, 4, func(i int) rig.Answer { return api.For(user(i)).Claim(id) }), map[string]int{"sold_out": 20})
		wantLedger(t, api.Ledger(id), won)
		api.WantSound(id)
	}
}

// usersOfShard returns n users whom one shard of a coupon serves.
func usersOfShard(coupon string, shards, index, n int) (users []string) {
	for i := 0; len(users) < n; i++ {
		if name := fmt.Sprint("local-", i); stock.ShardOf(coupon, name, shards).Index == index {
			users = append(users, name)
		}
	}
	return users
}

// wantPending checks an answer of 202, and that its Location says the same.
func wantPending(t *testing.T, api *rig.API, accepted rig.Answer) {
	t.Helper()
	told := rig.As[ledger.Claim](accepted.Want(http.StatusAccepted))
	polled := rig.As[ledger.Claim](api.For(told.User).Get(accepted.Header.Get("Location")).Want(http.StatusOK))
	for _, c := range []ledger.Claim{told, polled} {
		if c.ID != told.ID || c.Status != ledger.Pending || c.Code != "" {
			t.Fatalf("after %v the claim is %+v", accepted, c)
		}
	}
}

// awaitCodes polls the Location of each answer of 202 until it gives a code, and returns those answers.
func awaitCodes(t *testing.T, api *rig.API, accepted []rig.Answer) (final []rig.Answer) {
	t.Helper()
	for _, a := range accepted {
		var polled rig.Answer
		testbed.Eventually(t, "a pending claim is decided", func() bool {
			polled = api.For(rig.As[ledger.Claim](a).User).Get(a.Header.Get("Location"))
			return polled.Status != http.StatusServiceUnavailable && rig.As[ledger.Claim](polled.Want(http.StatusOK)).Status != ledger.Pending
		})
		final = append(final, polled)
	}
	return final
}

func TestWinnersKeepTheirUnitsWhilePostgreSQLIsDown(t *testing.T) {
	t.Parallel()
	for _, shards := range []int{1, 4} {
		t.Run(fmt.Sprint(shards, " shards"), func(t *testing.T) {
			t.Parallel()
			site := rig.New(t)
			link, through := site.PostgresLink()
			api := site.Serve(through)
			api.Sale("spring", fmt.Sprint(`"shards": `, shards), 8)
			link.Cut()

			var accepted []rig.Answer
			for index := range shards {
				for _, name := range usersOfShard("spring", shards, index, 8/shards) {
					accepted = append(accepted, api.For(name).Claim("spring"))
					wantPending(t, api, accepted[len(accepted)-1])
				}
			}
			wantOutcomes(t, rig.Crowd(40, 8, func(i int) rig.Answer { return api.For(user(i)).Claim("spring") }), map[string]int{"sold_out": 40})
			for _, a := range accepted {
				wantPending(t, api, a)
				first := rig.As[ledger.Claim](a)
				if again := api.For(first.User).Claim("spring").Want(http.StatusAccepted); rig.As[ledger.Claim](again).ID != first.ID {
					t.Errorf("after %v a repeat gave %v", a, again)
				}
			}

			link.Mend()
			final := awaitCodes(t, api, accepted)
			wantLedger(t, api.Ledger("spring"), final)
			api.WantSound("spring")
		})
	}
}

func TestRepeatOfARecordedClaimCanBePolledWhilePostgreSQLIsDown(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	link, through := site.PostgresLink()
	api := site.Serve(through)
	api.Sale("spring", "", 1)
	api.For("ann").Claim("spring").Want(http.StatusCreated)
	api.Ledger("spring")
	link.Cut()
	again := api.For("ann").Claim("spring").Want(http.StatusAccepted)
	if polled := api.For("ann").Get(again.Header.Get("Location")); polled.Status == http.StatusNotFound {
		t.Error(polled)
	}
	link.Mend()
	final := awaitCodes(t, api, []rig.Answer{again})
	wantLedger(t, api.Ledger("spring"), final)
}

func TestWaitingWinnersGetNoLoserOrRepeatRefused(t *testing.T) {
	t.Parallel()
	const places, winners = 8, 40
	site := rig.New(t)
	api := site.Serve(func(s *app.Settings) { s.MaxInFlight = places })
	api.Sale("spring", "", winners+1)
	early := api.For("early").Claim("spring").Want(http.StatusCreated)
	release := site.BlockDrains()

	// One by one, so that they take places only by waiting.
	answered := make(chan rig.Answer, winners)
	for i := range winners {
		go func() { answered <- api.For(user(i)).Claim("spring") }()
		testbed.Eventually(t, "the claim is made", func() bool { return api.View("spring").Stock.Claimed == int64(i+2) })
		if i >= places-1 {
			api.For("early").Claim("spring").Want(http.StatusOK)
		}
	}
	var accepted []rig.Answer
	for len(accepted) < winners {
		api.For("loser").Claim("spring").Refused(http.StatusConflict, "sold_out")
		api.For("early").Claim("spring").Want(http.StatusOK)
		accepted = append(accepted, (<-answered).Want(http.StatusAccepted))
	}

	release()
	final := append(awaitCodes(t, api, accepted), early)
	wantLedger(t, api.Ledger("spring"), final)
}

func TestQuanRetryAfterAFaultHasTheCode(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	link, through := site.PostgresLink()
	api := site.Serve(through)
	api.Sale("7", "", 1)
	type reply struct {
		Errno int
		Msg   string
		Data  struct{ UID, QuanID, BatchKey, Coupon string }
	}
	fetch := func() reply {
		return rig.As[reply](api.Service().Get("/quan/fetch?quanId=7&uid=ann").Want(http.StatusOK))
	}

	link.Cut()
	got := fetch()
	if got.Errno != 1 || got.Data.Coupon != "" {
		t.Fatalf("with PostgreSQL down the answer is %+v", got)
	}
	link.Mend()
	testbed.Eventually(t, "the fault is over", func() bool {
		got = fetch()
		return got.Errno != 1
	})
	if fmt.Sprint(got) != "{-1 已经领取过 {ann 7 1 7-0}}" {
		t.Errorf("the retry gave %+v", got)
	}
}

func TestWhatIsRecordedCanBeReadAndRedeemedWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	api.Sale("spring", "", 2)
	won := rig.As[ledger.Claim](api.For("ann").Claim("spring").Want(http.StatusCreated))
	site.Redis.Kill()

	const coupon, order = "/v1/admin/coupons/spring", `{"code": "SPRING-0", "order_ref": "o1"}`
	for _, c := range []struct {
		answer rig.Answer
		says   string
	}{
		{api.Shopper("ann").Get("/v1/me/claims"), "SPRING-0"},
		{api.Shopper("ann").Get(claimPath(won)), "SPRING-0"},
		{api.Admin().Get("/v1/admin/users/ann/claims"), "SPRING-0"},
		{api.Admin().Get(coupon + "/report"), `"confirmed":1`},
		{api.Admin().Get(coupon + "/claims"), "SPRING-0"},
		{api.Admin().Get(coupon + "/claims?format=csv"), "SPRING-0"},
		{api.Admin().Get(coupon + "/batches/1/codes"), "SPRING-1"},
		{api.Admin().Post("/v1/admin/codes/lookup", `{"code": "SPRING-0"}`), `"ann"`},
		{api.Service().Post("/v1/codes/check", `{"code": "SPRING-0"}`), `"redeemable":true`},
		{api.Service().Post("/v1/codes/redeem", order), `"status":"redeemed"`},
		{api.Service().Post("/v1/codes/rollback", order), `"status":"confirmed"`},
	} {
		if c.answer.Status != http.StatusOK || !strings.Contains(string(c.answer.Body), c.says) {
			t.Errorf("want %s; %v", c.says, c.answer)
		}
	}
	api.Service().Post("/v1/codes/check", `{"code": "GUESS"}`).Refused(http.StatusNotFound, "not_found")
	api.For("bob").Claim("spring").Refused(http.StatusServiceUnavailable, "unavailable")
}
