package claim

import (
	"cmp"
	"context"
	"errors"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/tracing"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

const (
	// These bound how long a request waits for the ledger. After that a shopper gets the claim as pending, and any
	// other caller gets an error.
	shopperPatience = 2 * time.Second
	backendPatience = 8 * time.Second

	// retryPatience bounds the wait for stock from another shard, or for a slot that is being freed.
	retryPatience = 2 * time.Second
	// orderPatience takes its place for an order of several units, which may have to collect them from many shards.
	orderPatience = 5 * time.Second
	firstRest     = 4 * time.Millisecond
	longestRest   = 128 * time.Millisecond
	// Once the rest between attempts has grown to emptyAfter, a request on an empty shard stops relying on the balancer, and checks in
	// Redis whether all shards are empty.
	emptyAfter = 32 * time.Millisecond
)

// Allocation asks for one unit of a coupon.
type Allocation struct {
	Coupon   string
	User     string // who gets the unit
	Key      string // the idempotency key, if any
	Flags    stock.Flags
	ID       int64  // the claim's id, if the caller has chosen one
	Order    string // if set, the claim is redeemed for this order as it is recorded
	Checkout stock.Checkout

	Address  int64  // the hash under which an entry's claim counts toward per_ip_limit
	MaxPrice *int64 // if set, an entry's claim is refused while the coupon costs more points
	Proposed func() // if set, it is called each time the script has taken a unit, before the ledger has decided
}

// Result is a claim that stands. Its status is pending if the ledger did not record it in time.
type Result struct {
	ledger.Claim
	Repeat bool // an earlier request made it
}

// Config names what an Allocator works with.
type Config struct {
	DB       store.Querier
	Redis    *store.Redis
	Batcher  *stock.Batcher
	IDs      *idgen.Shuffled
	Catalog  *catalog.Catalog
	Repairer *reconcile.Repairer
	Balancer *reconcile.Balancer
	Waiters  *Waiters
}

// Allocator makes every claim, whether for a shopper, for staff or for the worker. The script proposes the claim, the ledger decides,
// and only then does the caller get an answer.
type Allocator struct {
	Config
	offers  offers
	ofUser  *gather.Loader[ledger.UserCoupon, []ledger.Claim]
	orders  *gather.Loader[int64, []ledger.Claim]
	layouts *gather.Loader[string, oplog.Layout]
	empty   *gather.Loader[*stock.Offer, bool]
}

// NewAllocator returns an allocator.
func NewAllocator(config Config) *Allocator {
	shards := stock.NewShards(config.Redis)
	return &Allocator{
		Config: config,
		offers: offers{shards: shards, catalog: config.Catalog, repairer: config.Repairer},
		ofUser: gather.New(retryPatience, func(ctx context.Context, pairs []ledger.UserCoupon) ([][]ledger.Claim, error) {
			return ledger.OfUserCoupons(ctx, config.DB, pairs)
		}),
		orders: NewOrderLoader(config.DB),
		layouts: gather.New(retryPatience, func(ctx context.Context, coupons []string) ([]oplog.Layout, error) {
			byCoupon, err := oplog.ReadAll(ctx, config.DB, coupons)
			layouts := make([]oplog.Layout, len(coupons))
			for i, id := range coupons {
				layouts[i] = byCoupon[id]
			}
			return layouts, err
		}),
		empty: gather.Distinct(retryPatience, func(ctx context.Context, offers []*stock.Offer) (empty []bool, err error) {
			empty = make([]bool, len(offers))
			for i := 0; i < len(offers) && err == nil; i++ {
				empty[i], err = shards.Empty(ctx, stock.ShardsOf(offers[i].Coupon, offers[i].Shards))
			}
			return empty, err
		}),
	}
}

// Allocate gives the user a unit without asking the gate, or returns the claim that r repeats. The claim that it
// returns is never pending.
func (a *Allocator) Allocate(ctx context.Context, r Allocation) (Result, error) {
	admit := func(offer *stock.Offer, _ int64, _ []int64) (pass gate.Pass, _ error) {
		if r.MaxPrice != nil && offer.PointsCost > *r.MaxPrice {
			pass.Refusal = coupon.CheckPrice(r.MaxPrice, offer.PointsCost)
		}
		return pass, nil
	}
	return a.allocate(ctx, &request{Allocation: r, admit: admit})
}

// request is an Allocation together with the state that it keeps between attempts.
type request struct {
	Allocation
	others  int  // the units that it asks for beyond the first
	shopper bool // the caller accepts a pending claim as an answer
	// admit returns the gate's verdict on one attempt, under the offer's terms.
	admit func(offer *stock.Offer, id int64, others []int64) (gate.Pass, error)

	digest string        // the digest of the idempotency key, or of the order
	stale  int           // how many attempts the script has refused for stale terms
	rest   time.Duration // the latest pause between two attempts
}

// allocate makes attempts until one has an answer.
func (a *Allocator) allocate(ctx context.Context, r *request) (Result, error) {
	r.digest = stock.DigestKey(r.Key)
	if r.Order != "" {
		r.digest = stock.OrderKey(r.Order)
	}
	var deadline time.Time
	for {
		result, err := a.attempt(ctx, r)
		if err == nil {
			return a.whole(ctx, r, result)
		}
		if !errors.Is(err, errAgain) && !errors.Is(err, errSoon) {
			return result, err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(r.patience())
		}
		if errors.Is(err, errSoon) {
			r.rest = min(max(2*r.rest, firstRest), longestRest)
			loop.Sleep(ctx, r.rest)
		}
		if time.Now().After(deadline) || ctx.Err() != nil {
			return Result{}, errMoving
		}
	}
}

// attempt goes through the gate, the script and the ledger once.
func (a *Allocator) attempt(ctx context.Context, r *request) (Result, error) {
	offer, err := a.offers.get(ctx, r.Coupon)
	if errors.Is(err, errArchived) {
		return a.repeatArchived(ctx, r)
	}
	if err != nil {
		return Result{}, err
	}
	answer, pass, err := a.propose(ctx, r, offer)
	if err != nil {
		return Result{}, err
	}
	switch answer.Outcome {
	case stock.Won:
		if r.Proposed != nil {
			r.Proposed()
		}
		return a.won(ctx, r, offer, answer.LiveClaim)
	case stock.Repeat:
		return a.repeat(ctx, r, offer, answer.LiveClaim)
	case stock.Stale:
		a.offers.put(answer.Offer)
		// Fresh terms that are stale again mean that the shard's terms disagree with its head, or with the other shards' terms.
		if r.stale++; r.stale > 1 {
			a.Repairer.Ask(r.Coupon)
			return Result{}, errSoon
		}
		return Result{}, errAgain
	case stock.Unsound:
		return Result{}, a.offers.doubt(ctx, offer)
	case stock.Spoilt:
		a.Repairer.Ask(r.Coupon)
		return Result{}, errSoon
	default:
		a.Repairer.NoteRefusal(offer.Coupon)
		if r.others > 0 {
			return Result{}, a.refuseOrder(ctx, r, offer, answer, pass.Refusal)
		}
		if answer.Outcome == stock.Dry && pass.Refusal == nil {
			return Result{}, a.dry(ctx, r, offer)
		}
		return Result{}, refusalFor(answer.Outcome, pass.Refusal)
	}
}

// propose puts a request through the gate and the script. Each attempt gets a new claim id, unless the caller has chosen one. A
// request that the gate refuses still goes to the script, to look for a claim that it repeats.
func (a *Allocator) propose(ctx context.Context, r *request, offer *stock.Offer) (answer stock.Answer, pass gate.Pass, err error) {
	t := stock.Ticket{Flags: r.Flags, ID: r.ID, Key: r.digest, User: r.User, Order: r.Order, Checkout: r.Checkout}
	if t.ID == 0 {
		t.ID, err = a.IDs.Next()
	}
	if err == nil && r.others > 0 {
		t.Others, err = a.drawIDs(r.others)
	}
	if err == nil {
		pass, err = r.admit(offer, t.ID, t.Others)
	}
	if err != nil {
		return answer, pass, err
	}
	if t.Address = cmp.Or(pass.Address(), r.Address); pass.Refusal != nil {
		t.Flags |= stock.Looks
	}
	if pass.Early {
		t.Flags |= stock.Early
	}
	answer, err = a.Batcher.Claim(stock.Request{Ticket: t, Offer: offer, Trace: tracing.ParentIn(ctx)})
	if !errors.Is(err, stock.ErrUnknown) {
		pass.Finish(ctx, answer.Outcome == stock.Won)
	}
	return answer, pass, err
}

// dry handles a request whose shard is empty. It asks the balancer to send stock there or to declare the coupon sold out. The balancer
// needs PostgreSQL, so after a short wait dry also checks in Redis whether all shards are empty.
func (a *Allocator) dry(ctx context.Context, r *request, offer *stock.Offer) error {
	a.Balancer.Ask(offer.Coupon)
	if r.rest >= emptyAfter {
		if empty, _ := a.empty.Get(ctx, offer); empty { // after a failure the next attempt looks again
			return errSoldOut
		}
	}
	return errSoon
}
