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

	// These answer a repeat of a request whose effect has been undone.
	errRolledBackSince = problem.New(problem.RefReused, "the redemption with this Idempotency-Key was rolled back, so the code is not redeemed; to redeem it again, send a new key")
	errRedeemedSince   = problem.New(problem.RefReused, "the code was redeemed after the rollback with this Idempotency-Key, and still is; to roll it back again, send a new key")
)

// stay is the move that leaves a claim as it is. Rules return it for a repeat, and with a refusal.
var stay ledger.Move

func (o Order) pay(c ledger.Claim, now time.Time) (ledger.Move, error) {
	switch {
	case c.Status == ledger.Held && c.Outdated(now):
		return stay, errNoLongerValid
	case c.Status == ledger.Held:
		return ledger.Move{To: ledger.Confirmed, OrderRef: o.Ref}, nil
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
	case o.differs(c):
		return errOtherOrder
	}
	return nil
}

func replace(seen ledger.Status, successor int64) ledger.Rule {
	return func(c ledger.Claim, _ time.Time) (ledger.Move, error) {
		if c.Status == seen {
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

func (o Order) redeem(c ledger.Claim, now time.Time) (ledger.Move, error) {
	switch {
	case o.hasRedeemed(c):
		return stay, nil
	case c.Status == ledger.Redeemed:
		return stay, errOtherCheckout
	case c.Status != ledger.Confirmed:
		return stay, cannot("redeemed", c)
	case !c.Redeemable(now):
		return stay, errNoLongerValid
	}
	return ledger.Move{To: ledger.Redeemed, OrderRef: o.Ref}, nil
}

func (o Order) hasRedeemed(c ledger.Claim) bool {
	return c.Status == ledger.Redeemed && c.RedeemedFor == o.Ref
}

func (o Order) rollBack(c ledger.Claim, _ time.Time) (ledger.Move, error) {
	switch {
	case c.Status != ledger.Redeemed:
		return stay, nil
	case c.RedeemedFor != o.Ref:
		return stay, errOtherCheckout
	case c.ByCheckout:
		return ledger.Move{To: ledger.Cancelled, OrderRef: o.Ref}, nil
	}
	return ledger.Move{To: ledger.Confirmed, OrderRef: o.Ref}, nil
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
	if c.Status == ledger.Expired {
		return errRanOut
	}
	return problem.New(problem.WrongState, "a claim that is %s cannot be %s", c.Status, what)
}
