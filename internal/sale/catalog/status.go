package catalog

import (
	"context"
	"slices"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

// maxListed bounds the public list.
const maxListed = 10_000

// Status is what anybody may know about a coupon.
type Status struct {
	ID          string       `json:"id"`
	Name        string       `json:"name"`
	Description string       `json:"description"`
	State       coupon.State `json:"state" enum:"upcoming,open,paused,sold_out,ended"`
	Remaining   int64        `json:"remaining"`
	Held        int64        `json:"held" doc:"Units in unpaid orders, which may come back on sale."`
	Wishes      int64        `json:"wishes" doc:"How many have it on their wish list."`
	PointsCost  int64        `json:"points_cost"`
	Limit       int          `json:"per_user_limit"`
	StartsAt    *time.Time   `json:"starts_at" nullable:"true"`
	EndsAt      *time.Time   `json:"ends_at" nullable:"true"`
	Now         time.Time    `json:"now" doc:"The server's clock, for a countdown."`
}

// Listing is a coupon with its counts, as of a second ago at most.
type Listing struct {
	coupon.Coupon
	Remaining int64
	Held      int64
}

// StatusAt works the state out afresh, so a sale opens on time whatever the cache's age.
func (l *Listing) StatusAt(now time.Time) Status {
	return Status{
		ID: l.ID, Name: l.Name, Description: l.Description, State: l.StateAt(now, l.Remaining),
		Remaining: l.Remaining, Held: l.Held, PointsCost: l.PointsCost, Limit: l.PerUserLimit,
		StartsAt: l.StartsAt, EndsAt: l.EndsAt, Now: now.UTC().Truncate(time.Millisecond),
	}
}

// Status returns one coupon's status, whether or not it is listed.
func (c *Catalog) Status(ctx context.Context, id string) (Status, error) {
	if err := c.Screen(ctx, id); err != nil {
		return Status{}, err
	}
	listing, err := c.statuses.get(ctx, id)
	return listing.StatusAt(time.Now()), err
}

// Listed returns every coupon of the public list, in the order of their ids.
// The slice is shared: do not change it.
func (c *Catalog) Listed(ctx context.Context) ([]Listing, error) { return c.listed.get(ctx, "") }

// List returns a page of the public list.
func (c *Catalog) List(ctx context.Context, req page.Request) (page.Page[Status], error) {
	after, err := page.After(req, "")
	if err != nil {
		return page.Page[Status]{}, err
	}
	listings, err := c.Listed(ctx)
	var statuses []Status
	for i, now := 0, time.Now(); i < len(listings) && len(statuses) < req.Fetch(); i++ {
		if listings[i].ID > after {
			statuses = append(statuses, listings[i].StatusAt(now))
		}
	}
	return page.Of(req, statuses, func(s Status) string { return s.ID }), err
}

func (c *Catalog) loadListing(ctx context.Context, id string, last Listing) (Listing, error) {
	var known []Listing
	if last.ID != "" {
		known = []Listing{last}
	}
	listings, err := c.loadListings(ctx, known, func(ctx context.Context) ([]coupon.Coupon, error) {
		found, err := coupon.Get(ctx, c.db, id)
		return []coupon.Coupon{found}, err
	})
	if err != nil {
		return Listing{}, err
	}
	return listings[0], nil
}

func (c *Catalog) loadListed(ctx context.Context, _ string, last []Listing) ([]Listing, error) {
	return c.loadListings(ctx, last, func(ctx context.Context) ([]coupon.Coupon, error) {
		all, err := coupon.List(ctx, c.db, coupon.Filter{Listed: true}, page.Request{Limit: maxListed})
		return all.Items, err
	})
}

// loadListings falls back on the last listings while PostgreSQL is down. A sale
// goes on then, and no coupon can be edited, so only their counts need renewing.
func (c *Catalog) loadListings(ctx context.Context, last []Listing, find func(context.Context) ([]coupon.Coupon, error)) ([]Listing, error) {
	listings, err := c.readListings(ctx, find)
	if err == nil || len(last) == 0 || problem.ReasonOf(err) != "" {
		return listings, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	listings = slices.Clone(last)
	for i := range listings {
		states, err := c.shards.Inspect(ctx, stock.ShardsOf(listings[i].ID, listings[i].WantedShards()))
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(states, func(s stock.State) bool { return !s.Open() }) {
			listings[i].Remaining = sum(states).Available
		}
	}
	return listings, nil
}

func (c *Catalog) readListings(ctx context.Context, find func(context.Context) ([]coupon.Coupon, error)) ([]Listing, error) {
	coupons, err := find(ctx)
	if err != nil {
		return nil, err
	}
	stocks, err := c.Stocks(ctx, coupons)
	if err != nil {
		return nil, err
	}
	held, err := ledger.CountHeld(ctx, c.db)
	listings := make([]Listing, len(coupons))
	for i := range coupons {
		listings[i] = Listing{Coupon: coupons[i], Remaining: stocks[i].Available, Held: held[coupons[i].ID]}
	}
	return listings, err
}
