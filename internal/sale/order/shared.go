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

// sharedUse is one checkout request for a shared code. An order can have only one use of the code, even if its
// requests name different users.
type sharedUse struct {
	*Processor
	order   Order
	coupon  *coupon.Coupon // the coupon to which the code belongs now
	request once.Request
}

func (u sharedUse) check(ctx context.Context) (Voucher, error) {
	own, err := u.ClaimsOf(ctx, u.pair())
	if err != nil {
		return Voucher{}, err
	}
	if ahead := claimedAhead(own); len(ahead) > 0 {
		return voucher(u.coupon, ahead[0]), nil
	}
	v := voucher(u.coupon, ledger.Claim{Coupon: u.coupon.ID, User: u.order.User, Code: u.coupon.Code})
	refusal := u.Claimer.Try(ctx, u.visitor(), u.coupon.ID)
	reason := problem.ReasonOf(refusal)
	if slices.Contains([]problem.Reason{"", problem.Invalid, problem.Unavailable, problem.Overloaded, problem.RateLimited}, reason) {
		v.Redeemable = refusal == nil
		return v, refusal
	}
	v.Reason = string(reason)
	return v, nil
}

// redeem returns the order's use, or takes one.
func (u sharedUse) redeem(ctx context.Context) (Voucher, error) {
	first, err := u.begin(ctx)
	if err != nil {
		return Voucher{}, err
	}
	own, err := u.ClaimsOf(ctx, u.pair())
	if err != nil {
		return Voucher{}, err
	}
	uses, err := u.uses(ctx, own)
	if err != nil {
		return Voucher{}, err
	}
	if v, found := u.standing(uses); found {
		return v, nil
	}
	if err := u.requireNoRollbackSince(ctx, uses, first); err != nil {
		return Voucher{}, err
	}
	c, err := u.take(ctx, own)
	if !errors.Is(err, ledger.ErrOrderServed) {
		return voucher(u.coupon, c), err
	}
	// The order has got its use meanwhile, under another user.
	if uses, lookErr := u.uses(ctx, nil); lookErr == nil {
		if v, found := u.standing(uses); found {
			return v, nil
		}
	}
	return Voucher{}, err
}

// take redeems a use that the user has claimed ahead, or else claims a new use and redeems that.
func (u sharedUse) take(ctx context.Context, own []ledger.Claim) (ledger.Claim, error) {
	for _, kept := range claimedAhead(own) {
		// Another order of the user's may get there first.
		if c, err := u.move(ctx, kept.ID, u.order.redeem); !errors.Is(err, errOtherCheckout) {
			return c, err
		}
	}
	// The new claim is redeemed as it is recorded. At the user's limit an earlier one comes back instead.
	result, err := u.Claimer.Claim(ctx, claim.Request{Visitor: u.visitor(), Coupon: u.coupon.ID, Order: u.order.Ref})
	crashpoint.Reach("checkout.claimed")
	c := result.Claim
	if err == nil && c.Status == ledger.Confirmed { // claimed ahead meanwhile, or no longer valid
		c, err = u.move(ctx, c.ID, u.order.redeem)
	}
	if errors.Is(err, errOtherCheckout) || err == nil && !u.order.hasRedeemed(c) {
		err = errUsedUp
	}
	return c, err
}

// requireNoRollbackSince refuses a repeated redeem if the order was rolled back after the original request. first is the time of that
// original request, or zero if this request is no repeat.
func (u sharedUse) requireNoRollbackSince(ctx context.Context, uses []Voucher, first time.Time) error {
	if first.IsZero() {
		return nil
	}
	claims := make([]ledger.Claim, len(uses))
	for i := range uses {
		claims[i] = uses[i].Claim
	}
	histories, err := ledger.Histories(ctx, u.db, claims)
	for _, e := range slices.Concat(histories...) {
		if e.Event == ledger.EventRolledBack && e.OrderRef == u.order.Ref && e.At.After(first) {
			return errRolledBackSince
		}
	}
	return err
}

// rollBack answers as check does if the order has no use to give back.
func (u sharedUse) rollBack(ctx context.Context) (Voucher, error) {
	first, err := u.begin(ctx)
	if err != nil {
		return Voucher{}, err
	}
	if _, err := u.settled.Get(ctx, u.coupon.ID); err != nil { // the use may still be queued, under any user
		return Voucher{}, err
	}
	own, err := u.ofUser.Get(ctx, u.pair())
	if err != nil {
		return Voucher{}, err
	}
	uses, err := u.uses(ctx, own)
	if err != nil {
		return Voucher{}, err
	}
	if _, found := u.standing(uses); found {
		return u.giveBackAll(ctx, uses, first)
	}
	for _, v := range slices.Backward(uses) {
		if v.Reason == ledger.ReasonRolledBack && v.OrderRef == u.order.Ref {
			return v, nil
		}
	}
	return u.check(ctx)
}

// giveBackAll rolls back all of the order's redeemed uses. There can be several, because earlier releases allowed that. A repeated
// rollback is refused if it would undo a redemption that was made after the original request.
func (u sharedUse) giveBackAll(ctx context.Context, uses []Voucher, first time.Time) (last Voucher, err error) {
	for _, v := range uses {
		if !u.order.hasRedeemed(v.Claim) {
			continue
		}
		if !first.IsZero() && v.RedeemedAt.After(first) {
			return Voucher{}, errRedeemedSince
		}
		c, err := u.move(ctx, v.ID, u.order.giveBack(u.coupon.ID))
		if err != nil {
			return Voucher{}, err
		}
		last = Voucher{Claim: c, Offer: v.Offer, Redeemable: redeemable(c)}
	}
	return last, nil
}

// uses returns the claims of the code that the order has ever redeemed, also those of a coupon that had the code before.
// The user's own claims add any from before the ledger kept histories.
func (u sharedUse) uses(ctx context.Context, own []ledger.Claim) (uses []Voucher, err error) {
	claims, err := u.ofOrder.Get(ctx, u.order.Ref)
	if err != nil {
		return nil, err
	}
	for _, c := range own {
		if u.order.hasRedeemed(c) && !slices.ContainsFunc(claims, func(known ledger.Claim) bool { return known.ID == c.ID }) {
			claims = append(claims, c)
		}
	}
	for _, c := range claims {
		of := u.coupon
		if c.Coupon != of.ID {
			if of, err = u.coupons.Get(ctx, c.Coupon); err != nil {
				return nil, err
			}
		}
		if of != nil && of.SharesCodeWith(&u.coupon.Definition) {
			uses = append(uses, voucher(of, c))
		}
	}
	return uses, nil
}

// begin notes the request ahead of its changes. For a repeat it returns when the first copy came, and otherwise zero.
func (u sharedUse) begin(ctx context.Context) (first time.Time, err error) {
	if u.order.Key == "" {
		return first, nil
	}
	return u.begun.Get(ctx, u.request)
}

// move puts one of the code's uses to a rule, whoever its user is.
func (u sharedUse) move(ctx context.Context, id int64, rule ledger.Rule) (ledger.Claim, error) {
	return claimOf(u.mover.move(ctx, ledger.Request{Claim: id, Cause: u.order.Cause, Rule: rule}))
}

func (u sharedUse) standing(uses []Voucher) (v Voucher, found bool) {
	i := slices.IndexFunc(uses, func(v Voucher) bool { return u.order.hasRedeemed(v.Claim) })
	if i < 0 {
		return v, false
	}
	return uses[i], true
}

func (u sharedUse) pair() ledger.UserCoupon {
	return ledger.UserCoupon{Coupon: u.coupon.ID, User: u.order.User}
}

func (u sharedUse) visitor() gate.Visitor {
	return gate.Visitor{User: u.order.User, Address: u.order.Address, Service: true}
}

// claimedAhead returns the uses that a user can redeem. The oldest comes first, since valid_for_seconds ends it first.
func claimedAhead(own []ledger.Claim) []ledger.Claim {
	ahead := slices.DeleteFunc(slices.Clone(own), func(c ledger.Claim) bool { return !redeemable(c) })
	slices.SortStableFunc(ahead, func(a, b ledger.Claim) int { return a.ClaimedAt.Compare(b.ClaimedAt) })
	return ahead
}

func redeemable(c ledger.Claim) bool { return c.Redeemable(time.Now()) }
