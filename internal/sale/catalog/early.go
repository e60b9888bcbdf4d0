package catalog

import (
	"context"
	"slices"
	"time"

	"doorbuster/internal/coupon"
)

// maxEarly bounds the listed coupons whose early access a user is told of at once, and also those that they may name.
const maxEarly = 32

// WithEarlyAccess returns the listings of the coupons whose early access is ahead or under way: those in the public list, and the named
// ones, which may be unknown. They are shared: do not change them.
func (c *Catalog) WithEarlyAccess(ctx context.Context, named []string) ([]*Listing, error) {
	ids, err := c.early(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range named[:min(len(named), maxEarly)] {
		if !slices.Contains(ids, id) && c.Screen(ctx, id) == nil {
			ids = append(slices.Clip(ids), id)
		}
	}
	listings, err := c.Listings(ctx, ids)
	now := time.Now()
	return slices.DeleteFunc(listings, func(l *Listing) bool {
		return l == nil || l.EarlyStart(now) == nil || !l.Listed && !slices.Contains(named, l.ID)
	}), err
}

func (c *Catalog) loadEarly(ctx context.Context) ([]string, error) {
	return coupon.WithEarlyAccess(ctx, c.db, true, maxEarly)
}
