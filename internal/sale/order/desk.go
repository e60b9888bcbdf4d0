// Package order finishes what a claim starts: paying for a hold, extending or
// cancelling it, its expiry, and redeeming a code at checkout.
//
// Each change is one transaction on the locked claim, so of two that race one
// wins and the other is judged by the result. Each is safe to repeat, and finds
// a claim that is still queued.
package order

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	lookUpTimeout = 3 * time.Second
	settleTimeout = 8 * time.Second
	// anyCoupon stands for the coupon of a claim that is known only by its id.
	anyCoupon = ""
)

// Order is the shop's order on whose behalf its backend calls. Either field may be empty.
type Order struct {
	Ref  string
	User string // if set, another user's claim is not found
}

func (o Order) check() error {
	if o.User != "" {
		if err := auth.CheckUser(o.User); err != nil {
			return err
		}
	}
	if o.Ref == "" {
		return nil
	}
	return points.CheckRef("order_ref", o.Ref)
}

func (o Order) owns(c ledger.Claim) bool { return c.ID != 0 && cmp.Or(o.User, c.User) == c.User }

// Desk carries out what the shop's backend asks about claims and codes.
type Desk struct {
	db      *pgxpool.Pool
	courier courier
	sieve   *Sieve
	claims  *gather.Loader[int64, ledger.Claim]
	bearers *gather.Loader[string, ledger.Bearer]
	settled *gather.Loader[string, struct{}] // by coupon
}

// NewDesk returns a desk.
func NewDesk(db *pgxpool.Pool, rdb *store.Redis, drainer *ledger.Drainer, sieve *Sieve, log *slog.Logger) *Desk {
	return &Desk{
		db: db, courier: newCourier(db, rdb, log), sieve: sieve,
		claims: gather.New(lookUpTimeout, func(ctx context.Context, ids []int64) ([]ledger.Claim, error) {
			return ledger.Find(ctx, db, ids)
		}),
		bearers: gather.New(lookUpTimeout, func(ctx context.Context, codes []string) ([]ledger.Bearer, error) {
			return ledger.Bearers(ctx, db, codes)
		}),
		settled: gather.New(settleTimeout, func(ctx context.Context, coupons []string) ([]struct{}, error) {
			return make([]struct{}, len(coupons)), settle(ctx, stock.NewQueues(rdb), drainer, coupons)
		}),
	}
}

// settle brings what the coupons have queued into the ledger. If that is
// nothing, it makes no query.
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
func (d *Desk) Get(ctx context.Context, id int64) (ledger.Claim, error) {
	c, err := d.claims.Get(ctx, id)
	if err != nil || c.ID != 0 {
		return c, err
	}
	if _, err := d.settled.Get(ctx, anyCoupon); err != nil {
		return c, err
	}
	if c, err = d.claims.Get(ctx, id); err == nil && c.ID == 0 {
		err = ledger.NotFound(id)
	}
	return c, err
}

// Pay confirms a held claim.
func (d *Desk) Pay(ctx context.Context, id int64, o Order) (ledger.Claim, error) {
	return d.change(ctx, id, o, o.pay)
}

// Cancel ends a claim and refunds its points. Its unit goes back on sale, unless its code was shown.
func (d *Desk) Cancel(ctx context.Context, id int64, o Order) (ledger.Claim, error) {
	return d.change(ctx, id, o, o.cancel)
}

// Extend makes a hold last for at least that many seconds from now.
func (d *Desk) Extend(ctx context.Context, id int64, o Order, seconds int64) (ledger.Claim, error) {
	if most := int64(maxExtension.Seconds()); seconds < 1 || seconds > most {
		return ledger.Claim{}, problem.New(problem.Invalid, "seconds must be from 1 to %d", most)
	}
	return d.change(ctx, id, o, extend(time.Duration(seconds)*time.Second))
}

func (d *Desk) change(ctx context.Context, id int64, o Order, rule ledger.Rule) (none ledger.Claim, err error) {
	if err := o.check(); err != nil {
		return none, err
	}
	if c, err := d.Get(ctx, id); err != nil || !o.owns(c) {
		return none, cmp.Or(err, ledger.NotFound(id))
	}
	return d.move(ctx, id, rule)
}

func (d *Desk) move(ctx context.Context, id int64, rule ledger.Rule) (ledger.Claim, error) {
	c, effect, err := ledger.Transition(ctx, d.db, id, rule)
	d.courier.deliver(ctx, effect)
	return c, err
}
