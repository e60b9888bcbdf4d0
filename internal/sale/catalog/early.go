package catalog

import (
	"context"
	"slices"
	"time"

	"doorbuster/internal/coupon"
)

// maxEarly bounds the listed coupons whose early access a user is told of at once.
const maxEarly = 32

// WithEarlyAccess returns the listings of the coupons whose early access is ahead or under way: those in the public list, and the named
// one, which may be empty or unknown. They are shared: do not change them.
func (c *Catalog) WithEarlyAccess(ctx context.Context, named string) ([]*Listing, error) {
	ids, err := c.early(ctx)
	if err != nil {
		return nil, err
	}
	if named != "" && !slices.Contains(ids, named) && c.Screen(ctx, named) == nil {
		ids = append(slices.Clip(ids), named)
	}
	listings, err := c.Listings(ctx, ids)
	now := time.Now()
	return slices.DeleteFunc(listings, func(l *Listing) bool { return l == nil || l.EarlyStart(now) == nil || !l.Listed && l.ID != named }), err
}

func (c *Catalog) loadEarly(ctx context.Context) ([]string, error) {
	return coupon.WithEarlyAccess(ctx, c.db, true, maxEarly)
}
