package sale

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

const spring = "/v1/admin/coupons/spring"

// past is a site without a worker, whose Redis gets older keys put back.
type past struct {
	*rig.API
	*rig.Site
	t     *testing.T
	first *rig.Process
	fresh bool
}

// inThePast runs a test under an API that has seen the newer keys, and under one that has not.
func inThePast(t *testing.T, test func(t *testing.T, p *past)) {
	t.Helper()
	t.Parallel()
	for name, fresh := range map[string]bool{"same API": false, "fresh API": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := rig.New(t)
			first := site.StartAPI()
			test(t, &past{API: first.API, Site: site, t: t, first: first, fresh: fresh})
		})
	}
}

// goBackAfter makes a change, and then puts back the keys from before it.
func (p *past) goBackAfter(change func()) {
	p.t.Helper()
	p.Ledger("spring")
	putBack := p.SaveRedis()
	change()
	p.Ledger("spring")
	if p.fresh {
		p.first.Kill()
	}
	putBack()
	if p.fresh {
		p.API = p.StartAPI().API
	}
}

// claim asks again after a 503.
func (p *past) claim(who rig.Caller) rig.Answer {
	p.t.Helper()
	return insist(p.t, who, "spring")
}

// wantStanding compares the claims that stand with ones such as "ann SPRING-0".
func (p *past) wantStanding(want ...string) {
	p.t.Helper()
	var got []string
	for _, c := range p.Ledger("spring") {
		if !c.Status.Over() {
			got = append(got, c.User+" "+c.Code)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		p.t.Errorf("the ledger has %q, want %q", got, want)
	}
	testbed.Eventually(p.t, "the coupon passes its audit", func() bool {
		a := p.Admin().Get(spring + "/audit")
		return a.Status == http.StatusOK && rig.As[struct{ OK bool }](a).OK
	})
}

func TestOlderKeysDoNotEndAPause(t *testing.T) {
	inThePast(t, func(_ *testing.T, p *past) {
		p.Sale("spring", "", 3)
		p.goBackAfter(func() {
			p.Admin().Patch(spring, `{"paused": true}`).Want(http.StatusOK)
			p.For("ann").Claim("spring").Refused(http.StatusConflict, "paused")
		})
		p.claim(p.For("ann")).Refused(http.StatusConflict, "paused")
		p.wantStanding()
	})
}

func TestOlderKeysDoNotReviveAnArchivedCoupon(t *testing.T) {
	inThePast(t, func(_ *testing.T, p *past) {
		p.Sale("spring", "", 3)
		p.goBackAfter(func() {
			p.For("ann").Claim("spring").Want(http.StatusCreated)
			p.Admin().Delete(spring).Want(http.StatusOK)
		})
		p.claim(p.For("bob")).Refused(http.StatusConflict, "ended")
		p.claim(p.For("ann")).Want(http.StatusOK)
		p.wantStanding("ann SPRING-0")
	})
}

func TestAReconcileDropsTheShardsThatOlderKeysBringBack(t *testing.T) {
	inThePast(t, func(t *testing.T, p *past) {
		p.Sale("spring", `"shards": 4`, 8)
		p.goBackAfter(func() { p.Admin().Patch(spring, `{"shards": 1}`).Want(http.StatusOK) })
		p.Admin().Post(spring+"/rebuild", "").Want(http.StatusOK)
		if head := (stock.Shard{Coupon: "spring", Index: 3}).Head(); len(p.KeysWith(head)) > 0 {
			t.Errorf("Redis still has %s", head)
		}
	})
}

func TestOlderKeysDoNotWaiveAPrice(t *testing.T) {
	inThePast(t, func(t *testing.T, p *past) {
		p.Sale("spring", "", 3)
		p.Service().Post("/v1/users/rich/points", `{"amount": 150, "ref": "r"}`).Want(http.StatusOK)
		p.goBackAfter(func() { p.Admin().Patch(spring, `{"points_cost": 100}`).Want(http.StatusOK) })
		p.claim(p.For("poor")).Refused(http.StatusConflict, "insufficient_points")
		if a := p.claim(p.For("rich")).Want(http.StatusCreated); rig.As[ledger.Claim](a).Points != 100 {
			t.Error(a)
		}
		p.wantStanding("rich SPRING-0")
	})
}

func TestOlderKeysDoNotSellADeletedBatch(t *testing.T) {
	inThePast(t, func(_ *testing.T, p *past) {
		p.Sale("spring", "", 1)
		p.goBackAfter(func() { p.Admin().Delete(spring + "/batches/1").Want(http.StatusOK) })
		p.claim(p.For("ann")).Refused(http.StatusConflict, "sold_out")
		p.wantStanding()
	})
}

func TestOlderKeysDoNotSellACodeThatHasMovedToAnotherCoupon(t *testing.T) {
	inThePast(t, func(t *testing.T, p *past) {
		p.Sale("spring", "", 1)
		p.Sale("autumn", "", 0)
		p.goBackAfter(func() {
			p.Admin().Delete(spring + "/batches/1").Want(http.StatusOK)
			p.Admin().Post("/v1/admin/coupons/autumn/batches?online=true", "SPRING-0\n").Want(http.StatusCreated)
			p.For("bob").Claim("autumn").Want(http.StatusCreated)
		})
		p.claim(p.For("ann")).Refused(http.StatusConflict, "sold_out")
		insist(t, p.For("cy"), "autumn").Refused(http.StatusConflict, "sold_out")
		if a := p.Service().Post("/v1/codes/check", `{"code": "SPRING-0"}`).Want(http.StatusOK); rig.As[ledger.Claim](a).User != "bob" {
			t.Error(a)
		}
		p.wantStanding()
	})
}

func TestOlderKeysDoNotSellABatchThatIsOffline(t *testing.T) {
	inThePast(t, func(_ *testing.T, p *past) {
		p.Sale("spring", "", 1)
		p.goBackAfter(func() { p.Admin().Patch(spring+"/batches/1", `{"online": false}`).Want(http.StatusOK) })
		p.claim(p.For("ann")).Refused(http.StatusConflict, "sold_out")
		p.wantStanding()
	})
}

func TestOlderKeysDoNotKeepARestockedCouponSoldOut(t *testing.T) {
	inThePast(t, func(t *testing.T, p *past) {
		p.Sale("spring", "", 1)
		p.For("ann").Claim("spring").Want(http.StatusCreated)
		p.goBackAfter(func() { p.Admin().Post(spring+"/batches?online=true", "MORE\n").Want(http.StatusCreated) })
		testbed.Eventually(t, "the new code is sold", func() bool { return p.For("bob").Claim("spring").Status == http.StatusCreated })
		p.wantStanding("ann SPRING-0", "bob MORE")
	})
}

func TestOlderKeysGiveAWinnerTheSameClaimAndNobodyElseTheirCode(t *testing.T) {
	t.Parallel()
	for _, first := range []string{"ann", "bob"} {
		t.Run(first+" asks first", func(t *testing.T) {
			inThePast(t, func(t *testing.T, p *past) {
				p.Sale("spring", "", 3)
				var won rig.Answer
				p.goBackAfter(func() { won = p.For("ann").Claim("spring").Want(http.StatusCreated) })
				if first == "bob" {
					p.claim(p.For("bob")).Want(http.StatusCreated)
				}
				if again := p.claim(p.For("ann")).Want(http.StatusOK); string(again.Body) != string(won.Body) {
					t.Errorf("after %v a repeat gave %v", won, again)
				}
				p.claim(p.For("bob"))
				p.wantStanding("ann SPRING-0", "bob SPRING-1")
			})
		})
	}
}

// winSecondUnit has ann buy the second unit, and leaves the first free. The ledger
// then cannot reject a claim from older keys merely because its unit is taken.
func (p *past) winSecondUnit(ann rig.Caller) (paid rig.Answer) {
	p.t.Helper()
	path := func(a rig.Answer) string {
		return fmt.Sprint("/v1/claims/", rig.As[ledger.Claim](a.Want(http.StatusCreated)).ID)
	}
	passerBy := p.For("passer-by").With("X-User-IP", "192.0.2.99")
	first, second := path(passerBy.Claim("spring")), path(ann.Claim("spring"))
	p.Service().Post(first+"/cancel", "{}").Want(http.StatusOK)
	return p.Service().Post(second+"/pay", "{}").Want(http.StatusOK)
}

func TestOlderKeysLetNoUserWinTwice(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ limit, key string }{"at the limit": {"1", ""}, "with one idempotency key": {"3", "basket"}} {
		t.Run(name, func(t *testing.T) {
			inThePast(t, func(t *testing.T, p *past) {
				ann := func() rig.Caller { return p.For("ann").With("Idempotency-Key", c.key) }
				p.Sale("spring", `"hold_seconds": 600, "per_user_limit": `+c.limit, 5)
				var won rig.Answer
				p.goBackAfter(func() { won = p.winSecondUnit(ann()) })
				if again := p.claim(ann()).Want(http.StatusOK); rig.As[ledger.Claim](again).ID != rig.As[ledger.Claim](won).ID {
					t.Errorf("after %v a repeat gave %v", won, again)
				}
				p.wantStanding("ann SPRING-1")
			})
		})
	}
}

func TestOlderKeysDoNotAdmitAUserWhoHasLeftTheAudience(t *testing.T) {
	inThePast(t, func(_ *testing.T, p *past) {
		const gold = "/v1/admin/audiences/gold"
		p.Admin().Do(http.MethodPut, gold, `["ann", "bob", "cy"]`).Want(http.StatusCreated)
		p.Sale("spring", `"audience": {"any_of": ["gold"]}`, 3)
		p.For("ann").Claim("spring").Want(http.StatusCreated)
		p.goBackAfter(func() { p.Admin().Do(http.MethodPut, gold, `["ann", "cy"]`).Want(http.StatusOK) })
		p.claim(p.For("bob")).Refused(http.StatusForbidden, "not_eligible")
		p.claim(p.For("cy")).Want(http.StatusCreated)
		p.wantStanding("ann SPRING-0", "cy SPRING-1")
	})
}

func TestOlderKeysDoNotLiftTheLimitPerAddress(t *testing.T) {
	inThePast(t, func(_ *testing.T, p *past) {
		atHome := func(name string) rig.Caller { return p.For(name).With("X-User-IP", "192.0.2.7") }
		p.Sale("spring", `"hold_seconds": 600, "per_ip_limit": 1`, 3)
		p.goBackAfter(func() { p.winSecondUnit(atHome("ann")) })
		p.claim(atHome("bob")).Refused(http.StatusConflict, "cap_reached")
		p.wantStanding("ann SPRING-1")
	})
}

func TestClaimsThatWereQueuedBeforeAPauseAreRecorded(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	api.Sale("spring", "", 100)
	release := site.BlockDrains()
	accepted := rig.Crowd(5, 5, func(i int) rig.Answer { return api.For(user(i)).Claim("spring") })
	wantOutcomes(t, accepted, map[string]int{"Accepted": 5})

	paused := make(chan rig.Answer, 1)
	go func() { paused <- api.Admin().Patch(spring, `{"paused": true}`) }()
	testbed.Eventually(t, "Redis has the pause", func() bool { return len(site.KeysWith(`"paused":true`)) > 0 })
	api.For("late").Claim("spring").Refused(http.StatusConflict, "paused")
	release()

	(<-paused).Want(http.StatusOK)
	final := awaitCodes(t, api, accepted)
	wantLedger(t, api.Ledger("spring"), final)
}

func TestGrantInARoundAndTheUsersOwnClaimBothStand(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	now := time.Now().UTC()
	fields := fmt.Sprintf(`"per_user_limit": 3, "starts_at": %q, "rounds": {"at": [%q], "units": 9, "per_user_limit": 1}`,
		now.Add(-time.Hour).Format(time.RFC3339), now.Add(-time.Minute).Format(time.TimeOnly))
	api.Sale("spring", fields, 9)

	// Both are judged in one run.
	release := site.BlockDrains()
	own := api.For("ann").Claim("spring").Want(http.StatusAccepted)
	granted := make(chan rig.Answer, 1)
	go func() { granted <- api.Admin().Post(spring+"/grants", `{"user_id": "ann", "reason": "goodwill"}`) }()
	testbed.Eventually(t, "the grant is queued", func() bool { return api.View("spring").Stock.Queued == 2 })
	release()

	final := append(awaitCodes(t, api, []rig.Answer{own}), (<-granted).Want(http.StatusCreated))
	wantLedger(t, api.Ledger("spring"), final)
	api.WantSound("spring")
}
