package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// ErrBarred refuses a user who has taken part in a sale under an alias.
var ErrBarred = problem.New(problem.LimitReached, "you took part in this sale before your data was erased, and cannot do so again")

// selectBarred takes users and their coupons, and returns the indexes of those who hold a
// claim of it under an alias. It computes no digest until somebody has been erased.
const selectBarred = `SELECT n - 1 FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS q (user_id, coupon_id, n), LATERAL (
		SELECT FROM aliases_of(q.user_id) a, LATERAL (SELECT FROM claims
			WHERE user_id = a.alias AND (user_id, coupon_id) BETWEEN (a.alias, q.coupon_id) AND (a.alias, q.coupon_id) AND holds OFFSET 0) c
		WHERE (SELECT max(id) FROM erased_users) IS NOT NULL
		UNION ALL
		SELECT FROM earlier_bars WHERE coupon_id = q.coupon_id AND digest = earlier_digest(q.coupon_id, q.user_id)
			AND (SELECT max(coupon_id) FROM earlier_bars) IS NOT NULL
		LIMIT 1) bar`

// Barred reports, for each user, whether they held a claim of the coupon when they were erased, and it still counts.
func Barred(ctx context.Context, db store.Querier, pairs []UserCoupon) ([]bool, error) {
	users, coupons := make([]string, len(pairs)), make([]string, len(pairs))
	for i, p := range pairs {
		users[i], coupons[i] = p.User, p.Coupon
	}
	var i int
	barred := make([]bool, len(pairs))
	rows, _ := db.Query(ctx, selectBarred, users, coupons)
	_, err := pgx.ForEachRow(rows, []any{&i}, func() error {
		barred[i] = true
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("look for claims under aliases: %w", err)
	}
	return barred, nil
}
