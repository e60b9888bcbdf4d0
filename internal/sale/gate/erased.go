package gate

import "context"

// erasedRule keeps the limits of users whose claims no longer bear their id.
func erasedRule(checkBar func(ctx context.Context, coupon string, versions map[string]int64, user string) error) rule {
	return func(ctx context.Context, a Attempt) error {
		if a.Offer.Erasures == 0 {
			return nil
		}
		return checkBar(ctx, a.Offer.Coupon, a.Offer.ListVersions, a.User)
	}
}
