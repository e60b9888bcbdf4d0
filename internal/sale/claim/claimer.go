// Package claim gives units to users. The Allocator asks the claim script to propose a unit, and waits until the
// ledger has accepted or rejected the claim. The Claimer puts a shopper's request through the gate and then to the
// Allocator. The Wallet shows users their claims.
//
// Nobody sees a code before the ledger has its claim. Asking again is safe:
// while a claim stands, a repeat returns it.
package claim

import (
	"context"
	"errors"

	"doorbuster/internal/coupon"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/stock"
)

// Request is a request for a claim, sent by a shopper or by the shop's backend on the shopper's behalf.
type Request struct {
	gate.Visitor
	Coupon   string
	Key      string // the idempotency key, if any
	Quantity int    // up to stock.MaxQuantity units, all or none; zero means one
	Price    *int64 // if set, the points_cost that the user was shown; any other price is refused
	Order    string // if set, the claim is redeemed for this order, and is never returned as pending
	Checkout stock.Checkout
}

// Claimer admits requests by a coupon's rules, and has units allocated to them.
type Claimer struct {
	Gate      *gate.Gate
	Allocator *Allocator
}

// Claim gives the user their units, or returns the claim that the request repeats. The rest of an order is in the claim's Others.
func (c *Claimer) Claim(ctx context.Context, r Request) (Result, error) {
	paced := false
	admit := func(offer *stock.Offer, id int64, others []int64) (gate.Pass, error) {
		if !paced {
			if err := c.Gate.Pace(offer); err != nil {
				return gate.Pass{}, err
			}
			paced = true
		}
		if err := r.checkAgainst(offer); err != nil {
			return gate.Pass{Refusal: err}, nil //nolint:nilerr // the script must still look whether the request is a repeat
		}
		return c.Gate.Admit(ctx, gate.Attempt{Visitor: r.Visitor, Offer: offer, Claim: id, Others: others, Keyless: r.Key == "" && r.Order == ""}), nil
	}
	allocation := Allocation{Coupon: r.Coupon, User: r.User, Key: r.Key, Order: r.Order, Checkout: r.Checkout}
	return c.Allocator.allocate(ctx, &request{Allocation: allocation, shopper: r.Order == "", admit: admit, others: max(0, r.Quantity-1)})
}

// checkAgainst refuses a quantity or a price that the offer does not have.
func (r *Request) checkAgainst(offer *stock.Offer) error {
	if err := r.checkQuantity(offer); err != nil {
		return err
	}
	if r.Guest { // a guest can claim only what is free, and must not learn the price of a coupon that is closed to guests
		return nil
	}
	return coupon.CheckPrice(r.Price, offer.PointsCost)
}

// Try returns the refusal that a new claim would meet now, or nil. It takes nothing.
func (c *Claimer) Try(ctx context.Context, v gate.Visitor, coupon string) error {
	admit := func(offer *stock.Offer, id int64, _ []int64) (gate.Pass, error) {
		pass := c.Gate.Admit(ctx, gate.Attempt{Visitor: v, Offer: offer, Claim: id, Tried: true})
		if pass.Refusal == nil {
			pass.Refusal = errOnlyTried
		}
		return pass, nil
	}
	result, err := c.Allocator.allocate(ctx, &request{Allocation: Allocation{Coupon: coupon, User: v.User, Flags: stock.Looks}, admit: admit})
	switch {
	case result.Repeat: // only an archived coupon answers a try with the user's earlier claim
		return errAtLimit
	case errors.Is(err, errOnlyTried):
		return nil
	case errors.Is(err, errTriedDry):
		return c.requireStock(ctx, coupon)
	default:
		return err
	}
}

func (c *Claimer) requireStock(ctx context.Context, id string) error {
	of, err := c.Allocator.Catalog.Coupon(ctx, id)
	if err != nil {
		return err
	}
	stocks, err := c.Allocator.Catalog.Stocks(ctx, []coupon.Coupon{*of})
	if err == nil && stocks[0].Available == 0 {
		return errSoldOut
	}
	return err
}
