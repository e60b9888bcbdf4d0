package order

import (
	"context"
	"errors"
	"slices"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/store/once"
)

var (
	errNoUser = problem.New(problem.Invalid, "user_id is required for a shared code, whose uses are counted for each user")
	errUsedUp = problem.New(problem.LimitReached, "this user has used the code as often as it allows")
)

// sharedUse is one user's dealings with a shared code, for one order.
type sharedUse struct {
	*Processor
	order  Order
	coupon *coupon.Coupon
}

// sharedStep is what checkout does with a shared code.
type sharedStep func(sharedUse, context.Context) (Voucher, error)

// unlessUndone makes a step safe to repeat late. It is safe to repeat as it is, until its opposite has happened.
func unlessUndone(step sharedStep, opposite string) sharedStep {
	return func(u sharedUse, ctx context.Context) (Voucher, error) {
		var undone ledger.Claim
		first, err := once.Begin(ctx, u.DB, u.order.Cause.Request)
		if err == nil && !first.IsZero() {
			undone, err = ledger.EventSince(ctx, u.DB, u.pair(), u.order.Ref, opposite, first)
		}
		if err != nil || undone.ID != 0 {
			return voucher(u.coupon, undone), err
		}
		u.order.Cause.Request = once.Request{}
		return step(u, ctx)
	}
}

func (u sharedUse) check(ctx context.Context) (Voucher, error) {
	own, err := u.ClaimsOf(ctx, u.pair())
	if err != nil {
		return Voucher{}, err
	}
	if i := slices.IndexFunc(own, redeemable); i >= 0 {
		return voucher(u.coupon, own[i]), nil
	}
	v := voucher(u.coupon, ledger.Claim{Coupon: u.coupon.ID, User: u.order.User, Code: u.coupon.Code})
	refusal := u.Claimer.Try(ctx, u.visitor(), u.coupon.ID)
	reason := problem.ReasonOf(refusal)
	if slices.Contains([]problem.Reason{"", problem.Unavailable, problem.Overloaded, problem.RateLimited}, reason) {
		v.Redeemable = refusal == nil
		return v, refusal
	}
	v.Reason = string(reason)
	return v, nil
}

// redeem prefers a use that the user has claimed ahead.
func (u sharedUse) redeem(ctx context.Context) (Voucher, error) {
	own, err := u.ClaimsOf(ctx, u.pair())
	if err != nil {
		return Voucher{}, err
	}
	if i := slices.IndexFunc(own, u.order.hasRedeemed); i >= 0 {
		return voucher(u.coupon, own[i]), nil
	}
	for _, kept := range own {
		if !redeemable(kept) {
			continue
		}
		// Another order of the user's may get there first.
		if c, err := u.move(ctx, kept.ID, u.order.Cause, u.order.redeem); !errors.Is(err, errOtherCheckout) {
			return voucher(u.coupon, c), err
		}
	}
	// The new claim is redeemed as it is recorded. At the user's limit an earlier one comes back instead.
	result, err := u.Claimer.Claim(ctx, claim.Request{Visitor: u.visitor(), Coupon: u.coupon.ID, Order: u.order.Ref})
	crashpoint.Reach("checkout.claimed")
	c := result.Claim
	if err == nil && c.Status == ledger.Confirmed { // claimed ahead meanwhile, or no longer valid
		c, err = u.move(ctx, c.ID, u.order.Cause, u.order.redeem)
	}
	if errors.Is(err, errOtherCheckout) || err == nil && !u.order.hasRedeemed(c) {
		err = errUsedUp
	}
	return voucher(u.coupon, c), err
}

// rollBack answers as check does if the order has no use to give back.
func (u sharedUse) rollBack(ctx context.Context) (Voucher, error) {
	own, err := u.ClaimsOf(ctx, u.pair())
	if err != nil {
		return Voucher{}, err
	}
	var c ledger.Claim
	if i := slices.IndexFunc(own, u.order.hasRedeemed); i >= 0 {
		c, err = u.move(ctx, own[i].ID, u.order.Cause, u.order.rollBack)
	} else {
		c, err = ledger.RolledBack(ctx, u.DB, u.pair(), u.order.Ref)
	}
	if err != nil || c.ID != 0 {
		return voucher(u.coupon, c), err
	}
	return u.check(ctx)
}

func (u sharedUse) pair() ledger.UserCoupon {
	return ledger.UserCoupon{Coupon: u.coupon.ID, User: u.order.User}
}

func (u sharedUse) visitor() gate.Visitor {
	return gate.Visitor{User: u.order.User, Address: u.order.Address, Service: true}
}

func redeemable(c ledger.Claim) bool { return c.Redeemable(time.Now()) }
