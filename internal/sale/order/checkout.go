package order

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/points"
)

// errNoCode is one answer for a code that is unknown, unclaimed or another
// user's, so that guessing teaches nothing.
var errNoCode = problem.New(problem.NotFound, "this code is not valid; check it for typing mistakes")

// Voucher is a claim as a checkout sees it.
type Voucher struct {
	ledger.Claim
	Offer      Offer `json:"coupon"`
	Redeemable bool  `json:"redeemable" doc:"Whether a new order could redeem it now."`
}

// Offer is what a checkout needs to know of a coupon.
type Offer struct {
	ID         string          `json:"id"`
	Name       string          `json:"name"`
	Metadata   json.RawMessage `json:"metadata" doc:"The shop's own JSON."`
	ValidUntil *time.Time      `json:"valid_until" nullable:"true"`
}

func (o Offer) voucher(c ledger.Claim) Voucher {
	return Voucher{Claim: c, Offer: o, Redeemable: c.Status == ledger.Confirmed && !lapsed(o.ValidUntil, time.Now())}
}

// Check returns the claim that has a code, as somebody typed it.
func (p *Processor) Check(ctx context.Context, typed string, o Order) (Voucher, error) {
	if err := o.check(); err != nil {
		return Voucher{}, err
	}
	id, err := p.claimOf(ctx, code.Clean(typed))
	if err != nil || id == 0 {
		return Voucher{}, cmp.Or[error](err, errNoCode)
	}
	claim, err := p.claims.Get(ctx, id)
	if err != nil || !o.owns(claim) {
		return Voucher{}, cmp.Or[error](err, errNoCode)
	}
	c, err := coupon.Get(ctx, p.db, claim.Coupon)
	return Offer{ID: c.ID, Name: c.Name, Metadata: c.Metadata, ValidUntil: c.ValidUntil}.voucher(claim), err
}

// Redeem uses a code for an order.
func (p *Processor) Redeem(ctx context.Context, typed string, o Order) (Voucher, error) {
	v, err := p.checkFor(ctx, typed, o)
	if err != nil {
		return v, err
	}
	c, err := p.move(ctx, v.ID, o.redeem(v.Offer.ValidUntil))
	return v.Offer.voucher(c), err
}

// RollBack undoes an order's use of a code, so that it can be used again.
func (p *Processor) RollBack(ctx context.Context, typed string, o Order) (Voucher, error) {
	v, err := p.checkFor(ctx, typed, o)
	if err != nil {
		return v, err
	}
	c, err := p.move(ctx, v.ID, o.rollBack)
	return v.Offer.voucher(c), err
}

// checkFor is Check for an order that must be named.
func (p *Processor) checkFor(ctx context.Context, typed string, o Order) (Voucher, error) {
	if err := points.CheckRef("order_ref", o.Ref); err != nil {
		return Voucher{}, err
	}
	return p.Check(ctx, typed, o)
}

// claimOf returns the claim that was shown a code, or zero.
func (p *Processor) claimOf(ctx context.Context, cleaned string) (claim int64, err error) {
	if !code.Possible(cleaned) || p.filter.stops(ctx, cleaned) {
		return 0, nil
	}
	b, err := p.matches.Get(ctx, cleaned)
	if err != nil || b.Claim != 0 {
		return b.Claim, err
	}
	if b.Coupon == "" {
		p.filter.missed()
		return 0, nil
	}
	if _, err := p.settled.Get(ctx, b.Coupon); err != nil {
		return 0, err
	}
	doubt := p.repairer.RequireComplete(ctx, b.Coupon)
	b, err = p.matches.Get(ctx, cleaned)
	if err == nil && b.Claim == 0 {
		err = doubt
	}
	return b.Claim, err
}
