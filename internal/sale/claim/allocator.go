package claim

import (
	"context"
	"errors"
	"time"

	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/tracing"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/sale/witness"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

const (
	// patience bounds the wait for stock from another shard, or for a slot that is being freed.
	patience  = 2 * time.Second
	retryRest = 5 * time.Millisecond
	// A repeat gives the ledger this long to say what became of its claim.
	lookUpTimeout = 500 * time.Millisecond
)

// Allocation asks for one unit of a coupon.
type Allocation struct {
	Coupon string
	User   string // on whose behalf
	Key    string // the idempotency key, if any
	Waive  stock.Waiver
	ID     int64  // the claim's, if the caller has chosen it
	Order  string // if set, the claim is redeemed for this order as it is recorded
}

// Result is a claim that stands.
type Result struct {
	ledger.Claim
	Repeat     bool // an earlier request made it
	Unanswered bool // it needs the ledger's word, which did not come in time
}

// Config names what an Allocator works with.
type Config struct {
	DB       store.Querier
	Redis    *store.Redis
	Batcher  *stock.Batcher
	IDs      *idgen.Shuffled
	Catalog  *catalog.Catalog
	Repairer *reconcile.Repairer
	Waiters  *Waiters
	Witness  *witness.Witness
}

// Allocator is the one way to a unit, for shoppers, staff and the worker alike.
type Allocator struct {
	Config
	offers   offers
	recorded *gather.Loader[int64, ledger.Claim]
	ofUser   *gather.Loader[ledger.UserCoupon, []ledger.Claim]
	layouts  *gather.Loader[string, oplog.Layout]
}

// NewAllocator returns an allocator.
func NewAllocator(config Config) *Allocator {
	return &Allocator{
		Config: config,
		offers: offers{shards: stock.NewShards(config.Redis), catalog: config.Catalog, repairer: config.Repairer},
		recorded: gather.New(lookUpTimeout, func(ctx context.Context, ids []int64) ([]ledger.Claim, error) {
			return ledger.Find(ctx, config.DB, ids)
		}),
		ofUser: gather.New(patience, func(ctx context.Context, pairs []ledger.UserCoupon) ([][]ledger.Claim, error) {
			return ledger.OfUserCoupons(ctx, config.DB, pairs)
		}),
		layouts: gather.New(patience, func(ctx context.Context, coupons []string) ([]oplog.Layout, error) {
			byCoupon, err := oplog.ReadAll(ctx, config.DB, coupons)
			layouts := make([]oplog.Layout, len(coupons))
			for i, id := range coupons {
				layouts[i] = byCoupon[id]
			}
			return layouts, err
		}),
	}
}

// Allocate gives the user a unit past the gate, or returns the claim that r repeats.
func (a *Allocator) Allocate(ctx context.Context, r Allocation) (Result, error) {
	if r.ID != 0 {
		return a.allocate(ctx, r, func(*stock.Offer) (ticket, error) { return ticket{id: r.ID}, nil })
	}
	return a.allocate(ctx, r, a.newTicket)
}

// ticket admits one attempt to the script.
type ticket struct {
	gate.Pass
	id int64 // the claim's, should it win
}

// admission issues the ticket for an attempt under the given terms.
type admission func(*stock.Offer) (ticket, error)

func (a *Allocator) newTicket(*stock.Offer) (ticket, error) {
	id, err := a.IDs.Next()
	return ticket{id: id}, err
}

// allocate makes attempts until one has an answer.
func (a *Allocator) allocate(ctx context.Context, r Allocation, admit admission) (Result, error) {
	r.Key = stock.DigestKey(r.Key)
	if r.Order != "" {
		r.Key = stock.OrderKey(r.Order)
	}
	var deadline time.Time
	for {
		result, err := a.attempt(ctx, r, admit)
		if !errors.Is(err, errAgain) && !errors.Is(err, errSoon) {
			return result, err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(patience)
		}
		if errors.Is(err, errSoon) {
			loop.Sleep(ctx, retryRest)
		}
		if time.Now().After(deadline) || ctx.Err() != nil {
			return Result{}, errMoving
		}
	}
}

// attempt goes through admission and the script once, under an id of its own.
func (a *Allocator) attempt(ctx context.Context, r Allocation, admit admission) (Result, error) {
	offer, err := a.offers.get(ctx, r.Coupon)
	if errors.Is(err, errArchived) {
		return a.repeatArchived(ctx, r)
	}
	if err == nil && !r.Waive.Reveal {
		err = a.requireRoom(offer)
	}
	if err != nil {
		return Result{}, err
	}
	t, err := admit(offer)
	if err != nil {
		return Result{}, err
	}
	var wait *waiter
	if offer.Confirmed && t.Refusal == nil && !r.Waive.Reveal {
		wait = a.Waiters.expect(t.id) // before the claim exists, so that its record cannot be missed
		defer wait.cancel()
	}

	answer, err := a.Batcher.Claim(stock.Request{
		Offer: offer, User: r.User, ID: t.id, Key: r.Key, Address: t.Address(), LookOnly: t.Refusal != nil, Waive: r.Waive,
		Trace: tracing.ParentIn(ctx),
	})
	if !errors.Is(err, stock.ErrUnknown) {
		t.Finish(ctx, answer.Outcome == stock.Won)
	}
	if err != nil {
		return Result{}, err
	}

	if r.Waive.Reveal && answer.Holder.ID != 0 {
		return Result{Claim: pending(offer, r.User, answer.Holder), Repeat: answer.Outcome == stock.Repeat, Unanswered: true}, nil
	}
	switch answer.Outcome {
	case stock.Won:
		if wait != nil {
			return a.await(ctx, wait, offer, r.User, answer.Holder)
		}
		win := offer.Win(r.User, answer.Holder, t.Address())
		win.Fresh = true
		return acknowledge(ctx, a.Witness, win, pending(offer, r.User, answer.Holder))
	case stock.Repeat:
		return a.repeat(ctx, offer, r, answer.Holder)
	case stock.Stale:
		a.offers.put(answer.Offer)
		return Result{}, errAgain
	case stock.Unsound:
		return Result{}, a.offers.doubt(ctx, offer)
	case stock.Spoilt:
		a.Repairer.Ask(r.Coupon)
		return Result{}, errSoon
	default:
		return Result{}, refusalFor(answer.Outcome, t.Refusal)
	}
}

func (a *Allocator) requireRoom(offer *stock.Offer) error {
	if offer.Confirmed {
		return a.Waiters.requireRoom()
	}
	return a.Witness.RequireRoom()
}

// acknowledge returns a claim that the ledger lacks, once the witness vouches for it.
func acknowledge(ctx context.Context, w *witness.Witness, win stock.Win, claim ledger.Claim) (Result, error) {
	result := Result{Claim: claim}
	switch err := w.Vouch(ctx, win); {
	case errors.Is(err, witness.ErrUnmarked):
		result.Code, result.Unanswered = "", true
	case err != nil:
		return Result{}, err
	}
	return result, nil
}

// pending returns a claim as Redis knows it.
func pending(offer *stock.Offer, user string, h stock.Holder) ledger.Claim {
	c := ledger.Claim{
		ID: h.ID, Coupon: offer.Coupon, User: user, Status: ledger.Pending,
		ClaimedAt: h.ClaimedAt, ValidUntil: offer.Expiry(h.ClaimedAt), Unit: h.Unit, Slot: h.Slot,
	}
	if h.Shown {
		c.Code = h.Code
	} else if !offer.Confirmed {
		c.Code = offer.SharedCode
	}
	return c
}
