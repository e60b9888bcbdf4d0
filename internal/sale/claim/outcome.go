package claim

import (
	"context"

	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

// fromLedger waits until the ledger has recorded a proposed claim, and returns it. If the wait runs out, a shopper gets the claim as
// pending, and any other caller gets stock.ErrUnknown.
func (a *Allocator) fromLedger(ctx context.Context, r *request, offer *stock.Offer, lc stock.LiveClaim, repeat bool) (ledger.Claim, error) {
	var claim ledger.Claim
	if lane := offer.LaneOf(r.User); r.shopper {
		claim = a.Waiters.awaitInCrowd(ctx, lane, lc, repeat)
	} else {
		claim = a.Waiters.await(ctx, lane, lc, repeat, backendPatience)
	}
	if claim.ID != 0 {
		return claim, nil
	}
	if repeat && !a.Waiters.LedgerDown() {
		a.Repairer.CheckClaim(stock.ShardOf(r.Coupon, r.User, offer.Shards), r.User, lc.ID)
	}
	if !r.shopper {
		return claim, stock.ErrUnknown
	}
	return pending(r.Coupon, r.User, lc), nil
}

// pending returns a claim as Redis knows it.
func pending(coupon, user string, lc stock.LiveClaim) ledger.Claim {
	c := ledger.Claim{ID: lc.ID, Coupon: coupon, User: user, Status: ledger.Pending, ClaimedAt: lc.ClaimedAt, Key: []byte(lc.Key)}
	if index, quantity := stock.PartOf(lc.Key); index == 0 && quantity > 1 {
		c.OrderID, c.Quantity = c.ID, quantity
	}
	return c
}

// won answers a request for which the script has proposed a claim.
func (a *Allocator) won(ctx context.Context, r *request, offer *stock.Offer, lc stock.LiveClaim) (Result, error) {
	claim, err := a.fromLedger(ctx, r, offer, lc, false)
	if err != nil || !claim.Status.Over() {
		return Result{Claim: claim}, err
	}
	a.Repairer.Ask(r.Coupon) // the ledger rejected what Redis proposed, so the shard may be wrong
	if claim.Reason == ledger.ReasonRepeated || claim.Reason == ledger.ReasonAtLimit {
		own, err := a.ofUser.Get(ctx, ledger.UserCoupon{Coupon: r.Coupon, User: r.User})
		if err != nil {
			return Result{}, err
		}
		if repeated := repeatedBy(r, own, offer.Limit, offer.Round); len(repeated) > 0 {
			return repeatOf(repeated...)
		}
	}
	if claim.Reason == ledger.ReasonRepeated && r.Order != "" {
		return Result{}, ledger.ErrOrderServed
	}
	if refusal, final := rejections[claim.Reason]; final && (r.others == 0 || claim.Reason != ledger.ReasonNoUnits) { // an order must learn how many are left
		return Result{}, refusal
	}
	if r.ID != 0 { // the rejected claim has used up the caller's id, so no second attempt is possible
		return Result{}, errLost
	}
	return Result{}, errSoon
}

// repeat answers a request that repeats a claim, with the status that it has now.
func (a *Allocator) repeat(ctx context.Context, r *request, offer *stock.Offer, lc stock.LiveClaim) (Result, error) {
	if r.Flags.Has(stock.Looks) {
		return Result{}, errAtLimit
	}
	claim, err := a.fromLedger(ctx, r, offer, lc, true)
	switch {
	case err != nil || !claim.Status.Over():
		return Result{Claim: claim, Repeat: true}, err
	case !claim.HasUnit: // the claim is over, but Redis still counts it until an op or a reconcile frees its slot
		a.Repairer.CheckClaim(stock.ShardOf(r.Coupon, r.User, offer.Shards), r.User, lc.ID)
		return Result{}, errSoon
	case r.Flags.Has(stock.Granted): // a repeated grant gets its claim back even though the claim is over
		return Result{Claim: claim, Repeat: true}, nil
	}
	own, err := a.ofUser.Get(ctx, ledger.UserCoupon{Coupon: r.Coupon, User: r.User}) // staff may have replaced the cancelled claim
	if err != nil {
		return Result{}, err
	}
	return repeatOf(repeatedBy(r, own, offer.Limit, offer.Round)...)
}

// repeatArchived answers a request for an archived coupon, which is no longer in Redis. A repeat gets its claim from the ledger, and
// any other request is told that the sale has ended.
func (a *Allocator) repeatArchived(ctx context.Context, r *request) (Result, error) {
	layout, err := a.layouts.Get(ctx, r.Coupon)
	if err != nil {
		return Result{}, err
	}
	if layout.Shards > 0 { // the archiving is unfinished, so some claims may still be queued
		a.Repairer.Ask(r.Coupon)
		return Result{}, errChecking
	}
	own, err := a.ofUser.Get(ctx, ledger.UserCoupon{Coupon: r.Coupon, User: r.User})
	if err != nil {
		return Result{}, err
	}
	if len(own) == 0 {
		return Result{}, errEnded
	}
	archived, err := a.Catalog.Coupon(ctx, r.Coupon)
	if err != nil {
		return Result{}, err
	}
	var lastRound stock.Round
	terms := archived.Terms()
	if terms.Schedule != nil && archived.ArchivedAt != nil {
		lastRound = terms.Schedule.RoundAt(archived.ArchivedAt.UnixMilli())
	}
	if repeated := repeatedBy(r, own, terms.Limit, lastRound); len(repeated) > 0 {
		return repeatOf(repeated...)
	}
	return Result{}, errEnded
}

// repeatedBy returns those of a user's claims that a request repeats, by the same rules as look_up in claim.lua. A claim with the
// request's idempotency key comes first.
func repeatedBy(r *request, own []ledger.Claim, limit int, round stock.Round) []ledger.Claim {
	var keyed, byLimit []ledger.Claim
	for _, c := range own {
		switch {
		case r.digest != "" && stock.RequestKey(string(c.Key)) == r.digest:
			keyed = append(keyed, c)
		case r.Flags.Has(stock.Granted): // a grant ignores the limit, so only its key makes it a repeat
		case r.others > 0: // no lone claim answers an order
		case limit == 1, round.Limit == 1 && c.ClaimedAt.UnixMilli() >= round.Start:
			byLimit = append(byLimit, c)
		}
	}
	return append(keyed, byLimit...)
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
