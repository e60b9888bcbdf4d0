package coupon

import (
	"context"
	"fmt"

	"doorbuster/internal/auth"
	"doorbuster/internal/store"
)

// GroupOf returns a coupon and the newest others of its group within a scope, up to limit together and ordered by id, and how many there are.
func GroupOf(ctx context.Context, db store.Querier, scope auth.Scope, c *Coupon, limit int) (members []Coupon, all int, err error) {
	var ids []string
	err = db.QueryRow(ctx, `WITH members AS (SELECT id, created_at FROM coupons WHERE "group" = $1 AND id LIKE ANY($4) OR id = $2)
		SELECT ARRAY(SELECT id FROM members ORDER BY id = $2 DESC, created_at DESC LIMIT $3), (SELECT count(*) FROM members)`,
		c.Group, c.ID, limit, scope.Like()).Scan(&ids, &all)
	if err != nil {
		return nil, 0, fmt.Errorf("list the group of %s: %w", c.ID, err)
	}
	members, err = GetAll(ctx, db, ids)
	return members, all, err
}

// GroupIsWithin reports whether a scope has every coupon of a group, the archived ones too.
func GroupIsWithin(ctx context.Context, db store.Querier, group string, scope auth.Scope) (within bool, err error) {
	err = db.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM coupons WHERE "group" = $1 AND NOT id LIKE ANY($2))`, group, scope.Like()).Scan(&within)
	if err != nil {
		return false, fmt.Errorf("look at the coupons of group %q: %w", group, err)
	}
	return within, nil
}
