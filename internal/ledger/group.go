package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// ServedByGroup returns those of the pairs whose user holds another coupon of the coupon's group. That they cannot have this one too
// is no news to them.
func ServedByGroup(ctx context.Context, db store.Querier, pairs []UserCoupon) (map[UserCoupon]bool, error) {
	served := make(map[UserCoupon]bool)
	if len(pairs) == 0 {
		return served, nil
	}
	users, coupons := make([]string, len(pairs)), make([]string, len(pairs))
	for i, p := range pairs {
		users[i], coupons[i] = p.User, p.Coupon
	}
	var p UserCoupon
	rows, _ := db.Query(ctx, `
		SELECT who, o.id FROM unnest($1::text[], $2::text[]) AS pair (who, id) JOIN coupons o ON o.id = pair.id COLLATE "C" AND o."group" <> '',
			LATERAL (SELECT coupon_id FROM claims c WHERE user_id = who COLLATE "C" AND holds AND `+stands+` OFFSET 0) c
		WHERE c.coupon_id <> o.id AND (SELECT "group" FROM coupons WHERE id = c.coupon_id) = o."group"`, users, coupons)
	_, err := pgx.ForEachRow(rows, []any{&p.User, &p.Coupon}, func() error {
		served[p] = true
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read who holds another coupon of a group: %w", err)
	}
	return served, nil
}
