// Package order finishes what a claim starts: paying for a hold, extending or
// cancelling it, its expiry, and reserving and redeeming a code at checkout.
//
// Requests that arrive together share a transaction, in which each is judged on its locked claim. So if two requests race, one is
// carried out and the other is judged by the result. Every request is safe to repeat, and works on a claim that is still queued.
package order

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
	"doorbuster/internal/store/once"
)

const (
	lookUpTimeout = 3 * time.Second
	settleTimeout = 8 * time.Second
	// anyCoupon stands for the coupon of a claim that is known only by its id.
	anyCoupon = ""
	// poolPart is the part of the pool that checkout may use, as a divisor. The rest is kept for shoppers and staff.
	poolPart = 2
)

// Order is the shop's order on whose behalf its backend calls. Any field may be empty.
type Order struct {
	Ref     string
	User    string         // if set, another user's claim is not found
	Address netip.Addr     // the user's, for a shared code's per_ip_limit
	Key     string         // the idempotency key of a redeem or a rollback
	Takings ledger.Takings // of a payment or a redemption
	Till    bool           // Cause.Actor is a till, which may not touch or see what others have done
	Cause   ledger.Cause
}

func (o Order) check() error {
	if o.User != "" {
		if refusal, refused := errors.AsType[*problem.Error](auth.CheckUser(o.User)); refused {
			return refusal.Coded("", "user_id")
		}
	}
	if o.Ref == "" {
		return nil
	}
	return points.CheckRef("order_ref", o.Ref)
}

// Config names what a Processor works with.
type Config struct {
	DB      *pgxpool.Pool
	Redis   *store.Redis
	Drainer *ledger.Drainer
	Filter  *CodeFilter
	Catalog *catalog.Catalog
	Claimer *claim.Claimer
	Wallet  *claim.Wallet
	Log     *slog.Logger
}

// Processor carries out what the shop's backend asks about claims and codes.
type Processor struct {
	Config
	db      *store.Part
	mover   *mover
	begun   *gather.Loader[once.Request, time.Time]
	claims  *gather.Loader[int64, ledger.Claim]
	orders  *gather.Loader[int64, []ledger.Claim]
	coupons *gather.Loader[string, *coupon.Coupon]
	ofUser  *gather.Loader[ledger.UserCoupon, []ledger.Claim]
	ofOrder *gather.Loader[string, []ledger.Claim]
	matches *gather.Loader[string, ledger.CodeMatch]
	settled *gather.Loader[string, struct{}]         // by coupon
	lapsed  *gather.Queues[string, string, struct{}] // by coupon
}

// NewProcessor returns a processor.
func NewProcessor(config Config) *Processor {
	db := store.PartOf(config.DB, poolPart)
	p := &Processor{
		Config: config, db: db, mover: newMover(db, newPublisher(db, config.Redis, config.Log)),
		orders: claim.NewOrderLoader(db),
		begun: gather.New(lookUpTimeout, func(ctx context.Context, requests []once.Request) ([]time.Time, error) {
			return once.Begin(ctx, db, requests)
		}),
		coupons: gather.Distinct(lookUpTimeout, func(ctx context.Context, ids []string) ([]*coupon.Coupon, error) {
			found, err := coupon.GetAll(ctx, db, ids)
			coupons := make([]*coupon.Coupon, len(ids))
			for i := range found {
				for j, id := range ids {
					if id == found[i].ID {
						coupons[j] = &found[i]
					}
				}
			}
			return coupons, err
		}),
		ofUser: gather.New(lookUpTimeout, func(ctx context.Context, pairs []ledger.UserCoupon) ([][]ledger.Claim, error) {
			return ledger.OfUserCoupons(ctx, db, pairs)
		}),
		ofOrder: gather.New(lookUpTimeout, func(ctx context.Context, refs []string) ([][]ledger.Claim, error) {
			return ledger.EverUsed(ctx, db, refs)
		}),
		claims: gather.New(lookUpTimeout, func(ctx context.Context, ids []int64) ([]ledger.Claim, error) {
			return ledger.Find(ctx, db, ids)
		}),
		matches: gather.Distinct(lookUpTimeout, func(ctx context.Context, codes []string) ([]ledger.CodeMatch, error) {
			return ledger.LookUpCodes(ctx, db, codes)
		}),
		settled: gather.Distinct(settleTimeout, func(ctx context.Context, coupons []string) ([]struct{}, error) {
			return make([]struct{}, len(coupons)), settle(ctx, stock.NewQueues(config.Redis), config.Drainer, coupons)
		}),
	}
	p.lapsed = gather.NewQueues[string](settleTimeout, func(ctx context.Context, coupon []string) ([]struct{}, error) {
		return make([]struct{}, len(coupon)), p.returnLapsedUses(ctx, coupon[0])
	})
	return p
}

// settle records the coupons' queued claims in the ledger. If there are none, it does not query PostgreSQL.
func settle(ctx context.Context, queues stock.Queues, drainer *ledger.Drainer, coupons []string) error {
	behind, err := queues.Backlog(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(coupons, anyCoupon) {
		behind = slices.DeleteFunc(behind, func(s stock.Shard) bool { return !slices.Contains(coupons, s.Coupon) })
	}
	return drainer.Settle(ctx, behind)
}

// Get returns a claim. One that is still queued is recorded first.
func (p *Processor) Get(ctx context.Context, id int64) (ledger.Claim, error) {
	c, err := p.claims.Get(ctx, id)
	if err != nil || c.ID != 0 {
		return c, err
	}
	if _, err := p.settled.Get(ctx, anyCoupon); err != nil {
		return c, err
	}
	c, err = p.claims.Get(ctx, id)
	if err == nil && c.ID == 0 {
		err = ledger.NotFound(id)
	}
	return c, err
}

// GetWhole is Get, with the other claims of an order of several units.
func (p *Processor) GetWhole(ctx context.Context, id int64) (ledger.Claim, error) {
	c, err := p.Get(ctx, id)
	if err != nil || c.OrderID == 0 {
		return c, err
	}
	order, err := p.orders.Get(ctx, c.OrderID)
	return c.AsIn(order), err
}

// wholeOf is claimOf, with the other claims of an order of several units.
func (p *Processor) wholeOf(ctx context.Context, out ledger.Outcome) (ledger.Claim, error) {
	if out.Err != nil || out.Claim.OrderID == 0 {
		return claimOf(out)
	}
	order, err := p.orders.Get(ctx, out.Claim.OrderID)
	return out.Claim.With(order), err
}

// ClaimsOf returns a user's claims of a coupon that have a unit, with those that were still queued.
func (p *Processor) ClaimsOf(ctx context.Context, pair ledger.UserCoupon) ([]ledger.Claim, error) {
	queued, err := p.Wallet.MayHaveQueued(ctx, pair)
	if queued {
		_, err = p.settled.Get(ctx, pair.Coupon)
	}
	if err != nil {
		return nil, err
	}
	return p.ofUser.Get(ctx, pair)
}

// Pay confirms a held claim, and the rest of its order.
func (p *Processor) Pay(ctx context.Context, id int64, o Order) (ledger.Claim, error) {
	out := p.change(ctx, id, o, o.pay)
	c, err := p.wholeOf(ctx, out)
	if err != nil || out.Moved {
		return c, err
	}
	return c, o.requireTakings(c.OrderPayment())
}

// Cancel ends a claim and the rest of its order, and refunds their points. A unit goes back on sale, unless its code was shown.
func (p *Processor) Cancel(ctx context.Context, id int64, o Order) (ledger.Claim, error) {
	out := p.change(ctx, id, o, o.cancel)
	if out.Err != nil || out.Moved || out.Claim.OrderID != 0 { // a claim that was replaced is in no order
		return p.wholeOf(ctx, out)
	}
	c := out.Claim
	heir, err := ledger.Heir(ctx, p.db, id)
	if heir.ID != 0 {
		return c, problem.New(problem.WrongState, "this claim was replaced by claim %d, which stands; cancel that one", heir.ID)
	}
	return c, err
}

// RollBackClaim undoes the redemption of a claim's code. If o.Ref is set, the redemption must be that order's.
func (p *Processor) RollBackClaim(ctx context.Context, id int64, o Order) (ledger.Claim, error) {
	meant := func(c ledger.Claim) Order { return Order{Ref: cmp.Or(o.Ref, c.RedeemedFor)} }
	if o.Ref != "" {
		o.Cause.Request = o.Cause.Request.Asking(o.Ref)
	}
	c, err := p.Get(ctx, id)
	if err != nil {
		return c, err
	}
	codeCoupon, err := p.couponOfCode(ctx, c)
	if err != nil {
		return c, err
	}
	rule := func(c ledger.Claim, now time.Time) (ledger.Move, error) {
		if c.Status != ledger.Redeemed {
			return stay, nil
		}
		return meant(c).giveBack(codeCoupon)(c, now)
	}
	c, err = claimOf(p.change(ctx, id, o, rule))
	if err == nil && meant(c).hasRedeemed(c) {
		return c, errRedeemedSince
	}
	return c, err
}

// couponOfCode returns the coupon to which a claim's code belongs now. That differs from the claim's coupon if a shared code has since
// been given to a new coupon.
func (p *Processor) couponOfCode(ctx context.Context, c ledger.Claim) (id string, err error) {
	if c.Shown || c.Code == "" {
		return c.Coupon, nil
	}
	match, err := p.matches.Get(ctx, c.Code)
	return match.Coupon, err
}

// Replace cancels a claim in favour of another, which gets its price and its order.
// seen is the claim as it was when the other was chosen. A repeat gets once.ErrRepeat.
func (p *Processor) Replace(ctx context.Context, seen ledger.Claim, successor int64, cause ledger.Cause) error {
	out := p.mover.move(ctx, ledger.Request{Claim: seen.ID, Others: []int64{successor}, Cause: cause, Rule: replace(seen.Status, successor)})
	if out.Err == nil && !out.Moved {
		return once.ErrRepeat
	}
	return out.Err
}

// Extend makes a hold last for at least that many seconds from now.
func (p *Processor) Extend(ctx context.Context, id int64, o Order, seconds int64) (ledger.Claim, error) {
	if most := int64(maxExtension.Seconds()); seconds < 1 || seconds > most {
		return ledger.Claim{}, problem.New(problem.Invalid, "{seconds} must be from 1 to %d", most)
	}
	return p.wholeOf(ctx, p.change(ctx, id, o, extend(time.Duration(seconds)*time.Second)))
}

// change puts a claim to a rule, if the claim is the order's user's. A claim that is still queued is recorded first.
func (p *Processor) change(ctx context.Context, id int64, o Order, rule ledger.Rule) ledger.Outcome {
	if err := o.check(); err != nil {
		return ledger.Outcome{Err: err}
	}
	request := ledger.Request{Claim: id, User: o.User, Cause: o.Cause, Rule: rule}
	out := p.mover.move(ctx, request)
	if !errors.Is(out.Err, ledger.ErrNoSuchClaim) {
		return out
	}
	if _, err := p.look(ctx, id, o); err != nil { // it may still be queued, or its user may have been erased
		return ledger.Outcome{Err: err}
	}
	request.User = ""
	return p.mover.move(ctx, request)
}

func claimOf(out ledger.Outcome) (ledger.Claim, error) { return out.Claim, out.Err }

// look returns a claim, if it is the order's user's.
func (p *Processor) look(ctx context.Context, id int64, o Order) (none ledger.Claim, err error) {
	c, err := p.Get(ctx, id)
	if err != nil {
		return none, err
	}
	owns, err := p.owns(ctx, o, c)
	if err != nil {
		return none, err
	}
	if !owns {
		return none, ledger.NotFound(id)
	}
	return c, nil
}

// owns reports whether the claim belongs to the order's user, or the order names no user. An erased user's claim
// still belongs to the id that was erased.
func (p *Processor) owns(ctx context.Context, o Order, c ledger.Claim) (bool, error) {
	switch {
	case o.User == "" || o.User == c.User:
		return true, nil
	case erasure.IsAlias(c.User):
		return erasure.MayBe(ctx, p.db, c.Coupon, c.User, o.User)
	default:
		return false, nil
	}
}
