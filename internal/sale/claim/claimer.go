// Package claim gives units to users. The Allocator takes one through the claim
// script and waits for the ledger where the coupon asks for that. The Claimer
// admits a shopper's own request to it, and the Wallet shows what a user has.
//
// A first claim waits for no query, unless it is ahead of its witness's mark.
// Asking again is safe: while a
// claim stands, a repeat returns it.
package claim

import (
	"cmp"
	"context"
	"errors"

	"doorbuster/internal/coupon"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/stock"
)

// Request is a shopper's own, or their shop's for them.
type Request struct {
	gate.Visitor
	Coupon string
	Key    string // the idempotency key, if any
	Order  string // if set, the claim is redeemed for this order, and the caller looks in the ledger for the outcome
}

// Claimer admits requests by a coupon's rules, and has units allocated to them.
type Claimer struct {
	Gate      *gate.Gate
	Allocator *Allocator
}

// Claim gives the user a unit, or returns the claim that the request repeats.
func (c *Claimer) Claim(ctx context.Context, r Request) (Result, error) {
	paced := false
	admit := func(offer *stock.Offer) (ticket, error) {
		if !paced {
			if err := c.Gate.Pace(offer); err != nil {
				return ticket{}, err
			}
			paced = true
		}
		t, err := c.Allocator.newTicket(offer)
		if err != nil {
			return t, err
		}
		t.Pass = c.Gate.Admit(ctx, gate.Attempt{Visitor: r.Visitor, Offer: offer, Claim: t.id})
		return t, nil
	}
	return c.Allocator.allocate(ctx, Allocation{Coupon: r.Coupon, User: r.User, Key: r.Key, Order: r.Order, Waive: stock.Waiver{Reveal: r.Order != ""}}, admit)
}

// Try returns the refusal that a new claim would meet now, or nil. It takes nothing.
func (c *Claimer) Try(ctx context.Context, v gate.Visitor, id string) error {
	result, err := c.Allocator.allocate(ctx, Allocation{Coupon: id, User: v.User, Waive: stock.Waiver{Reveal: true}}, func(offer *stock.Offer) (ticket, error) {
		t, err := c.Allocator.newTicket(offer)
		if err != nil {
			return t, err
		}
		t.Pass = c.Gate.Admit(ctx, gate.Attempt{Visitor: v, Offer: offer, Claim: t.id})
		t.Refusal = cmp.Or(t.Refusal, errOnlyTried)
		return t, nil
	})
	switch {
	case result.Repeat:
		return errAtLimit
	case errors.Is(err, errOnlyTried):
		return nil
	case errors.Is(err, errTriedDry):
		return c.requireStock(ctx, id)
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
		return refusals[stock.SoldOut]
	}
	return err
}
