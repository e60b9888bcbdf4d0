package order

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/store/once"
)

// How long a reservation lasts, in seconds.
const (
	DefaultReservation = 15 * 60
	maxReservation     = 7 * 24 * 60 * 60
)

// errNoCode is one answer for a code that is unknown, unclaimed or another
// user's, so that guessing teaches nothing.
var errNoCode = problem.New(problem.NotFound, "this code is not valid; check it for typing mistakes")

// Code is what a checkout asks about.
type Code struct {
	Typed string
	Among auth.Scope // a code of any other coupon is not found
}

// Voucher is a claim as a checkout sees it. For a shared code of which the user has no claim, it lacks the claim's id.
type Voucher struct {
	ledger.Claim
	Offer      Offer          `json:"coupon"`
	Redeemable bool           `json:"redeemable" doc:"From check and reserve, whether the order could redeem it now. Otherwise, whether a new order could."`
	Refusal    problem.Reason `json:"refusal,omitzero" doc:"From check, the reason with which redeem would refuse."`
}

// Offer is what a checkout needs to know of a coupon.
type Offer struct {
	ID          string          `json:"id"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Metadata    json.RawMessage `json:"metadata" doc:"The shop's own JSON."`
	ValidUntil  *time.Time      `json:"valid_until" nullable:"true"`
}

func offerOf(c *coupon.Coupon) Offer {
	return Offer{ID: c.ID, Name: c.Name, Description: c.Description, Metadata: c.Metadata, ValidUntil: c.ValidUntil}
}

// Check returns the claim that has a code, as somebody typed it, and says whether the order could use it.
func (p *Processor) Check(ctx context.Context, code Code, o Order) (Voucher, error) {
	v, err := p.atCheckout(ctx, code, o, step{shared: sharedUse.check})
	if v.ID != 0 {
		v = o.judged(v)
	}
	return o.shown(v), err
}

// Reserve keeps a code for an order, for at least that many seconds from now.
func (p *Processor) Reserve(ctx context.Context, code Code, o Order, seconds int64) (Voucher, error) {
	if err := points.CheckRef("order_ref", o.Ref); err != nil {
		return Voucher{}, err
	}
	if seconds < 1 || seconds > maxReservation {
		return Voucher{}, problem.New(problem.Invalid, "{seconds} must be from 1 to %d, which is a week", maxReservation)
	}
	rule := o.reserve(time.Duration(seconds) * time.Second)
	shared := func(u sharedUse, ctx context.Context) (Voucher, error) { return u.use(ctx, rule, seconds) }
	v, err := p.atCheckout(ctx, code, o, step{"reserve", rule, shared})
	return o.shown(o.judged(v)), err
}

// Redeem uses a code for an order.
func (p *Processor) Redeem(ctx context.Context, code Code, o Order) (Voucher, error) {
	if err := points.CheckRef("order_ref", o.Ref); err != nil {
		return Voucher{}, err
	}
	v, err := p.atCheckout(ctx, code, o, step{"redeem", o.redeem, sharedUse.redeem})
	if err != nil {
		return Voucher{}, err
	}
	if !o.hasRedeemed(v.Claim) || !o.owns(v.Claim) {
		return Voucher{}, errRolledBackSince
	}
	return o.shown(v), o.requireTakings(v.Redemption)
}

// RollBack undoes an order's redemption or reservation of a code, so that the code can be used again.
func (p *Processor) RollBack(ctx context.Context, code Code, o Order) (Voucher, error) {
	if err := points.CheckRef("order_ref", o.Ref); err != nil {
		return Voucher{}, err
	}
	v, err := p.atCheckout(ctx, code, o, step{"roll back", o.rollBack, sharedUse.rollBack})
	if err == nil && o.has(v.Claim) {
		return Voucher{}, errRedeemedSince
	}
	return o.shown(v), err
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
	if o.Till {
		return once.For(o.Key, s.name, o.Ref, subject, o.Cause.Actor)
	}
	return once.For(o.Key, s.name, o.Ref, subject)
}

func (p *Processor) atCheckout(ctx context.Context, code Code, o Order, s step) (none Voucher, err error) {
	if err := o.check(); err != nil {
		return none, err
	}
	match, err := p.match(ctx, coupon.Typed(code.Typed))
	if err != nil {
		return none, err
	}
	if match.Claim == 0 && !match.Shared || !code.Among.Has(match.Coupon) {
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

// judged returns a voucher that says whether the order could use it.
func (o Order) judged(v Voucher) Voucher {
	err := o.mayUse(v.Claim, time.Now())
	v.Redeemable, v.Refusal = err == nil, problem.ReasonOf(err)
	return v
}

// shown returns what the caller may see of a voucher. A till learns nothing of the user, of a card's details or of other orders.
func (o Order) shown(v Voucher) Voucher {
	if !o.Till {
		return v
	}
	c := v.Claim
	v.Claim = ledger.Claim{
		ID: c.ID, Coupon: c.Coupon, User: o.User, Code: c.Code, Status: c.Status,
		ValidUntil: c.ValidUntil, RedeemedAt: c.RedeemedAt, ReservedUntil: c.ReservedUntil,
	}
	if o.has(c) && o.owns(c) {
		v.ReservedFor, v.RedeemedFor, v.Redemption = c.ReservedFor, c.RedeemedFor, c.Redemption
	}
	return v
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
