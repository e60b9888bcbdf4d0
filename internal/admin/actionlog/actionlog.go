// Package actionlog owns the record of who did what. A line is written in the
// transaction of its change, so neither exists without the other.
package actionlog

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/store"
)

// Action is a line of the action log. It never holds a key or a code.
type Action struct {
	ID     int64     `json:"id,string"`
	At     time.Time `json:"at"`
	Actor  string    `json:"actor" doc:"The name of the key that was used."`
	Action string    `json:"action"`
	Coupon string    `json:"coupon_id,omitzero"`
	Detail string    `json:"detail"`
}

// By starts a line of the log. coupon may be empty.
func By(who auth.Actor, action, coupon, detail string) Action {
	return Action{Actor: who.Name, Action: action, Coupon: coupon, Detail: detail}
}

// Record writes a line of the log.
func Record(ctx context.Context, db store.Querier, a Action) error {
	_, err := db.Exec(ctx, `INSERT INTO actions (actor, action, coupon_id, detail) VALUES ($1, $2, nullif($3, ''), $4)`,
		a.Actor, a.Action, a.Coupon, a.Detail)
	if err != nil {
		return fmt.Errorf("write the action log: %w", err)
	}
	return nil
}

// List returns a page of the log, newest first: of one coupon, or of everything.
func List(ctx context.Context, db store.Querier, couponID string, req page.Request) (none page.Page[Action], err error) {
	if couponID != "" && !coupon.ValidID(couponID) {
		return none, coupon.NotFound(couponID)
	}
	before, err := page.After(req, int64(math.MaxInt64))
	if err != nil {
		return none, err
	}
	rows, _ := db.Query(ctx, `SELECT id, at, actor, action, coalesce(coupon_id, ''), detail FROM actions
		WHERE id < $1 AND ($2 = '' OR coupon_id = $2) ORDER BY id DESC LIMIT $3`, before, couponID, req.Fetch())
	actions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Action])
	if err != nil {
		return none, fmt.Errorf("read the action log: %w", err)
	}
	return page.Of(req, actions, func(a Action) int64 { return a.ID }), nil
}
