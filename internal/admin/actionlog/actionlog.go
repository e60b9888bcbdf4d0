// Package actionlog owns the log of who did what, and who saw which codes. An action is written in the
// transaction of its change, so neither exists without the other.
package actionlog

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

// Action is one record in the action log. It never holds a key or a code.
type Action struct {
	ID     int64     `json:"id,string"`
	At     time.Time `json:"at"`
	Actor  string    `json:"actor" doc:"The name of the key that was used, or of the person who signed in."`
	Action string    `json:"action"`
	Coupon string    `json:"coupon_id,omitzero"`
	Detail string    `json:"detail"`
	User   string    `json:"user_id,omitzero" doc:"For whom it was done."`
}

// By returns an action of that actor. coupon may be empty.
func By(who auth.Actor, action, coupon, detail string) Action {
	return Action{Actor: who.Name, Action: action, Coupon: coupon, Detail: detail}
}

// SignIn returns the action of signing in to a place, such as "the console", by a means such as "a key".
func SignIn(who auth.Actor, place, means string) Action {
	return By(who, "session.start", "", fmt.Sprintf("to %s with %s, as %s for %s", place, means, who.Role, who.Coupons))
}

// Record writes an action to the log.
func Record(ctx context.Context, db store.Querier, a Action) error {
	_, err := db.Exec(ctx, `INSERT INTO actions (actor, action, coupon_id, detail, user_id) VALUES ($1, $2, nullif($3, ''), $4, nullif($5, ''))`,
		a.Actor, a.Action, a.Coupon, a.Detail, a.User)
	if err != nil {
		return fmt.Errorf("write the action log: %w", err)
	}
	return nil
}

// RecordHourly writes an action for each of the coupons, unless that coupon's latest actions have the same one from the last hour.
func RecordHourly(ctx context.Context, db store.Querier, a Action, coupons []string) error {
	const latest = 100
	if len(coupons) == 0 {
		return nil
	}
	_, err := db.Exec(ctx, `INSERT INTO actions (actor, action, coupon_id, detail)
		SELECT $1, $2, coupon, $3 FROM unnest($4::text[]) AS coupon WHERE NOT EXISTS (
			SELECT FROM (SELECT * FROM actions WHERE coupon_id = coupon COLLATE "C" ORDER BY id DESC LIMIT $5) a
			WHERE actor = $1 AND action = $2 AND detail = $3 AND at > now() - interval '1 hour')`, a.Actor, a.Action, a.Detail, coupons, latest)
	if err != nil {
		return fmt.Errorf("write the action log: %w", err)
	}
	return nil
}

// Has reports whether the log has an action that was done for a user.
func Has(ctx context.Context, db store.Querier, a Action) (has bool, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM actions WHERE user_id = $1 AND actor = $2 AND action = $3 AND detail = $4)`,
		a.User, a.Actor, a.Action, a.Detail).Scan(&has)
	if err != nil {
		return false, fmt.Errorf("look for an action: %w", err)
	}
	return has, nil
}

// OfUser returns the actions of one kind that were done for a user between two times, oldest first.
func OfUser(ctx context.Context, db store.Querier, user, action string, from, to time.Time) ([]Action, error) {
	rows, _ := db.Query(ctx, `SELECT id, at, actor, action, coalesce(coupon_id, ''), detail, user_id FROM actions
		WHERE user_id = $1 AND action = $2 AND at BETWEEN $3 AND $4 ORDER BY id`, user, action, from, to)
	actions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Action])
	if err != nil {
		return nil, fmt.Errorf("read a user's actions: %w", err)
	}
	return actions, nil
}

// Filter picks actions. A zero field picks all.
type Filter struct {
	Coupon string    `query:"coupon_id" doc:"Only the actions on this coupon."`
	User   string    `query:"user_id" doc:"Only what was done for this user."`
	Actor  string    `query:"actor" doc:"Only what the key or person of this name did."`
	Action string    `query:"action" doc:"Only the actions that start so, like batch or claim.cancel."`
	From   time.Time `query:"from" doc:"At this time or later."`
	To     time.Time `query:"to" doc:"Before this time."`
}

// List returns a page of the log, newest first. A narrow scope gets only the actions on its coupons.
func List(ctx context.Context, db store.Querier, scope auth.Scope, f Filter, req page.Request) (none page.Page[Action], err error) {
	if f.Coupon != "" && !coupon.ValidID(f.Coupon) {
		return none, coupon.NotFound(f.Coupon)
	}
	before, err := page.After(req, int64(math.MaxInt64))
	if err != nil {
		return none, err
	}
	rows, _ := db.Query(ctx, `SELECT id, at, actor, action, coalesce(coupon_id, ''), detail, coalesce(user_id, '') FROM actions
		WHERE id < $1 AND ($3 = '' OR coupon_id = $3) AND ($4 = '' OR user_id = $4) AND $5 IN ('', actor) AND starts_with(action, $6)
			AND at >= $7 AND coalesce(at < $8, true) AND coalesce(coupon_id, '') LIKE ANY($9)
		ORDER BY id DESC LIMIT $2`, before, req.Fetch(), f.Coupon, f.User, f.Actor, f.Action, f.From, zeronull.Timestamptz(f.To), scope.Like())
	actions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Action])
	if store.IsBadData(err) {
		return none, problem.New(problem.Invalid, "a filter must be UTF-8 text")
	}
	if err != nil {
		return none, fmt.Errorf("read the action log: %w", err)
	}
	return page.Of(req, actions, func(a Action) int64 { return a.ID }), nil
}

// Erase takes the subject's ids out of the log, with the reasons that staff gave.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	_, err := s.Exec(ctx, tx, `UPDATE actions SET user_id = NULL, detail = split_part(detail, ':', 1) WHERE {covered} AND user_id IS NOT NULL`)
	return err
}

// Prune removes some actions that are older than age, and reports whether more remain.
func Prune(ctx context.Context, db store.Querier, age time.Duration) (more bool, err error) {
	const step = 1000
	tag, err := db.Exec(ctx, `DELETE FROM actions WHERE id IN (SELECT id FROM actions ORDER BY id LIMIT $1) AND at < now() - $2::interval`, step, age)
	if err != nil {
		return false, fmt.Errorf("prune the action log: %w", err)
	}
	return tag.RowsAffected() == step, nil
}
