package discover

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/notify"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/store"
)

// maxEarlyCoupons bounds the coupons with early access that one pass looks at. Those that have opened come first.
const maxEarlyCoupons = 256

// remindEarly tells some of the users for whom early access has begun. The others are told when the sale opens for everybody.
func (r Reminder) remindEarly(ctx context.Context) (sent int, more bool, err error) {
	ids, err := coupon.WithEarlyAccess(ctx, r.DB, false, maxEarlyCoupons)
	if err != nil || len(ids) == 0 {
		return 0, false, err
	}
	coupons, err := coupon.GetAll(ctx, r.DB, ids)
	if err != nil {
		return 0, false, err
	}
	for i := range coupons {
		c := &coupons[i]
		if !c.OpenEarly(r.Calendar.Now()) {
			continue
		}
		var users []string
		err := r.DB.QueryRow(ctx, `SELECT ARRAY(SELECT user_id FROM wishes WHERE coupon_id = $1 AND NOT notified AND judged_revision < $2 LIMIT $3)`,
			c.ID, c.Revision, remindStep).Scan(&users)
		if err != nil {
			return 0, false, fmt.Errorf("read the wishes for %s: %w", c.ID, err)
		}
		if len(users) > 0 {
			sent, err = r.remindMembers(ctx, c, users)
			return sent, err == nil, err
		}
	}
	return 0, false, nil
}

// remindMembers sends a notice to those of the users who have early access to a coupon, and notes that all of them have been judged.
func (r Reminder) remindMembers(ctx context.Context, c *coupon.Coupon, users []string) (sent int, err error) {
	prospects := make([]gate.Prospect, len(users))
	for i, user := range users {
		prospects[i] = gate.Prospect{Visitor: gate.Visitor{User: user}, Coupon: c}
	}
	members, err := r.Gate.HaveEarlyAccess(ctx, prospects)
	if err != nil {
		return 0, fmt.Errorf("find who has early access to %s: %w", c.ID, err)
	}
	err = store.Tx(ctx, r.DB, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `WITH judged AS (
			UPDATE wishes w SET judged_revision = $2, notified = u.member FROM unnest($3::text[], $4::boolean[]) AS u (user_id, member)
			WHERE w.coupon_id = $1 AND w.user_id = u.user_id COLLATE "C" AND NOT w.notified RETURNING w.user_id, u.member)
			SELECT user_id FROM judged WHERE member`, c.ID, c.Revision, users, members)
		notices, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (notify.Notice, error) {
			notice := notify.Notice{Kind: openedKind, Coupon: c.ID, Text: c.Name + ", which is on your wish list, has opened early for you."}
			err := row.Scan(&notice.User)
			return notice, err
		})
		if err != nil {
			return fmt.Errorf("judge the wishes for %s: %w", c.ID, err)
		}
		sent = len(notices)
		return notify.Send(ctx, tx, notices)
	})
	return sent, err
}
