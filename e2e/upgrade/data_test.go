//go:build upgrade

package upgrade

import (
	"net/http"
	"slices"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func TestDataOfAReleaseIsOpenedWhole(t *testing.T) {
	forEachRelease(t, func(t *testing.T, commit string) {
		released, current := newSites(t, commit)
		s := writeSeed(t, released)

		// The worker starts later, so that nothing moves during the comparison.
		api := current.StartAPI().API
		wantSameSnapshot(t, s.snapshot, takeSnapshot(api))

		s.receiver.accept()
		current.StartWorker()
		s.wantQueueRecorded(api)
		s.wantSameRepeats(api)
		s.wantRulesInForce(api)
		s.wantStreamResumed(api)
		s.wantDeliveries()
		s.wantOrdersPayable(api)

		for coupon, generation := range s.generations {
			s.sellOut(api, coupon)
			judgeSoldOut(t, api, coupon, storedUnits, s.claims[coupon])
			got := readAudit(api, coupon).Generation
			if got != generation {
				t.Errorf("%s was rebuilt: its generation went from %d to %d", coupon, generation, got)
			}
		}
		wantNoDeadLetters(t, api)
	})
}

func (s *seed) wantQueueRecorded(api *rig.API) {
	testbed.Eventually(s.t, "the queued claims are recorded", func() bool {
		wantNoDeadLetters(s.t, api)
		return !slices.ContainsFunc(s.queued, func(c claim) bool { return readStatus(api, c) == "pending" })
	})
	for coupon, acknowledged := range s.claims {
		wantRecorded(s.t, readLedger(api, coupon), acknowledged)
	}
}

func (s *seed) wantSameRepeats(api *rig.API) {
	for coupon := range storedCoupons {
		for _, recorded := range readLedger(api, coupon) {
			if recorded.Status == "expired" {
				continue // its user may claim again
			}
			answer := api.For(recorded.User).Claim(coupon)
			if recorded.Status == "cancelled" {
				answer.Refused(http.StatusConflict, "limit_reached")
				continue
			}
			repeat := rig.As[claim](answer.Want(http.StatusOK))
			if recorded.Status == "held" {
				recorded.Code = "" // not shown before the payment
			}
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
	for _, winner := range []int{firstRecorded, firstQueued} {
		stranger.With("X-User-IP", addressOf(winner)).Claim("capped").Refused(http.StatusConflict, "cap_reached")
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
		if c.Coupon == "orders" {
			eventType = "claim.held"
		}
		s.receiver.await("the queued claim "+c.ID, about(eventType, c))
	}
}

// wantOrdersPayable pays the release's orders, each of which must have cost its points once.
func (s *seed) wantOrdersPayable(api *rig.API) {
	for _, order := range s.claims["orders"] {
		if order.User == userName(latePayer) {
			continue
		}
		answer := api.Service().Post("/v1/claims/"+order.ID+"/pay", `{}`).Want(http.StatusOK)
		if rig.As[claim](answer).Code == "" {
			s.t.Errorf("a paid order has no code; %v", answer)
		}
		balance := read[struct{ Balance int }](api, "/v1/admin/users/"+order.User+"/points").Balance
		if balance != grant-price {
			s.t.Errorf("%s has %d points, want %d", order.User, balance, grant-price)
		}
	}
}

func (s *seed) sellOut(api *rig.API, coupon string) {
	var front frontEnd
	front.add(api)
	for n := firstNew; n < userCount; n++ {
		answer, _ := front.claim(s.t.Context(), func(api *rig.API) rig.Answer {
			return asUser(api, n).Claim(coupon)
		})
		if answer.Reason() == "sold_out" {
			return
		}
		s.acknowledge(answer)
	}
	s.t.Fatalf("%s never sold out", coupon)
}
