package gate

import (
	"context"
	"sync"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

// early reports whether the script should judge an attempt by the start of early_access. Once the sale has started for everybody it
// reads no list. If a list cannot be read it returns true with the error, so that a member is asked to try again and is not told that
// the sale has not started.
func (g *Gate) early(ctx context.Context, a Attempt) (bool, error) {
	if a.Offer.EarlyAccess == nil || time.Now().UnixMilli() >= a.Offer.StartsAt {
		return false, nil
	}
	in, err := g.inAudience(ctx, a.Visitor, &a.Offer.EarlyAccess.Audience, a.Offer.ListVersions)
	return in || err != nil, err
}

func (g *Gate) inAudience(ctx context.Context, v Visitor, audience *stock.Audience, versions map[string]int64) (bool, error) {
	check := g.lists.Check
	if v.Guest {
		check = g.lists.CheckGuest
	}
	err := check(ctx, audience, versions, v.User)
	if problem.ReasonOf(err) == problem.NotEligible {
		return false, nil
	}
	return err == nil, err
}

// Prospect is a visitor and a coupon that has early access.
type Prospect struct {
	Visitor
	Coupon *coupon.Coupon
}

// HaveEarlyAccess reports, for each prospect, whether the visitor is in the audience of the early access and in the coupon's own.
func (g *Gate) HaveEarlyAccess(ctx context.Context, prospects []Prospect) ([]bool, error) {
	have, failures := make([]bool, len(prospects)), make([]error, len(prospects))
	var asking sync.WaitGroup // concurrent checks are batched into one call to Redis
	for i, p := range prospects {
		if p.Guest && !p.Coupon.Guests {
			continue
		}
		asking.Go(func() {
			have[i], failures[i] = g.inAudience(ctx, p.Visitor, &p.Coupon.EarlyAccess.Audience, p.Coupon.ListVersions)
			if have[i] && p.Coupon.Audience != nil {
				have[i], failures[i] = g.inAudience(ctx, p.Visitor, p.Coupon.Audience, p.Coupon.ListVersions)
			}
		})
	}
	asking.Wait()
	return have, problem.First(failures...)
}
