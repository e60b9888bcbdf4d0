package gate

import (
	"context"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

var (
	errEntryRequired = problem.New(problem.EntryRequired, "this coupon's units go to its entries; enter with POST to its /entries")
	errEntrantsFirst = problem.New(problem.SoldOut, "this coupon is sold out, and what comes back goes to its waiting list; enter with POST to its /entries")
)

// entryRule keeps direct claims from the units that are for entries.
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
	if err := serviceRule(ctx, a); err != nil {
		return 0, err
	}
	return a.place().Address, audienceRule(g.lists.Check)(ctx, a)
}
