package claim

import (
	"cmp"
	"context"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

var errCancelled = problem.New(problem.LimitReached, "your claim was cancelled after its code had been shown, so it cannot be made again")

// repeat answers a request that repeats a claim, with the status that it has now.
func (a *Allocator) repeat(ctx context.Context, offer *stock.Offer, r Allocation, h stock.Holder) (Result, error) {
	var wait *waiter
	if !h.Shown && (offer.Confirmed || h.Code != "") {
		wait = a.Waiters.expect(h.ID)
		defer wait.cancel()
	}
	// With PostgreSQL down the claim looks as it did when it was made.
	recorded, _ := a.recorded.Get(ctx, h.ID)
	switch {
	case recorded.ID == 0 && wait != nil:
		result, err := a.await(ctx, wait, offer, r.User, h)
		result.Repeat = true
		return result, err
	case recorded.ID == 0:
		// The API that made it may have died before it could vouch.
		result, err := acknowledge(ctx, a.Witness, offer.Win(r.User, h, 0), pending(offer, r.User, h))
		result.Repeat = true
		return result, err
	case !recorded.HasUnit:
		return Result{}, errSoon // the op that frees its slot is on its way
	case recorded.Status.Over() && offer.Limit == 1: // staff may have given the user another
		claims, err := a.ofUser.Get(ctx, ledger.UserCoupon{Coupon: r.Coupon, User: r.User})
		if err != nil {
			return Result{}, err
		}
		return repeatOf(claims...)
	default:
		return repeatOf(recorded)
	}
}

// repeatArchived answers for a coupon that has left Redis, by the script's rules.
func (a *Allocator) repeatArchived(ctx context.Context, r Allocation) (Result, error) {
	layout, err := a.layouts.Get(ctx, r.Coupon)
	if err != nil {
		return Result{}, err
	}
	if layout.Shards > 0 || layout.Suspect { // not all its claims are in the ledger yet
		a.Repairer.Ask(r.Coupon)
		return Result{}, errChecking
	}
	claims, err := a.ofUser.Get(ctx, ledger.UserCoupon{Coupon: r.Coupon, User: r.User})
	if err != nil || len(claims) == 0 {
		return Result{}, cmp.Or[error](err, errEnded)
	}
	for _, claim := range claims {
		if r.Key != "" && string(claim.Key) == r.Key {
			return repeatOf(claim)
		}
	}
	archived, err := a.Catalog.Coupon(ctx, r.Coupon)
	if err != nil || archived.PerUserLimit > 1 {
		return Result{}, cmp.Or[error](err, errEnded)
	}
	return repeatOf(claims...)
}

// repeatOf returns the first of the claims that stands.
func repeatOf(claims ...ledger.Claim) (Result, error) {
	for _, claim := range claims {
		if !claim.Status.Over() {
			return Result{Claim: claim, Repeat: true}, nil
		}
	}
	return Result{}, errCancelled
}
