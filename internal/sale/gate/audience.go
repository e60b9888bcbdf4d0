package gate

import (
	"context"

	"doorbuster/internal/stock"
)

type audienceCheck func(context.Context, *stock.Audience, map[string]int64, string) error

// audienceRule enforces audience.
func audienceRule(check, checkGuest audienceCheck) rule {
	return func(ctx context.Context, a Attempt) error {
		if a.Offer.Audience == nil {
			return nil
		}
		if a.Guest {
			return checkGuest(ctx, a.Offer.Audience, a.Offer.ListVersions, a.User)
		}
		return check(ctx, a.Offer.Audience, a.Offer.ListVersions, a.User)
	}
}

// ListMissed is signalled when a claim finds that a list of users needs loading.
func (g *Gate) ListMissed() <-chan struct{} { return g.lists.Missed() }
