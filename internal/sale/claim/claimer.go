// Package claim is the shopper's side of a sale: claiming a unit, waiting for
// the ledger where the coupon asks for that, and the wallet.
//
// A first claim makes no query of PostgreSQL. Asking again is safe: while a
// claim stands, a repeat returns it.
package claim

import (
	"context"
	"errors"
	"time"

	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// patience bounds the wait for stock from another shard, or for a slot that is being freed.
	patience  = 2 * time.Second
	retryRest = 5 * time.Millisecond
	// A repeat gives the ledger this long to say what became of its claim.
	lookUpTimeout = 500 * time.Millisecond
)

var (
	errAgain = errors.New("try again at once")
	errSoon  = errors.New("try again shortly")

	errChecking = problem.New(problem.Unavailable, "this coupon's stock is being checked against the ledger; send the same request again in a moment")
	errMoving   = problem.New(problem.Unavailable, "this coupon's stock is being moved; send the same request again in a moment")
	errAtLimit  = problem.New(problem.LimitReached, "you have claimed this coupon as often as it allows")
	errEnded    = problem.New(problem.Ended, "this sale has ended")

	refusals = map[stock.Outcome]error{
		stock.AtLimit:    errAtLimit,
		stock.Ended:      errEnded,
		stock.NotStarted: problem.New(problem.NotStarted, "this sale has not started; the coupon's starts_at says when it does"),
		stock.Paused:     problem.New(problem.Paused, "this sale is paused; try again later"),
		stock.SoldOut:    problem.New(problem.SoldOut, "this coupon is sold out"),
		stock.QueueFull:  problem.New(problem.Overloaded, "too many claims are waiting to be recorded; send the same request again in a moment"),
		stock.Dry:        errSoon,
	}
)

// Request asks for one unit of a coupon.
type Request struct {
	gate.Visitor
	Coupon string
	Key    string // the idempotency key, if any
}

// Result is a claim that stands.
type Result struct {
	ledger.Claim
	Repeat     bool // an earlier request made it
	Unanswered bool // it needs the ledger's word, which did not come in time
}

// Config names what a Claimer works with.
type Config struct {
	DB       store.Querier
	Redis    *store.Redis
	Batcher  *stock.Batcher
	Gate     *gate.Gate
	IDs      *idgen.Shuffled
	Catalog  *catalog.Catalog
	Repairer *reconcile.Repairer
	Waiters  *Waiters
}

// Claimer makes claims.
type Claimer struct {
	Config
	offers   offers
	recorded *gather.Loader[int64, ledger.Claim]
	ofUser   *gather.Loader[ledger.UserCoupon, []ledger.Claim]
}

// New returns a claimer.
func New(config Config) *Claimer {
	return &Claimer{
		Config: config,
		offers: offers{shards: stock.NewShards(config.Redis), catalog: config.Catalog, repairer: config.Repairer},
		recorded: gather.New(lookUpTimeout, func(ctx context.Context, ids []int64) ([]ledger.Claim, error) {
			return ledger.Find(ctx, config.DB, ids)
		}),
		ofUser: gather.New(patience, func(ctx context.Context, pairs []ledger.UserCoupon) ([][]ledger.Claim, error) {
			return ledger.OfUserCoupons(ctx, config.DB, pairs)
		}),
	}
}

// Claim gives the user a unit, or returns the claim that the request repeats.
func (c *Claimer) Claim(ctx context.Context, r Request) (Result, error) {
	r.Key = stock.DigestKey(r.Key)
	var deadline time.Time
	for first := true; ; first = false {
		offer, err := c.offers.get(ctx, r.Coupon)
		if errors.Is(err, errArchived) {
			return c.repeatArchived(ctx, r)
		}
		if err == nil && first {
			err = c.Gate.Pace(offer)
		}
		if err != nil {
			return Result{}, err
		}
		result, err := c.attempt(ctx, offer, r)
		if !errors.Is(err, errAgain) && !errors.Is(err, errSoon) {
			return result, err
		}
		if first {
			deadline = time.Now().Add(patience)
		}
		if time.Now().After(deadline) || errors.Is(err, errSoon) && !loop.Sleep(ctx, retryRest) {
			return Result{}, errMoving
		}
	}
}

// attempt goes through the gate and the script once, under an id of its own.
func (c *Claimer) attempt(ctx context.Context, offer *stock.Offer, r Request) (Result, error) {
	id, err := c.IDs.Next()
	if err != nil {
		return Result{}, err
	}
	pass := c.Gate.Admit(ctx, offer, r.Visitor, id)
	var wait *waiter
	if offer.Confirmed && pass.Refusal == nil {
		wait = c.Waiters.expect(id) // before the claim exists, so that its record cannot be missed
		defer wait.cancel()
	}
	answer, err := c.Batcher.Claim(stock.Request{
		Offer: offer, User: r.User, ID: id, Key: r.Key, Address: pass.Address, LookOnly: pass.Refusal != nil,
	})
	if !errors.Is(err, stock.ErrUnknown) {
		c.Gate.Finish(ctx, offer, pass, id, answer.Outcome == stock.Won)
	}
	if err != nil {
		return Result{}, err
	}

	switch answer.Outcome {
	case stock.Won:
		if wait != nil {
			return await(ctx, wait, pending(r.Coupon, r.User, answer.Holder), answer.Holder)
		}
		return Result{Claim: pending(r.Coupon, r.User, answer.Holder)}, nil
	case stock.Repeat:
		return c.repeat(ctx, offer, r, answer.Holder)
	case stock.Stale:
		c.offers.put(answer.Offer)
		return Result{}, errAgain
	case stock.Unsound:
		return Result{}, c.offers.doubt(ctx, offer)
	case stock.Looked:
		return Result{}, pass.Refusal
	case stock.Dry, stock.SoldOut:
		if pass.Refusal != nil && (answer.Outcome == stock.Dry || problem.ReasonOf(pass.Refusal) == problem.Forbidden) {
			return Result{}, pass.Refusal
		}
	}
	return Result{}, refusals[answer.Outcome]
}

// pending returns a claim as Redis knows it.
func pending(coupon, user string, h stock.Holder) ledger.Claim {
	c := ledger.Claim{ID: h.ID, Coupon: coupon, User: user, Status: ledger.Pending, ClaimedAt: h.ClaimedAt, Unit: h.Unit, Slot: h.Slot}
	if h.Shown {
		c.Code = h.Code
	}
	return c
}
