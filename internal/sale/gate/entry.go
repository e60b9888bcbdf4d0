package gate

import (
	"context"
	"sync"

	"doorbuster/internal/auth/guest"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

var (
	errEntryRequired = problem.New(problem.EntryRequired, "this coupon's units go to its entries; enter with POST to its /entries")
	errEntrantsFirst = problem.New(problem.SoldOut, "this coupon is sold out, and what comes back goes to its waiting list; enter with POST to its /entries")
)

// entryRule refuses a direct claim of a line or a raffle, and of a waiting list on which somebody waits.
func entryRule(_ context.Context, a Attempt) error {
	switch {
	case coupon.HasDraw(a.Offer.Allocation):
		return errEntryRequired
	case a.Offer.EntrantsWait:
		return errEntrantsFirst
	default:
		return nil
	}
}

// AdmitEntry judges a user by the rules that apply on entering. It also returns the
// hash under which the entry counts toward per_ip_limit, or zero.
func (g *Gate) AdmitEntry(ctx context.Context, v Visitor, c *coupon.Coupon) (address int64, refusal error) {
	a := Attempt{Visitor: v, Offer: &stock.Offer{Terms: c.Terms(), Coupon: c.ID}}
	for _, judge := range []rule{guestRule, serviceRule, audienceRule(g.lists.Check, g.lists.CheckGuest)} {
		if err := judge(ctx, a); err != nil {
			return 0, err
		}
	}
	return a.place().Address, a.requireAddress()
}

// Outsiders reports, for each of some entrants, whether the coupon's audience leaves them out by now.
func (g *Gate) Outsiders(ctx context.Context, c *coupon.Coupon, users []string) ([]bool, error) {
	outside := make([]bool, len(users))
	if c.Audience == nil {
		return outside, nil
	}
	guests, err := guest.Among(ctx, g.db, c.ID, users)
	if err != nil {
		return nil, err
	}
	offer, refusals := &stock.Offer{Terms: c.Terms(), Coupon: c.ID}, make([]error, len(users))
	var asking sync.WaitGroup // concurrent checks are batched into one call to Redis
	for i, user := range users {
		asking.Go(func() {
			refusals[i] = audienceRule(g.lists.Check, g.lists.CheckGuest)(ctx, Attempt{Visitor: Visitor{User: user, Guest: guests[i]}, Offer: offer})
		})
	}
	asking.Wait()
	for i, err := range refusals {
		if outside[i] = problem.ReasonOf(err) == problem.NotEligible; err != nil && !outside[i] {
			return nil, err
		}
	}
	return outside, nil
}
