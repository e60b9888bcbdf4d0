package discover

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/notify"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/store"
)

const (
	openedKind = "coupon.opened"
	remindStep = 1000
)

// Reminder tells users that a coupon they wished for has opened.
//
// Each wish is its own delayed job. It is due by the coupon's present terms, so
// it follows every edit, and is marked done in the transaction of its notice.
type Reminder struct {
	DB       *pgxpool.Pool
	Redis    *store.Redis
	Calendar Calendar
	Gate     *gate.Gate // says who has early access
}

// Pass sends some of the notices that are due.
func (r Reminder) Pass(ctx context.Context) (more bool, err error) {
	var notices []notify.Notice
	err = store.Tx(ctx, r.DB, func(tx pgx.Tx) error {
		notices, err = r.takeDue(ctx, tx)
		if err != nil {
			return err
		}
		return notify.Send(ctx, tx, notices)
	})
	if err != nil {
		return false, fmt.Errorf("send the notices of wishes: %w", err)
	}
	early, more, err := r.remindEarly(ctx)
	if len(notices)+early > 0 {
		feed.Announce(ctx, r.Redis)
	}
	return more || len(notices) == remindStep, err
}

func (r Reminder) takeDue(ctx context.Context, tx pgx.Tx) ([]notify.Notice, error) {
	// From coupons to wishes, so that the wishes that are not due cost nothing.
	rows, _ := tx.Query(ctx, `
		WITH due AS (
			SELECT w.user_id, c.id, c.name FROM coupons c, LATERAL (
				SELECT user_id FROM wishes WHERE coupon_id = c.id AND NOT notified LIMIT $2 FOR UPDATE SKIP LOCKED) w
			WHERE c.archived_at IS NULL AND coalesce(c.ends_at, 'infinity') > $1 AND coalesce(c.starts_at <= $1, true) AND NOT c.paused LIMIT $2)
		UPDATE wishes w SET notified = true FROM due WHERE w.user_id = due.user_id AND w.coupon_id = due.id
		RETURNING due.user_id, due.id, due.name`, r.Calendar.Now(), remindStep)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (notify.Notice, error) {
		notice := notify.Notice{Kind: openedKind}
		var name string
		err := row.Scan(&notice.User, &notice.Coupon, &name)
		notice.Text = name + ", which is on your wish list, has opened."
		return notice, err
	})
}
