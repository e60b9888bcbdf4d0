package order

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/store/once"
)

// errNoCode is one answer for a code that is unknown, unclaimed or another
// user's, so that guessing teaches nothing.
var errNoCode = problem.New(problem.NotFound, "this code is not valid; check it for typing mistakes")

// Voucher is a claim as a checkout sees it. For a shared code of which the user has no claim, it lacks the claim's id.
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

func offerOf(c *coupon.Coupon) Offer {
	return Offer{ID: c.ID, Name: c.Name, Metadata: c.Metadata, ValidUntil: c.ValidUntil}
}

// Check returns the claim that has a code, as somebody typed it.
func (p *Processor) Check(ctx context.Context, typed string, o Order) (Voucher, error) {
	return p.atCheckout(ctx, typed, o, step{shared: sharedUse.check})
}

// Redeem uses a code for an order.
func (p *Processor) Redeem(ctx context.Context, typed string, o Order) (Voucher, error) {
	if err := points.CheckRef("order_ref", o.Ref); err != nil {
		return Voucher{}, err
	}
	v, err := p.atCheckout(ctx, typed, o, step{"redeem", o.redeem, sharedUse.redeem})
	if err == nil && !o.hasRedeemed(v.Claim) {
		return Voucher{}, errRolledBackSince
	}
	return v, err
}

// RollBack undoes an order's use of a code, so that it can be used again.
func (p *Processor) RollBack(ctx context.Context, typed string, o Order) (Voucher, error) {
	if err := points.CheckRef("order_ref", o.Ref); err != nil {
		return Voucher{}, err
	}
	v, err := p.atCheckout(ctx, typed, o, step{"roll back", o.rollBack, sharedUse.rollBack})
	if err == nil && o.hasRedeemed(v.Claim) {
		return Voucher{}, errRedeemedSince
	}
	return v, err
}

// step is what a checkout does with a code.
type step struct {
	name   string
	rule   ledger.Rule // for the claim of a personal code; nil leaves it as it is
	shared func(sharedUse, context.Context) (Voucher, error)
}

// request identifies a call by its idempotency key, its step, its order and subject, which is the claim or shared code that was
// matched. One key can therefore serve for all the codes of an order, and for their rollbacks.
func (s step) request(o Order, subject string) once.Request {
	return once.For(o.Key, s.name, o.Ref, subject)
}

func (p *Processor) atCheckout(ctx context.Context, typed string, o Order, s step) (none Voucher, err error) {
	if err := o.check(); err != nil {
		return none, err
	}
	match, err := p.match(ctx, coupon.Typed(typed))
	if err != nil {
		return none, err
	}
	if match.Claim == 0 && !match.Shared {
		return none, errNoCode
	}
	if match.Shared {
		return p.useShared(ctx, match.Coupon, o, s)
	}
	c, err := p.coupons.Get(ctx, match.Coupon) // not from the catalog, which may need Redis
	if err != nil {
		return none, err
	}
	var claim ledger.Claim
	if s.rule == nil {
		claim, err = p.look(ctx, match.Claim, o)
	} else {
		o.Cause.Request = s.request(o, strconv.FormatInt(match.Claim, 10))
		claim, err = claimOf(p.change(ctx, match.Claim, o, s.rule))
	}
	if problem.ReasonOf(err) == problem.NotFound {
		return none, errNoCode
	}
	return voucher(c, claim), err
}

func (p *Processor) useShared(ctx context.Context, id string, o Order, s step) (Voucher, error) {
	if o.User == "" {
		return Voucher{}, errNoUser
	}
	c, err := p.Catalog.Coupon(ctx, id)
	if err != nil {
		return Voucher{}, err
	}
	return s.shared(sharedUse{p, o, c, s.request(o, c.Code)}, ctx)
}

func voucher(c *coupon.Coupon, claim ledger.Claim) Voucher {
	return Voucher{Claim: claim, Offer: offerOf(c), Redeemable: claim.Redeemable(time.Now())}
}

// match finds a typed code, and the claim that was shown it. A code is shown only once its claim is in the ledger,
// so match works while Redis is down.
func (p *Processor) match(ctx context.Context, cleaned string) (m ledger.CodeMatch, err error) {
	if cleaned == "" || p.Filter.stops(ctx, cleaned) {
		return m, nil
	}
	m, err = p.matches.Get(ctx, cleaned)
	if err == nil && m.Coupon == "" {
		p.Filter.missed()
	}
	return m, err
}
