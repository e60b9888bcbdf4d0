package catalog

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
)

// searchStep is how many coupons are looked at together, in search of those that have a state.
const searchStep = 500

// List returns a page of the public list: of the coupons that have a state, or of all.
func (c *Catalog) List(ctx context.Context, state coupon.State, req page.Request) (none page.Page[Status], err error) {
	after, err := coupon.After(req)
	if err != nil {
		return none, err
	}
	ids, err := c.pages.get(ctx, fmt.Sprintf("%d:%s:%s", req.Fetch(), state, after))
	if err != nil {
		return none, err
	}
	found := page.Of(req, ids, func(id string) string { return id })
	listings, err := c.Listings(ctx, found.Items)
	statuses, now := make([]Status, 0, len(listings)), time.Now()
	for _, l := range listings {
		if l.has(state, now) { // it may have moved on since the page was made
			statuses = append(statuses, l.StatusAt(now))
		}
	}
	return page.Page[Status]{Items: statuses, Next: found.Next}, err
}

func (l *Listing) has(state coupon.State, now time.Time) bool {
	return l.Public() && (state == "" || l.State(now) == state)
}

// loadPage returns the ids for a key that List has made.
func (c *Catalog) loadPage(ctx context.Context, key string, _ []string) (ids []string, err error) {
	select {
	case c.pageLoads <- struct{}{}:
		defer func() { <-c.pageLoads }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	parts := strings.Split(key, ":")
	limit, _ := strconv.Atoi(parts[0])
	state, after := coupon.State(parts[1]), parts[2]
	if state == "" || state == coupon.Ended {
		return coupon.ListedIDs(ctx, c.db, state, after, limit)
	}
	// Only the stock and the rounds tell the others apart.
	for step := limit; len(ids) < limit; step = searchStep {
		candidates, err := coupon.ListedIDs(ctx, c.db, state, after, step)
		if err != nil {
			return nil, err
		}
		listings, err := c.Listings(ctx, candidates)
		for _, l := range listings {
			if l.has(state, time.Now()) && len(ids) < limit {
				ids = append(ids, l.ID)
			}
		}
		if err != nil || len(candidates) < step {
			return ids, err
		}
		after = candidates[step-1]
	}
	return ids, nil
}
