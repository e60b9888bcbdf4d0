package claim

import (
	"context"
	"errors"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

var (
	errOrderNeedsKey = problem.New(problem.Invalid, "Idempotency-Key is required with a {quantity} above 1; "+
		"send a new one with each order, and the same one with its retries")
	errSharedCode = oneAtATime("has a shared code")
	// errByEntry has the refusal of an order for each allocation that gives units to entries.
	errByEntry = map[string]error{
		coupon.Line: oneAtATime("has a line"), coupon.Raffle: oneAtATime("is a raffle"), coupon.Waitlist: oneAtATime("has a waiting list"),
	}
)

func oneAtATime(why string) error {
	return problem.New(problem.Invalid, "{quantity} must be 1 or left out, since this coupon %s", why)
}

// checkQuantity says why the request cannot take several units under the offer's terms, whatever the stock.
func (r *Request) checkQuantity(offer *stock.Offer) error {
	switch {
	case r.Quantity <= 1:
		return nil
	case errByEntry[offer.Allocation] != nil:
		return errByEntry[offer.Allocation]
	case offer.Shared:
		return errSharedCode
	case r.Key == "":
		return errOrderNeedsKey
	}
	return nil
}

// NewOrderLoader returns a loader of the claims of orders, by the orders' ids.
func NewOrderLoader(db store.Querier) *gather.Loader[int64, []ledger.Claim] {
	return gather.New(lookUpTimeout, func(ctx context.Context, ids []int64) ([][]ledger.Claim, error) {
		return ledger.InOrders(ctx, db, ids)
	})
}

func (r *request) patience() time.Duration {
	if r.others > 0 {
		return orderPatience
	}
	return retryPatience
}

func (a *Allocator) drawIDs(n int) (ids []int64, err error) {
	ids = make([]int64, n)
	for i := 0; i < n && err == nil; i++ {
		ids[i], err = a.IDs.Next()
	}
	return ids, err
}

// whole checks that a repeat asks for what its key asked for before, and completes the result if it is part of an order.
func (a *Allocator) whole(ctx context.Context, r *request, result Result) (Result, error) {
	if result.Repeat && r.digest != "" {
		key := string(result.Key)
		if _, earlier := stock.PartOf(key); stock.RequestKey(key) == r.digest && earlier != 1+r.others {
			return Result{}, problem.New(problem.RefReused,
				"this Idempotency-Key was used with a quantity of %d; send that quantity to get the same answer, or a new key to claim more", earlier)
		}
	}
	if result.OrderID == 0 || result.Status == ledger.Pending {
		return result, nil
	}
	order, err := a.orders.Get(ctx, result.OrderID)
	if err != nil || len(order) == 0 { // a part of an order must not pass for all of it, so the shopper polls for the whole
		result.Claim = pending(r.Coupon, r.User, stock.LiveClaim{ID: result.ID, ClaimedAt: result.ClaimedAt, Key: string(result.Key)})
		return result, nil //nolint:nilerr // the claims stand
	}
	result.Claim = order[0].AsIn(order)
	return result, nil
}

// refuseOrder answers an order of several units that the script has refused. If only its shard has too few, it collects them from the
// others, and asks for another attempt.
func (a *Allocator) refuseOrder(ctx context.Context, r *request, offer *stock.Offer, answer stock.Answer, fromGate error) error {
	switch outcome := answer.Outcome; {
	case problem.ReasonOf(fromGate) == problem.Invalid:
		return fromGate
	case outcome == stock.AtLimit:
		return overLimit(offer)
	case fromGate != nil, outcome != stock.TooFew && outcome != stock.Dry:
		return refusalFor(outcome, fromGate)
	case offer.Shards == 1:
		return tooFewLeft(answer.Left)
	}
	want := reconcile.Want{Shard: stock.ShardOf(r.Coupon, r.User, offer.Shards), Shards: offer.Shards, Units: int64(1 + r.others)}
	supply, err := a.Balancer.Collect(ctx, want)
	switch {
	case err != nil:
		return errors.Join(errMoving, err)
	case !supply.TooFew:
		return errAgain
	case supply.Left == 0:
		a.Balancer.Ask(r.Coupon) // so that the shards learn that all are empty
		return errSoldOut
	}
	return tooFewLeft(supply.Left)
}

func overLimit(offer *stock.Offer) error {
	const advice = "and this order would take you beyond that; ask for fewer"
	if inRound := offer.Round.Limit; inRound > 0 {
		return problem.New(problem.LimitReached, "this coupon allows you %d in a round and %d in all, %s", inRound, offer.Limit, advice)
	}
	return problem.New(problem.LimitReached, "this coupon allows you %d in all, %s", offer.Limit, advice)
}

func tooFewLeft(left int64) error {
	refusal := problem.New(problem.TooFewLeft, "this coupon has only %d left, so you got none; ask for fewer", left)
	refusal.Remaining = left
	return refusal
}
