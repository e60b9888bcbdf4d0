package report

import (
	"context"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
)

// Overlap is a page of the users whom two coupons share.
type Overlap struct {
	page.Page[string]
	Total int64 `json:"total" doc:"On all pages."`
}

// Overlap returns the users who have a standing claim of
// each of two coupons, in the order of their ids.
func (r *Reporter) Overlap(ctx context.Context, one, other string, req page.Request) (o Overlap, err error) {
	after, err := page.After(req, "")
	if err != nil || after != "" && auth.CheckUser(after) != nil {
		return o, problem.New(problem.Invalid, "{cursor} is not one that this list gave out")
	}
	for _, id := range []string{one, other} {
		if _, err := coupon.Get(ctx, r.db, id); err != nil {
			return o, err
		}
	}
	users, total, err := ledger.SharedUsers(ctx, r.db, one, other, after, req.Fetch())
	if err != nil {
		return o, err
	}
	o.Total = total
	o.Page = page.Of(req, users, func(user string) string { return user })
	return o, nil
}
