//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
)

// Each wave of buyers meets a fault. The stock lies thinly over the shards, so that orders must collect it.
func TestOrdersStayWholeThroughEveryFault(t *testing.T) {
	t.Parallel()
	bothWays(t, ordersStayWhole)
}

func ordersStayWhole(t *testing.T, h *host) {
	const quantity, units, wave = 4, 203, 20
	s, server := h.bare()
	s.startAPI().Sale("gig", `"per_user_limit": 4, "shards": 16, "hold_seconds": 600`, units)
	buy := func(i int) rig.Answer {
		return s.untilAnswered(func() rig.Answer {
			return s.door().For(fmt.Sprint("fan", i)).With("Idempotency-Key", "k").Post("/v1/coupons/gig/claims", `{"quantity": 4}`)
		})
	}
	var answers []rig.Answer
	for _, point := range []string{"drain.recorded", "drain.committed", "claim.called"} {
		doomed, before := s.startAPI(crashAt(point, 1)), len(answers)
		doomed.For(fmt.Sprint("fan", before)).With("Idempotency-Key", "k").Post("/v1/coupons/gig/claims", `{"quantity": 4}`)
		s.awaitCrash(doomed, point)
		answers = append(answers, rig.Crowd(wave, wave, func(i int) rig.Answer {
			if i == wave/2 && point == "claim.called" {
				_ = server.FlushAll(t.Context()) // the generation proves it below
			}
			return buy(before + i)
		})...)
	}
	s.await("the wipe has made the coupon be rebuilt", func() bool { return buy(0).Status == http.StatusOK && s.generation("gig") > 1 })

	winners := 0
	for i, answer := range answers {
		if answer.Status == http.StatusConflict {
			if left := rig.As[struct{ Remaining int }](answer.Refused(http.StatusConflict, "too_few_left")).Remaining; left >= quantity {
				t.Errorf("%d were enough: %v", left, answer)
			}
			continue
		}
		winners++
		told, again := rig.As[ledger.Claim](answer), rig.As[ledger.Claim](buy(i))
		paid := rig.As[ledger.Claim](s.untilAnswered(func() rig.Answer { return s.door().Service().Post(fmt.Sprint("/v1/claims/", told.ID, "/pay"), "") }))
		if len(told.Others) != quantity-1 || again.ID != told.ID || len(paid.Others) != quantity-1 {
			t.Errorf("a buyer was told %+v, then %+v, and paid for %+v", told, again, paid)
		}
	}
	if sold := s.count(`SELECT count(*) FROM claims WHERE holds AND status = 'confirmed'`); winners != units/quantity || sold != winners*quantity {
		t.Errorf("%d buyers have won, and %d units are sold", winners, sold)
	}
	s.audit(&coupon{terms: terms{id: "gig"}})
}
