package claim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/sale/witness"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// queuedTimeout keeps a Redis that is down from holding up the answer.
const queuedTimeout = time.Second

// Wallet shows users their claims. It reads Redis first and the ledger second,
// so a claim that is drained in between is seen twice, not never; the ledger wins.
type Wallet struct {
	db       store.Querier
	repairer *reconcile.Repairer
	witness  *witness.Witness
	queued   *gather.Loader[string, []stock.Holding] // by user: what they hold in the shards that have claims queued
}

// NewWallet returns a wallet.
func NewWallet(db store.Querier, rdb *store.Redis, repairer *reconcile.Repairer, w *witness.Witness) *Wallet {
	queued := gather.New(queuedTimeout, func(ctx context.Context, users []string) ([][]stock.Holding, error) {
		shards, err := stock.NewQueues(rdb).Backlog(ctx)
		if err != nil {
			return nil, err
		}
		return stock.NewShards(rdb).Holdings(ctx, shards, users)
	})
	return &Wallet{db: db, repairer: repairer, witness: w, queued: queued}
}

// List returns a page of a user's claims, newest first. It refuses rather than leave one out.
func (w *Wallet) List(ctx context.Context, user string, req page.Request) (none page.Page[ledger.Claim], err error) {
	before, err := page.After(req, ledger.Latest)
	if err != nil {
		return none, err
	}
	queued, err := w.queued.Get(ctx, user)
	if err != nil {
		return none, err
	}
	if err := w.repairer.RequireComplete(ctx); err != nil {
		return none, err
	}
	claims, err := ledger.OfUser(ctx, w.db, user, before, req.Fetch())
	if err != nil {
		return none, err
	}
	// One that the ledger has beyond this page sorts beyond it too, and is cut off.
	for _, h := range queued {
		position := ledger.Position{At: h.ClaimedAt, ID: h.ID}
		if position.Compare(before) >= 0 || slices.ContainsFunc(claims, func(c ledger.Claim) bool { return c.ID == h.ID }) {
			continue
		}
		claim, err := w.show(ctx, user, h)
		if err != nil {
			return none, err
		}
		claims = append(claims, claim)
	}
	slices.SortFunc(claims, func(a, b ledger.Claim) int { return b.Position().Compare(a.Position()) })
	return page.Of(req, claims, ledger.Claim.Position), nil
}

// Get returns one of a user's claims. It needs only the server that has it.
func (w *Wallet) Get(ctx context.Context, user string, id int64) (ledger.Claim, error) {
	queued, doubt := w.queued.Get(ctx, user)
	i := slices.IndexFunc(queued, func(h stock.Holding) bool { return h.ID == id })
	if doubt == nil && i < 0 {
		doubt = w.repairer.RequireComplete(ctx)
	}
	recorded, err := ledger.Find(ctx, w.db, []int64{id})
	switch {
	case recorded[0].User == user:
		return recorded[0], nil
	case i >= 0:
		return w.show(ctx, user, queued[i])
	default:
		return ledger.Claim{}, cmp.Or[error](err, doubt, problem.New(problem.NotFound, "you have no claim %d", id))
	}
}

// MayHaveQueued reports whether a user may have claims of a coupon that the ledger lacks.
func (w *Wallet) MayHaveQueued(ctx context.Context, of ledger.UserCoupon) (bool, error) {
	queued, err := w.queued.Get(ctx, of.User)
	return slices.ContainsFunc(queued, func(h stock.Holding) bool { return h.Shard.Coupon == of.Coupon }), err
}

// show returns a claim that the ledger lacks.
func (w *Wallet) show(ctx context.Context, user string, h stock.Holding) (ledger.Claim, error) {
	claim := pending(h.Offer, user, h.Holder)
	if !h.Shown {
		return claim, nil
	}
	win := stock.WinOf(h.Shard, h.Generation, user, h.Holder)
	win.Conditions = &h.Offer.Conditions
	result, err := acknowledge(ctx, w.witness, win, claim)
	return result.Claim, err
}
