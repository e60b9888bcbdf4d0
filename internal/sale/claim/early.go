package claim

import (
	"context"
	"time"

	"doorbuster/internal/sale/gate"
)

// earlyPatience bounds the wait for Redis, without which the rest of what a user holds can still be shown.
const earlyPatience = 500 * time.Millisecond

// EarlyStart is when a sale opens for a user who has early access to it.
type EarlyStart struct {
	Coupon   string    `json:"coupon_id"`
	StartsAt time.Time `json:"starts_at"`
}

// EarlyStarts returns the visitor's own starts, among the listed coupons and the named ones, or nil if they cannot be told now. It
// reads only caches unless one of those coupons has early access.
func (c *Claimer) EarlyStarts(ctx context.Context, v gate.Visitor, named []string) []EarlyStart {
	listings, err := c.Allocator.Catalog.WithEarlyAccess(ctx, named)
	if err != nil {
		return nil
	}
	starts := []EarlyStart{}
	if len(listings) == 0 {
		return starts
	}
	prospects := make([]gate.Prospect, len(listings))
	for i, l := range listings {
		prospects[i] = gate.Prospect{Visitor: v, Coupon: &l.Coupon}
	}
	ctx, cancel := context.WithTimeout(ctx, earlyPatience)
	defer cancel()
	have, err := c.Gate.HaveEarlyAccess(ctx, prospects)
	if err != nil {
		return nil
	}
	for i, l := range listings {
		if have[i] {
			starts = append(starts, EarlyStart{Coupon: l.ID, StartsAt: l.EarlyAccess.StartsAt})
		}
	}
	return starts
}
