//go:build upgrade

package upgrade

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

// wantWhole starts this checkout's programs after the upgrade, and sells everything.
func (s *seed) wantWhole() {
	if found := s.codesInRedis(); len(found) > 0 {
		s.t.Errorf("Redis still has codes: %q", found)
	}

	// The worker starts later: the upgrade alone must have seen to all this.
	api := s.current.StartAPI("DOORBUSTER_MIGRATE=false").API
	wantSameSnapshot(s.t, s.snapshot, s.takeSnapshot(api))
	for _, c := range s.queued {
		wantRecorded(s.t, readLedger(api, c.Coupon), []claim{c})
	}
	s.wantRulesInForce(api)
	s.wantSameRepeats(api)
	s.wantCodesFoundAsTyped(api)
	s.wantOrder(api, orderOf(s.claims["instant"][0]), s.claims["instant"][0], "claimed", "cancelled")
	s.wantOrder(api, orderOf(s.claims["instant"][1]), s.claims["instant"][1], "claimed", "redeemed")
	s.wantOrder(api, orderOf(s.claims["orders"][1]), s.claims["orders"][1], "claimed", "paid")

	s.receiver.accept()
	s.current.StartWorker("DOORBUSTER_MIGRATE=false")
	s.wantStreamResumed(api)
	s.wantDeliveries()
	s.wantOrdersPayable(api)
	s.wantDeadLettersKept(api)
	onSale := append([]string{"stale"}, buriedCoupons...)
	if s.isFormat2() {
		s.wantCampaignsToGoOn(api)
		s.wantMarkedCodeOffSale(api)
		onSale = append(onSale, "handed")
	}
	for _, coupon := range []string{"ended", "ended" + busy} {
		api.Admin().Patch(couponPath(coupon), `{"ends_at": null}`).Want(http.StatusOK)
		onSale = append(onSale, coupon)
	}
	for _, kind := range s.kinds {
		onSale = append(onSale, kind, kind+busy)
	}
	for _, coupon := range onSale {
		s.sellOut(api, coupon)
		judgeSoldOut(s.t, api, coupon, s.claims[coupon])
	}
	if found := s.codesInRedis(); len(found) > 0 {
		s.t.Errorf("the sale has put codes into Redis: %q", found)
	}
}

// codesInRedis returns the keys whose values have a code.
func (s *seed) codesInRedis() (keys []string) {
	var pattern string
	s.must(s.db.Pool.QueryRow(s.t.Context(), `SELECT string_agg(code, '|') || '|BLACKFRIDAY|CYBERMONDAY' FROM codes`).Scan(&pattern))
	anyCode := regexp.MustCompile(pattern)
	for key, value := range s.dump("*") {
		if anyCode.MatchString(value) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *seed) wantSameRepeats(api *rig.API) {
	for _, kind := range s.kinds {
		for _, recorded := range slices.Concat(readLedger(api, kind), readLedger(api, kind+busy)) {
			user := api.For(recorded.User)
			switch recorded.Status {
			case "expired": // its user may claim again
				continue
			case "cancelled":
				user.Claim(recorded.Coupon).Refused(http.StatusConflict, "limit_reached")
				continue
			case "held":
				recorded.Code = "" // not shown before the payment
			}
			repeat := rig.As[claim](user.With("Idempotency-Key", "first").Claim(recorded.Coupon).Want(http.StatusOK))
			if repeat != recorded {
				s.t.Errorf("a repeat returned %+v, want %+v", repeat, recorded)
			}
		}
	}
}

func (s *seed) wantRulesInForce(api *rig.API) {
	viewer := api.Bearer(s.issuedKey)
	viewer.Get(couponPath("instant")).Want(http.StatusOK)
	viewer.Patch(couponPath("instant"), `{"paused": true}`).Refused(http.StatusForbidden, "forbidden")

	stranger := api.For("stranger")
	stranger.Claim("members").Refused(http.StatusForbidden, "not_eligible")
	stranger.Claim("orders").Refused(http.StatusConflict, "insufficient_points")
	stranger.With("X-User-IP", addressOf(firstRecorded)).Claim("capped").Refused(http.StatusConflict, "cap_reached")
	stranger.With("X-User-IP", addressOf(firstQueued)).Claim("capped"+busy).Refused(http.StatusConflict, "cap_reached")
}

func (s *seed) wantCodesFoundAsTyped(api *rig.API) {
	c := s.claims["sharded"][0]
	typed := strings.ToLower(strings.ReplaceAll(c.Code, "-", ""))
	answer := api.Service().Post("/v1/codes/check", fmt.Sprintf(`{"code": %q}`, typed)).Want(http.StatusOK)
	if !rig.As[claim](answer).is(c) {
		s.t.Errorf("want the claim %s; %v", c.ID, answer)
	}
}

// wantOrder expects that staff find a claim by an order, with that history.
func (s *seed) wantOrder(api *rig.API, ref string, c claim, history ...string) {
	s.t.Helper()
	type found struct {
		ID      string
		History []struct{ Event string }
	}
	answer := api.Admin().Post("/v1/admin/find", fmt.Sprintf(`{"text": %q}`, ref)).Want(http.StatusOK)
	var got []string
	for _, f := range rig.As[struct{ Claims []found }](answer).Claims {
		for _, e := range f.History {
			if f.ID == c.ID {
				got = append(got, e.Event)
			}
		}
	}
	if !slices.Equal(got, history) {
		s.t.Errorf("want the claim %s with the history %q; %v", c.ID, history, answer)
	}
}

func (s *seed) wantStreamResumed(api *rig.API) {
	events := openStream(s.t, api, userName(follower), s.lastEventID)
	defer events.close()
	events.want(s.rolledBack, "redeemed")
	events.want(s.rolledBack, "confirmed")
	events.want(s.followerQueued, "confirmed")
}

func (s *seed) wantDeliveries() {
	for _, pending := range s.pending {
		s.receiver.await("the pending "+pending.ID, func(e event) bool { return e == pending })
	}
	s.receiver.await("the rollback that was left in the feed", about("claim.rolled_back", s.rolledBack))
	for _, c := range s.queued {
		eventType := "claim.confirmed"
		if c.Coupon == "orders"+busy {
			eventType = "claim.held"
		}
		s.receiver.await("the queued claim "+c.ID, about(eventType, c))
	}
}

// wantOrdersPayable pays the release's orders, each of which must have cost its points once.
func (s *seed) wantOrdersPayable(api *rig.API) {
	spent := make(map[string]int)
	for _, order := range slices.Concat(s.claims["orders"][1:], s.claims["orders"+busy]) {
		if answer := move(api, "pay", order); rig.As[claim](answer).Code == "" {
			s.t.Errorf("a paid order has no code; %v", answer)
		}
		spent[order.User] += price
	}
	for user, points := range spent {
		welcome(api, user) // a repeat
		if balance := read[struct{ Balance int }](api, "/v1/admin/users/"+user+"/points").Balance; balance != grant-points {
			s.t.Errorf("%s has %d points, want %d", user, balance, grant-points)
		}
	}
}

func (s *seed) sellOut(api *rig.API, coupon string) {
	for n := firstNew; n < userCount; n++ {
		var answer rig.Answer
		testbed.Eventually(s.t, "a claim of "+coupon+" is decided", func() bool {
			answer = claimOnce(api, n, coupon)
			return answer.Status != http.StatusServiceUnavailable && answer.Status != http.StatusAccepted
		})
		if answer.Reason() == "sold_out" {
			return
		}
		if !slices.ContainsFunc(s.claims[coupon], rig.As[claim](answer).is) {
			s.acknowledge(answer)
		}
	}
	s.t.Fatalf("%s never sold out", coupon)
}
