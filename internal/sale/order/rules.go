package order

import (
	"cmp"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
)

// maxExtension is how far extensions can take a hold beyond its first end.
const maxExtension = time.Hour

var (
	errRanOut        = problem.New(problem.Expired, "the hold ran out and its unit went back on sale; the user may claim again")
	errOtherOrder    = problem.New(problem.WrongState, "another order paid for this claim; its order_ref says which")
	errOtherCheckout = problem.New(problem.AlreadyRedeemed, "this code is redeemed for another order")
	errNoLongerValid = problem.New(problem.Expired, "this code is past its valid_until")
	errRollBackFirst = problem.New(problem.WrongState, "this claim's code is redeemed; roll that back before you cancel it")
	errReserved      = problem.New(problem.Reserved, "this code is reserved for another order; it is free again if that order lets it go or takes too long")
	errReleaseFirst  = problem.New(problem.Reserved, "an order has reserved this claim's code, and may be paying now; end the reservation first")
	errLapsed        = problem.New(problem.Busy, "the order's use of this code has just ended; send the same request again")
	errNotThisTill   = problem.New(problem.Forbidden, "a till can roll back only what it has redeemed or reserved itself; ask support")
	errOtherTakings  = problem.New(problem.RefReused, "this order stands in the ledger already, but not with this amount, currency and store; a repeat cannot change them")

	// These answer a repeat of a request whose effect has been undone.
	errRolledBackSince = problem.New(problem.RefReused, "the redemption with this Idempotency-Key was rolled back, so the code is not redeemed; to redeem it again, send a new key")
	errRedeemedSince   = problem.New(problem.RefReused, "the code was redeemed or reserved after the rollback with this Idempotency-Key, and still is; to roll it back again, send a new key")
)

// stay is the move that leaves a claim as it is. Rules return it for a repeat, and with a refusal.
var stay ledger.Move

func (o Order) pay(c ledger.Claim, now time.Time) (ledger.Move, error) {
	switch {
	case c.Status == ledger.Held && c.Outdated(now):
		return stay, errNoLongerValid
	case c.Status == ledger.Held:
		return ledger.Move{To: ledger.Confirmed, OrderRef: o.Ref, Takings: o.Takings}, nil
	case c.Status.Over():
		return stay, cannot("paid for", c)
	case o.differs(c):
		return stay, errOtherOrder
	}
	return stay, nil
}

func (o Order) cancel(c ledger.Claim, _ time.Time) (ledger.Move, error) {
	switch {
	case c.Status == ledger.Cancelled:
		return stay, nil
	case c.Status.Over():
		return stay, cannot("cancelled", c)
	case c.Status == ledger.Redeemed:
		return stay, errRollBackFirst
	case c.Reserved():
		return stay, errReleaseFirst
	case o.differs(c):
		return stay, errOtherOrder
	}
	return ledger.Move{To: ledger.Cancelled, OrderRef: o.Ref}, nil
}

// CheckReplaceable says why a claim cannot be replaced.
func (o Order) CheckReplaceable(c ledger.Claim) error {
	switch {
	case c.Status.Over():
		return cannot("replaced", c)
	case c.Status == ledger.Redeemed:
		return errRollBackFirst
	case c.Reserved():
		return errReleaseFirst
	case o.differs(c):
		return errOtherOrder
	}
	return nil
}

func replace(seen ledger.Status, successor int64) ledger.Rule {
	return func(c ledger.Claim, _ time.Time) (ledger.Move, error) {
		if c.Status == seen && !c.Reserved() {
			return ledger.Move{To: ledger.Cancelled, Successor: successor}, nil
		}
		if err := (Order{}).CheckReplaceable(c); err != nil {
			return stay, err
		}
		return stay, problem.New(problem.Busy, "the claim has just become %s; look at it and try again", c.Status)
	}
}

// differs reports whether the claim is known to be another order's.
func (o Order) differs(c ledger.Claim) bool {
	return o.Ref != "" && c.OrderRef != "" && o.Ref != c.OrderRef
}

// extend counts from now, not from the hold's end, so that repeats do not add up.
func extend(by time.Duration) ledger.Rule {
	return func(c ledger.Claim, now time.Time) (ledger.Move, error) {
		until, latest := now.Add(by), cmp.Or(c.ExtendedFrom, c.ExpiresAt).Add(maxExtension)
		switch {
		case c.Status != ledger.Held:
			return stay, cannot("extended", c)
		case !until.After(c.ExpiresAt):
			return stay, nil
		case until.After(latest):
			return stay, problem.New(problem.LimitReached, "this hold cannot last beyond %s; ask for fewer seconds", latest.Format(time.RFC3339))
		}
		return ledger.Move{To: ledger.Held, Until: until}, nil
	}
}

// requireTakings refuses a repeat that reports other takings than those which the ledger has.
func (o Order) requireTakings(recorded ledger.Takings) error {
	if o.Takings != (ledger.Takings{}) && o.Takings != recorded {
		return errOtherTakings
	}
	return nil
}

// mayUse says why the order cannot use a claim's code. An order that has reserved the code may redeem it even after valid_until,
// because its shopper has been charged the lower price.
func (o Order) mayUse(c ledger.Claim, now time.Time) error {
	switch {
	case o.hasRedeemed(c) && o.owns(c):
		return nil
	case c.Status == ledger.Redeemed:
		return errOtherCheckout
	case c.ByCheckout && (c.Status.Over() || c.Lapsed()):
		return errLapsed
	case c.Status != ledger.Confirmed:
		return cannot("redeemed", c)
	case o.hasReserved(c) && (o.owns(c) || c.CheckoutBy == ""): // a till may finish what the shop's backend has begun
		return nil
	case c.Reserved():
		return errReserved
	case c.Outdated(now):
		return errNoLongerValid
	}
	return nil
}

func (o Order) redeem(c ledger.Claim, now time.Time) (ledger.Move, error) {
	if err := o.mayUse(c, now); err != nil || c.Status == ledger.Redeemed {
		return stay, err
	}
	return ledger.Move{To: ledger.Redeemed, OrderRef: o.Ref, Takings: o.Takings, By: o.Cause.Actor}, nil
}

// reserve counts from now, so that repeats do not add up. It never shortens a reservation.
func (o Order) reserve(length time.Duration) ledger.Rule {
	return func(c ledger.Claim, now time.Time) (ledger.Move, error) {
		m := ledger.Move{To: ledger.Confirmed, Event: ledger.EventReserved, OrderRef: o.Ref, Until: now.Add(length), By: o.Cause.Actor}
		if err := o.mayUse(c, now); err != nil || c.Status == ledger.Redeemed || !m.Until.After(c.ReservedUntil) {
			return stay, err
		}
		if c.Outdated(now) {
			return stay, problem.New(problem.Expired, "this code is past its valid_until, so its reservation cannot be extended; it can still be redeemed until %s",
				c.ReservedUntil.UTC().Format(time.RFC3339))
		}
		if c.Reserved() {
			m.By = c.CheckoutBy
		}
		return m, nil
	}
}

func (o Order) hasRedeemed(c ledger.Claim) bool {
	return c.Status == ledger.Redeemed && c.RedeemedFor == o.Ref
}

func (o Order) hasReserved(c ledger.Claim) bool { return c.Reserved() && c.ReservedFor == o.Ref }

func (o Order) has(c ledger.Claim) bool { return o.hasRedeemed(c) || o.hasReserved(c) }

// owns reports whether a claim's redemption or reservation counts as the caller's. Two tills may number their orders alike.
func (o Order) owns(c ledger.Claim) bool { return !o.Till || c.CheckoutBy == o.Cause.Actor }

func (o Order) rollBack(c ledger.Claim, _ time.Time) (ledger.Move, error) {
	m := ledger.Move{To: ledger.Confirmed, OrderRef: o.Ref}
	switch {
	case o.has(c) && !o.owns(c):
		return stay, errNotThisTill
	case o.hasReserved(c):
		m.Event = ledger.EventReleased
	case c.Reserved():
		return stay, errReserved
	case c.Status != ledger.Redeemed:
		return stay, nil
	case c.RedeemedFor != o.Ref:
		return stay, errOtherCheckout
	}
	if c.ByCheckout {
		m.To = ledger.Cancelled
	}
	return m, nil
}

// giveBack returns the rule that rolls back a use of a code which now belongs to codeCoupon. If the claim is of an earlier coupon, the
// rule cancels it instead of returning it to its user, who could not redeem it again.
func (o Order) giveBack(codeCoupon string) ledger.Rule {
	return func(c ledger.Claim, now time.Time) (ledger.Move, error) {
		c.ByCheckout = c.ByCheckout || c.Coupon != codeCoupon
		return o.rollBack(c, now)
	}
}

func cannot(what string, c ledger.Claim) error {
	if c.Reason == ledger.ReasonLapsed {
		return problem.New(problem.Expired, "this use of a shared code ended when its reservation ran out, and cannot be %s", what)
	}
	if c.Status == ledger.Expired {
		return errRanOut
	}
	return problem.New(problem.WrongState, "a claim that is %s cannot be %s", c.Status, what)
}
