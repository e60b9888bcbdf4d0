package report

import (
	"context"
	"fmt"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
)

// Overlap is a page of the users whom two coupons share.
type Overlap struct {
	page.Page[string]
	Total int64 `json:"total" doc:"On all pages."`
}

// Overlap returns the users who have a held, confirmed or redeemed claim of
// each of two coupons, in the order of their ids.
func (r *Reporter) Overlap(ctx context.Context, one, other string, req page.Request) (o Overlap, err error) {
	after, err := page.After(req, "")
	if err != nil || after != "" && auth.CheckUser(after) != nil {
		return o, problem.New(problem.Invalid, "cursor is not one that this list gave out")
	}
	for _, id := range []string{one, other} {
		if _, err := r.settle(ctx, id); err != nil {
			return o, err
		}
	}
	var users []string
	err = r.db.QueryRow(ctx, `
		WITH shared AS (
			SELECT user_id FROM claims WHERE coupon_id = $1 AND holds AND status <> 'cancelled' INTERSECT
			SELECT user_id FROM claims WHERE coupon_id = $2 AND holds AND status <> 'cancelled')
		SELECT (SELECT count(*) FROM shared), ARRAY(SELECT user_id FROM shared WHERE user_id > $3 ORDER BY 1 LIMIT $4)`,
		one, other, after, req.Fetch()).Scan(&o.Total, &users)
	if err != nil {
		return o, fmt.Errorf("find shared users: %w", err)
	}
	o.Page = page.Of(req, users, func(user string) string { return user })
	return o, nil
}
