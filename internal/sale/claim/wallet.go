package claim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// queuedTimeout keeps a Redis that is down from holding up what the ledger can tell.
const queuedTimeout = time.Second

// Wallet shows users their claims. It reads Redis first and the ledger second,
// so a claim that is drained in between is seen twice, not never; the ledger wins.
type Wallet struct {
	db     store.Querier
	queues stock.Queues
	shards stock.Shards
}

// NewWallet returns a wallet.
func NewWallet(db store.Querier, rdb *store.Redis) *Wallet {
	return &Wallet{db: db, queues: stock.NewQueues(rdb), shards: stock.NewShards(rdb)}
}

// List returns a page of a user's claims, newest first. While Redis is down it
// has only those in the ledger.
func (w *Wallet) List(ctx context.Context, user string, req page.Request) (none page.Page[ledger.Claim], err error) {
	before, err := page.After(req, ledger.Latest)
	if err != nil {
		return none, err
	}
	queued, _ := w.maybeQueued(ctx, user)
	claims, err := ledger.OfUser(ctx, w.db, user, before, req.Fetch())
	if err != nil {
		return none, err
	}
	// One that the ledger has beyond this page sorts beyond it too, and is cut off.
	for _, q := range queued {
		if q.Position().Compare(before) < 0 && !slices.ContainsFunc(claims, func(c ledger.Claim) bool { return c.ID == q.ID }) {
			claims = append(claims, q)
		}
	}
	slices.SortFunc(claims, func(a, b ledger.Claim) int { return b.Position().Compare(a.Position()) })
	return page.Of(req, claims, ledger.Claim.Position), nil
}

// Get returns one of a user's claims.
func (w *Wallet) Get(ctx context.Context, user string, id int64) (ledger.Claim, error) {
	queued, redisErr := w.maybeQueued(ctx, user)
	recorded, err := ledger.Find(ctx, w.db, []int64{id})
	if recorded[0].User == user {
		return recorded[0], nil
	}
	if i := slices.IndexFunc(queued, func(c ledger.Claim) bool { return c.ID == id }); i >= 0 {
		return queued[i], nil
	}
	return ledger.Claim{}, cmp.Or[error](err, redisErr, problem.New(problem.NotFound, "you have no claim %d", id))
}

// maybeQueued returns what the user holds in the shards that have claims queued.
func (w *Wallet) maybeQueued(ctx context.Context, user string) ([]ledger.Claim, error) {
	ctx, cancel := context.WithTimeout(ctx, queuedTimeout)
	defer cancel()
	shards, err := w.queues.Backlog(ctx)
	if err != nil {
		return nil, err
	}
	byShard, err := w.shards.HoldersOf(ctx, shards, user)
	var claims []ledger.Claim
	for i, holders := range byShard {
		for _, h := range holders {
			if !slices.ContainsFunc(claims, func(c ledger.Claim) bool { return c.ID == h.ID }) { // a scan may name a shard twice
				claims = append(claims, pending(shards[i].Coupon, user, h))
			}
		}
	}
	return claims, err
}
