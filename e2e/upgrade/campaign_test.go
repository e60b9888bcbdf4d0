//go:build upgrade

package upgrade

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

const notYet = `"starts_at": "2999-01-01T00:00:00Z"`

// campaigns is what only format 2 can store.
type campaigns struct {
	granted, sharedUse, replaced, forgotten claim
}

func grantOnce(api *rig.API, coupon string) rig.Answer {
	return api.Admin().With("Idempotency-Key", coupon).Post(couponPath(coupon)+"/grants", `{"user_id": "ann", "reason": "goodwill"}`)
}

// useShared is a checkout's step. Ann's use of a shared code is recorded, and Bob's is left in the queue.
func useShared(api *rig.API, verb, user string) rig.Answer {
	code := map[string]string{"ann": "BLACKFRIDAY", "bob": "CYBERMONDAY"}[user]
	return api.Service().Post("/v1/codes/"+verb, fmt.Sprintf(`{"code": %q, "user_id": %q, "order_ref": "basket-%[2]s"}`, code, user))
}

func (s *seed) runCampaigns(api *rig.API) {
	api.Sale("shared", `"kind": "shared", "code": "BLACKFRIDAY"`, 1)
	api.Sale("shared"+busy, `"kind": "shared", "code": "CYBERMONDAY"`, 1)
	s.sharedUse = rig.As[claim](useShared(api, "redeem", "ann").Want(http.StatusOK))

	// The grant that stays queued is past Ann's limit, and she has no points.
	api.Sale("granted", "", storedUnits)
	api.Sale("granted"+busy, `"points_cost": 5`, storedUnits)
	s.granted = rig.As[claim](grantOnce(api, "granted").Want(http.StatusCreated))
	api.Admin().Post(couponPath("granted"+busy)+"/grants", `{"user_id": "ann", "reason": "goodwill"}`).Want(http.StatusCreated)

	api.Sale("rival", `"group": "grouped`+busy+`"`, storedUnits)
	s.postponeAndWait(api)
	api.Sale("line", `"allocation": "line", "shards": 3, `+notYet, 2)
	api.Sale("raffle", `"allocation": "raffle", "entries_close_at": "2998-01-01T00:00:00Z", `+notYet, 2)
	for _, coupon := range []string{"line", "raffle"} {
		for _, user := range []string{"ann", "bob"} {
			api.For(user).Post("/v1/coupons/"+coupon+"/entries", "").Want(http.StatusCreated)
		}
	}

	api.Admin().Do(http.MethodPut, "/v1/admin/audiences/staff", `["Ann@Shop.example", "ÜNAL@shop.example", "Bob"]`).Want(http.StatusCreated)
	api.Sale("public", `"audience": {"none_of": ["staff"]}`, storedUnits)

	api.Sale("private", `"group": "private"`, storedUnits)
	s.forgotten = rig.As[claim](api.For("forgotten").Claim("private").Want(http.StatusCreated))
	testbed.Eventually(s.t, "the user is erased", func() bool { return api.Admin().Delete("/v1/admin/users/forgotten").Status == http.StatusOK })

	// As if format 1, which kept no history, had taken the payment.
	api.Sale("faulty", `"hold_seconds": 3600`, storedUnits)
	s.replaced = rig.As[claim](api.For("ann").Claim("faulty").Want(http.StatusCreated))
	move(api, "pay", s.replaced)
	s.exec(`DELETE FROM claim_events WHERE claim_id = ` + s.replaced.ID)
	api.Admin().Post("/v1/admin/claims/"+s.replaced.ID+"/replace", `{"reason": "faulty"}`).Want(http.StatusCreated)
}

func (s *seed) wantCampaignsToGoOn(api *rig.API) {
	asUser(api, firstQueued).Claim("rival").Refused(http.StatusConflict, "limit_reached")
	if again := rig.As[claim](asUser(api, firstQueued).Claim("rounds" + busy).Want(http.StatusOK)); !slices.ContainsFunc(s.queued, again.is) {
		s.t.Errorf("a second claim in one round got %+v", again)
	}
	for _, c := range api.Ledger("fleeting" + busy) {
		if c.ValidUntil.Sub(c.ClaimedAt) != 24*time.Hour {
			s.t.Errorf("a claim of %s is valid until %s", c.ClaimedAt, c.ValidUntil)
		}
	}
	s.wantBarsKept(api)
	s.wantOrder(api, orderOf(s.replaced), s.replaced, "claimed", "paid", "replaced")
	s.wantGrantsKept(api)
	s.wantSharedUsesKept(api)
	s.wantEntrantsServed(api)
	s.wantDrawRenewedAndWinCounted(api)
}

func (s *seed) wantBarsKept(api *rig.API) {
	for _, user := range []string{"Ann@Shop.example", "ann@shop.example", "ünal@shop.example", "Bob"} {
		api.For(user).Claim("public").Refused(http.StatusForbidden, "not_eligible")
	}
	api.For("bob").Claim("public").Want(http.StatusCreated)

	api.Sale("sequel", `"group": "private"`, 1)
	for _, coupon := range []string{"private", "sequel"} {
		api.For("forgotten").Claim(coupon).Refused(http.StatusConflict, "limit_reached")
	}
	for user, status := range map[string]int{"eve": http.StatusNotFound, "forgotten": http.StatusOK} {
		api.Service().Post("/v1/codes/check", fmt.Sprintf(`{"code": %q, "user_id": %q}`, s.forgotten.Code, user)).Want(status)
	}
}

func (s *seed) wantGrantsKept(api *rig.API) {
	if again := rig.As[claim](grantOnce(api, "granted").Want(http.StatusOK)); again != s.granted {
		s.t.Errorf("a repeated grant gave %+v, want %+v", again, s.granted)
	}
	recorded := readLedger(api, "granted"+busy)
	again := rig.As[claim](grantOnce(api, "granted"+busy))
	if len(recorded) != 2 || !slices.Contains(recorded, again) || again.Status != "confirmed" {
		s.t.Errorf("the ledger had %+v, and the queued grant's repeat gave %+v", recorded, again)
	}
	api.WantSound("granted" + busy)
}

func (s *seed) wantSharedUsesKept(api *rig.API) {
	queued := readLedger(api, "shared"+busy)
	if len(queued) != 1 {
		s.t.Fatalf("the queued checkout has become %+v", queued)
	}
	for user, use := range map[string]claim{"ann": s.sharedUse, "bob": queued[0]} {
		if again := rig.As[claim](useShared(api, "redeem", user).Want(http.StatusOK)); !again.is(use) {
			s.t.Errorf("a repeated checkout gave %+v, want %+v", again, use)
		}
		if undone := rig.As[claim](useShared(api, "rollback", user).Want(http.StatusOK)); undone.Status != "cancelled" {
			s.t.Errorf("a rollback gave %+v", undone)
		}
		s.wantOrder(api, "basket-"+user, use, "claimed", "redeemed", "rolled_back")
		testbed.Eventually(s.t, "the use is on sale again", func() bool { return api.For("eve").Claim(use.Coupon).Status == http.StatusCreated })
		api.WantSound(use.Coupon)
	}
}

func (s *seed) wantEntrantsServed(api *rig.API) {
	api.Reach(s.db.Pool, "raffle", "entries_close_at")
	for _, coupon := range []string{"line", "raffle"} {
		api.Reach(s.db.Pool, coupon, "starts_at")
		for _, user := range []string{"ann", "bob"} {
			testbed.Eventually(s.t, user+" has won the "+coupon, func() bool {
				return rig.As[struct{ Status string }](api.For(user).Get("/v1/me/entries/"+coupon)).Status == "won"
			})
		}
		api.WantSound(coupon)
	}
}

// postponeAndWait leaves an empty draw that was postponed after its time, and a capped waiting list's win.
func (s *seed) postponeAndWait(api *rig.API) {
	api.Sale("postponed", `"allocation": "line", "starts_at": "2000-01-01T00:00:00Z"`, 1)
	api.Sale("waited", `"allocation": "waitlist", "per_ip_limit": 1`, 0)
	api.For("ann").With("X-User-IP", "192.0.2.9").Post("/v1/coupons/waited/entries", "").Want(http.StatusCreated)
	api.Admin().Post(couponPath("waited")+"/batches?online=true", "WAITED-A\nWAITED-B\n").Want(http.StatusCreated)
	testbed.Eventually(s.t, "both lines are through", func() bool {
		return s.count(`SELECT count(*) FROM lines WHERE coupon_id IN ('postponed', 'waited') AND NOT active`) == 2
	})
	api.Admin().Patch(couponPath("postponed"), "{"+notYet+"}").Want(http.StatusOK)
}

func (s *seed) wantDrawRenewedAndWinCounted(api *rig.API) {
	entered := api.For("ann").Post("/v1/coupons/postponed/entries", "").Want(http.StatusCreated)
	if rig.As[struct{ Status string }](entered).Status != "entered" {
		s.t.Errorf("an entry ahead of a postponed draw got %v", entered)
	}
	api.For("bob").With("X-User-IP", "192.0.2.9").Claim("waited").Refused(http.StatusConflict, "cap_reached")
}
