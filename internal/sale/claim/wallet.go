package claim

import (
	"context"
	"errors"
	"slices"
	"time"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	pageTimeout = 5 * time.Second
	// queuedTimeout keeps a Redis that is down from holding up the answer.
	queuedTimeout = time.Second
	// pollPatience is how long the reading of a queued claim waits for the ledger.
	pollPatience = 250 * time.Millisecond
)

// Wallet shows users their claims, from the ledger. Those who ask at the same time share a query.
type Wallet struct {
	waiters  *Waiters
	repairer *reconcile.Repairer
	pages    *gather.Loader[ledger.UserPage, []ledger.Claim]
	recorded *gather.Loader[int64, ledger.Claim]
	orders   *gather.Loader[int64, []ledger.Claim]
	queued   *gather.Loader[string, []stock.FoundClaim] // a user's live claims in the shards that have claims queued
}

// NewWallet returns a wallet.
func NewWallet(db store.Querier, rdb *store.Redis, waiters *Waiters, repairer *reconcile.Repairer) *Wallet {
	return &Wallet{
		waiters: waiters, repairer: repairer, orders: NewOrderLoader(db),
		pages: gather.New(pageTimeout, func(ctx context.Context, pages []ledger.UserPage) ([][]ledger.Claim, error) {
			return ledger.OfUsers(ctx, db, pages)
		}),
		recorded: gather.New(lookUpTimeout, func(ctx context.Context, ids []int64) ([]ledger.Claim, error) {
			return ledger.Find(ctx, db, ids)
		}),
		queued: gather.New(queuedTimeout, func(ctx context.Context, users []string) ([][]stock.FoundClaim, error) {
			shards, err := stock.NewQueues(rdb).Backlog(ctx)
			if err != nil {
				return nil, err
			}
			return stock.NewShards(rdb).FindClaims(ctx, shards, users)
		}),
	}
}

// List returns a page of a user's claims, newest first. Pending claims are left out.
func (w *Wallet) List(ctx context.Context, user string, req page.Request) (none page.Page[ledger.Claim], err error) {
	before, err := page.After(req, ledger.Latest)
	if err != nil {
		return none, err
	}
	claims, err := w.pages.Get(ctx, ledger.UserPage{User: user, Before: before, Limit: req.Fetch()})
	return page.Of(req, claims, ledger.Claim.Position), err
}

// Get returns one of a user's claims, with the others of its order. A recorded claim can be read while Redis is down, and a pending
// claim while PostgreSQL is down.
func (w *Wallet) Get(ctx context.Context, user string, id int64) (ledger.Claim, error) {
	claim, err := w.find(ctx, user, id)
	if err != nil || claim.OrderID == 0 || claim.Status == ledger.Pending {
		return claim, err
	}
	order, err := w.orders.Get(ctx, claim.OrderID)
	return claim.AsIn(order), err
}

func (w *Wallet) find(ctx context.Context, user string, id int64) (ledger.Claim, error) {
	claim, ledgerErr := w.recorded.Get(ctx, id)
	if claim.User == user {
		return claim, nil
	}
	queued, redisErr := w.queued.Get(ctx, user)
	if i := slices.IndexFunc(queued, func(lc stock.FoundClaim) bool { return lc.ID == id }); i >= 0 {
		lc := queued[i]
		if claim := w.waiters.await(ctx, lc.Shard.Lane(), lc.LiveClaim, true, pollPatience); claim.User == user {
			return claim, nil
		}
		if ledgerErr == nil {
			w.repairer.CheckClaim(lc.Shard, user, id)
		}
		return pending(lc.Shard.Coupon, user, lc.LiveClaim), nil
	}
	if ledgerErr == nil { // the claim may have been drained after the ledger was read and before Redis was
		claim, ledgerErr = w.recorded.Get(ctx, id)
	}
	if claim.User == user {
		return claim, nil
	}
	if err := errors.Join(ledgerErr, redisErr); err != nil {
		return ledger.Claim{}, err
	}
	return ledger.Claim{}, problem.New(problem.NotFound, "you have no claim %d", id)
}

// MayHaveQueued reports whether a user may have claims of a coupon that the ledger lacks.
func (w *Wallet) MayHaveQueued(ctx context.Context, of ledger.UserCoupon) (bool, error) {
	queued, err := w.queued.Get(ctx, of.User)
	return slices.ContainsFunc(queued, func(lc stock.FoundClaim) bool { return lc.Shard.Coupon == of.Coupon }), err
}
