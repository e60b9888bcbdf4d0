package coupon

import (
	"context"
	"fmt"

	"doorbuster/internal/store"
)

// GroupOf returns a coupon and the newest others of its group, up to limit together and ordered by id, and how many the group has.
func GroupOf(ctx context.Context, db store.Querier, c *Coupon, limit int) (members []Coupon, all int, err error) {
	var ids []string
	err = db.QueryRow(ctx, `WITH members AS (SELECT id, created_at FROM coupons WHERE "group" = $1 OR id = $2)
		SELECT ARRAY(SELECT id FROM members ORDER BY id = $2 DESC, created_at DESC LIMIT $3), (SELECT count(*) FROM members)`,
		c.Group, c.ID, limit).Scan(&ids, &all)
	if err != nil {
		return nil, 0, fmt.Errorf("list the group of %s: %w", c.ID, err)
	}
	members, err = GetAll(ctx, db, ids)
	return members, all, err
}
