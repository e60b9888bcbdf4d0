// Package catalog answers the crowd's questions about coupons: which exist, and
// how their stock stands. However many ask, the databases see only a few reads.
package catalog

import (
	"context"
	"errors"
	"sync"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	loadTimeout = 2 * time.Second
	// These bound what is cached, and the pages of the list that are loaded at once.
	maxListings  = 16_384
	maxPages     = 512
	maxPageLoads = 2
)

// Catalog reads coupons for the public routes.
type Catalog struct {
	// CountWishes, if set before the catalog is used, adds the number of wishes to each listing.
	CountWishes func(ctx context.Context, coupons []string) (map[string]int64, error)

	db     store.Querier
	shards stock.Shards

	ids        sync.Map // every coupon id seen so far
	newIDs     *cache[time.Time]
	inRedis    *gather.Loader[string, bool]
	coupons    *gather.Loader[string, *coupon.Coupon]
	listings   *cache[*Listing]
	reread     *gather.Loader[string, *Listing]
	pages      *cache[[]string]
	pageLoads  chan struct{}
	early      func(context.Context) ([]string, error) // the ids of the listed coupons with early access
	remainders sync.Map                                // coupon id to its remainder

	batches    sync.Map // coupon id to its []coupon.Batch
	newBatches *gather.Loader[string, []coupon.Batch]
}

// New returns a catalog.
func New(db store.Querier, rdb *store.Redis) *Catalog {
	c := &Catalog{db: db, shards: stock.NewShards(rdb), pageLoads: make(chan struct{}, maxPageLoads)}
	c.newIDs, c.listings, c.pages = newCache(1, c.loadNewIDs), newCache(maxListings, c.loadListing), newCache(maxPages, c.loadPage)
	c.newIDs.strict = true
	c.early = Cached(c.loadEarly)
	c.reread = gather.New(loadTimeout, c.readListings)
	c.inRedis, c.coupons = gather.New(loadTimeout, c.findInRedis), gather.New(loadTimeout, c.loadCoupons)
	c.newBatches = gather.New(loadTimeout/4, c.loadBatches)
	return c
}

// Forget drops what is cached about a coupon that this process has just changed.
func (c *Catalog) Forget(id string) {
	c.listings.forget(id)
	c.pages.forget()
}

// Coupon returns a coupon as it is now.
func (c *Catalog) Coupon(ctx context.Context, id string) (*coupon.Coupon, error) {
	if err := c.Screen(ctx, id); err != nil {
		return nil, err
	}
	found, err := c.coupons.Get(ctx, id)
	if err == nil && found == nil {
		return nil, coupon.NotFound(id)
	}
	return found, err
}

// Screen refuses an id that names no coupon, without a query of its own. A
// coupon is either older than the last look for new ids, or was put into Redis before its
// creation was answered; so a new one is never hidden.
func (c *Catalog) Screen(ctx context.Context, id string) error {
	if !coupon.ValidID(id) {
		return coupon.NotFound(id)
	}
	if _, known := c.ids.Load(id); known {
		return nil
	}
	found, redisErr := c.inRedis.Get(ctx, id)
	if found {
		c.ids.Store(id, true)
		return nil
	}
	_, err := c.newIDs.get(ctx, "")
	if _, known := c.ids.Load(id); known {
		return nil
	}
	if err := errors.Join(err, redisErr); err != nil {
		return err
	}
	return coupon.NotFound(id)
}

// loadNewIDs learns the ids of the coupons created since it last ran.
func (c *Catalog) loadNewIDs(ctx context.Context, _ string, last time.Time) (time.Time, error) {
	// A coupon's time is that of its transaction's start, some while before it can be seen.
	const overlap = 2 * time.Minute
	ids, now, err := coupon.CreatedSince(ctx, c.db, last.Add(-overlap))
	for _, id := range ids {
		c.ids.Store(id, true)
	}
	return now, err
}

func (c *Catalog) findInRedis(ctx context.Context, ids []string) ([]bool, error) {
	return c.shards.Exist(ctx, ids)
}

func (c *Catalog) loadCoupons(ctx context.Context, ids []string) ([]*coupon.Coupon, error) {
	found, err := coupon.GetAll(ctx, c.db, ids)
	byID := make(map[string]*coupon.Coupon, len(found))
	for i := range found {
		byID[found[i].ID] = &found[i]
	}
	coupons := make([]*coupon.Coupon, len(ids))
	for i, id := range ids {
		coupons[i] = byID[id]
	}
	return coupons, err
}
