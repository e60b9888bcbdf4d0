// Package claim gives units to users. The Allocator takes one through the claim
// script and waits for the ledger where the coupon asks for that. The Claimer
// admits a shopper's own request to it, and the Wallet shows what a user has.
//
// A first claim waits for no query, unless it is ahead of its witness's mark.
// Asking again is safe: while a
// claim stands, a repeat returns it.
package claim

import (
	"context"

	"doorbuster/internal/sale/gate"
	"doorbuster/internal/stock"
)

// Request is a shopper's own, or their shop's for them.
type Request struct {
	gate.Visitor
	Coupon string
	Key    string // the idempotency key, if any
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
	return c.Allocator.allocate(ctx, Allocation{Coupon: r.Coupon, User: r.User, Key: r.Key}, admit)
}
