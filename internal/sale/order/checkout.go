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
func (d *Desk) Check(ctx context.Context, typed string, o Order) (Voucher, error) {
	if err := o.check(); err != nil {
		return Voucher{}, err
	}
	id, err := d.bearer(ctx, code.Clean(typed))
	if err != nil || id == 0 {
		return Voucher{}, cmp.Or[error](err, errNoCode)
	}
	claim, err := d.claims.Get(ctx, id)
	if err != nil || !o.owns(claim) {
		return Voucher{}, cmp.Or[error](err, errNoCode)
	}
	c, err := coupon.Get(ctx, d.db, claim.Coupon)
	return Offer{ID: c.ID, Name: c.Name, Metadata: c.Metadata, ValidUntil: c.ValidUntil}.voucher(claim), err
}

// Redeem uses a code for an order.
func (d *Desk) Redeem(ctx context.Context, typed string, o Order) (Voucher, error) {
	v, err := d.checkFor(ctx, typed, o)
	if err != nil {
		return v, err
	}
	c, err := d.move(ctx, v.ID, o.redeem(v.Offer.ValidUntil))
	return v.Offer.voucher(c), err
}

// RollBack undoes an order's use of a code, so that it can be used again.
func (d *Desk) RollBack(ctx context.Context, typed string, o Order) (Voucher, error) {
	v, err := d.checkFor(ctx, typed, o)
	if err != nil {
		return v, err
	}
	c, err := d.move(ctx, v.ID, o.rollBack)
	return v.Offer.voucher(c), err
}

// checkFor is Check for an order that must be named.
func (d *Desk) checkFor(ctx context.Context, typed string, o Order) (Voucher, error) {
	if err := points.CheckRef("order_ref", o.Ref); err != nil {
		return Voucher{}, err
	}
	return d.Check(ctx, typed, o)
}

// bearer returns the claim that was shown a code, or zero.
func (d *Desk) bearer(ctx context.Context, cleaned string) (claim int64, err error) {
	if !code.Possible(cleaned) || d.sieve.stops(ctx, cleaned) {
		return 0, nil
	}
	b, err := d.bearers.Get(ctx, cleaned)
	if err != nil || b.Claim != 0 {
		return b.Claim, err
	}
	if b.Coupon == "" {
		d.sieve.missed()
		return 0, nil
	}
	if _, err := d.settled.Get(ctx, b.Coupon); err != nil {
		return 0, err
	}
	b, err = d.bearers.Get(ctx, cleaned)
	return b.Claim, err
}
