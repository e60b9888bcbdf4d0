package order

import (
	"cmp"
	"context"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
)

// lastYear is the last that JSON's times can have.
const lastYear = 9999

var errReservedSince = problem.New(problem.RefReused, "the code was reserved after the request with this Idempotency-Key, and still is; to end that reservation, send a new key")

// Release ends a claim's reservation. If o.Ref is set, the reservation must be that order's.
func (p *Processor) Release(ctx context.Context, id int64, o Order) (ledger.Claim, error) {
	meant := func(c ledger.Claim) Order { return Order{Ref: cmp.Or(o.Ref, c.ReservedFor)} }
	o.Cause.Request = o.Cause.Request.Asking(o.Ref)
	c, err := claimOf(p.change(ctx, id, o, func(c ledger.Claim, now time.Time) (ledger.Move, error) {
		if c.Status == ledger.Redeemed {
			return stay, problem.New(problem.AlreadyRedeemed, "this code is no longer reserved, but redeemed; roll that back to free it")
		}
		return meant(c).rollBack(c, now)
	}))
	if err == nil && meant(c).hasReserved(c) {
		return c, errReservedSince
	}
	return c, err
}

// ExtendValidity lets a claim's code work until a later time than its coupon allows.
func (p *Processor) ExtendValidity(ctx context.Context, id int64, o Order, until time.Time) (ledger.Claim, error) {
	until = until.Truncate(time.Millisecond).UTC()
	if until.Year() > lastYear {
		return ledger.Claim{}, problem.New(problem.Invalid, "{valid_until} must not be after the year %d", lastYear)
	}
	c, err := p.Get(ctx, id)
	if err != nil {
		return c, err
	}
	codeCoupon, err := p.couponOfCode(ctx, c)
	if err != nil {
		return c, err
	}
	if codeCoupon != c.Coupon {
		return c, problem.New(problem.WrongState, "this claim's shared code has passed to coupon %q; grant the user a use of that one", codeCoupon)
	}
	lastDay, err := ledger.LastDay(ctx, p.db, id)
	if err != nil {
		return c, err
	}
	if !lastDay.IsZero() && until.After(lastDay) {
		return c, problem.New(problem.Invalid, "{valid_until} must not be after the code's own last day, which ends at %s; replace the claim instead",
			lastDay.UTC().Format(time.RFC3339))
	}
	o.Cause.Request = o.Cause.Request.Asking(until.Format(time.RFC3339Nano))
	return claimOf(p.change(ctx, id, o, extendValidity(until)))
}

func extendValidity(until time.Time) ledger.Rule {
	return func(c ledger.Claim, now time.Time) (ledger.Move, error) {
		switch {
		case c.Status.Over() || c.Status == ledger.Redeemed:
			return stay, problem.New(problem.WrongState, "a claim that is %s cannot be given longer", c.Status)
		case c.ValidUntil.IsZero():
			return stay, problem.New(problem.WrongState, "this claim's code does not expire, so it needs no extension")
		case !until.After(now):
			return stay, problem.New(problem.Invalid, "{valid_until} must be in the future")
		case until.Equal(c.ValidUntil):
			return stay, nil
		case until.Before(c.ValidUntil):
			return stay, problem.New(problem.Invalid, "{valid_until} must be after %s, until when the code works already", c.ValidUntil.UTC().Format(time.RFC3339))
		}
		return ledger.Move{To: c.Status, Event: ledger.EventExtended, Until: until}, nil
	}
}
