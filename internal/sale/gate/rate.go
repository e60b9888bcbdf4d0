package gate

import (
	"time"

	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

var errTooPopular = problem.New(problem.RateLimited, "many people are claiming this coupon right now; try again in a moment")

// Pace enforces max_rate. Unlike the other rules it counts requests, not attempts,
// and what it refuses does not reach Redis even to look for a repeat.
func (g *Gate) Pace(offer *stock.Offer) error {
	if offer.MaxRate == nil || coupon.HasDraw(offer.Allocation) { // there it paces the serving
		return nil
	}
	decision := g.rates.Allow(offer.Coupon, ratelimit.Rate{Count: *offer.MaxRate, Per: time.Second})
	if !decision.Allowed {
		return errTooPopular.After(decision.RetryAfter)
	}
	return nil
}
