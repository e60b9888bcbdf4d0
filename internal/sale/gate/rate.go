package gate

import (
	"time"

	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

var errTooPopular = problem.New(problem.RateLimited, "many people are claiming this coupon right now; try again in a moment")

// Pace enforces max_rate. Unlike the other rules, it is applied once for each request rather than for each attempt. A request that it
// refuses never reaches the script, not even to look for a claim that it repeats.
func (g *Gate) Pace(offer *stock.Offer) error {
	if offer.MaxRate == nil || coupon.HasDraw(offer.Allocation) { // in a line or a raffle, max_rate paces the serving of entries instead
		return nil
	}
	decision := g.rates.Allow(offer.Coupon, ratelimit.Rate{Count: *offer.MaxRate, Per: time.Second})
	if !decision.Allowed {
		return errTooPopular.After(decision.RetryAfter)
	}
	return nil
}
