package notify

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/store"
)

const (
	retention = 90 * 24 * time.Hour
	pruneStep = 1000
)

// Inbox shows users their notices.
type Inbox struct{ db store.Querier }

// NewInbox returns the inbox of every user.
func NewInbox(db store.Querier) *Inbox { return &Inbox{db: db} }

// Tally counts what a user has yet to read.
type Tally struct {
	Unread int64 `json:"unread" doc:"In the whole inbox."`
}

// InboxPage is a part of one user's inbox.
type InboxPage struct {
	page.Page[Notice]
	Tally
}

// List returns a page of a user's notices, newest first.
func (in *Inbox) List(ctx context.Context, user string, req page.Request) (InboxPage, error) {
	before, err := page.After(req, int64(math.MaxInt64))
	if err != nil {
		return InboxPage{}, err
	}
	rows, _ := in.db.Query(ctx, `SELECT `+noticeColumns+` FROM notices WHERE user_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3`,
		user, before, req.Fetch())
	notices, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Notice])
	if err != nil {
		return InboxPage{}, fmt.Errorf("read an inbox: %w", err)
	}
	tally, err := in.tally(ctx, user)
	return InboxPage{page.Of(req, notices, func(n Notice) int64 { return n.ID }), tally}, err
}

// MarkRead marks those of ids that are the user's; if ids is nil, all the user has.
func (in *Inbox) MarkRead(ctx context.Context, user string, ids []int64) (Tally, error) {
	_, err := in.db.Exec(ctx, `UPDATE notices SET read = true WHERE user_id = $1 AND NOT read AND ($2::bigint[] IS NULL OR id = ANY($2))`, user, ids)
	if err != nil {
		return Tally{}, fmt.Errorf("mark notices read: %w", err)
	}
	return in.tally(ctx, user)
}

func (in *Inbox) tally(ctx context.Context, user string) (t Tally, err error) {
	if err := in.db.QueryRow(ctx, `SELECT count(*) FROM notices WHERE user_id = $1 AND NOT read`, user).Scan(&t.Unread); err != nil {
		return t, fmt.Errorf("count unread notices: %w", err)
	}
	return t, nil
}

// Prune removes some notices that are past their time, and reports whether more remain.
func (in *Inbox) Prune(ctx context.Context) (more bool, err error) {
	tag, err := in.db.Exec(ctx, `DELETE FROM notices WHERE id IN (SELECT id FROM notices ORDER BY id LIMIT $1)
		AND created_at < now() - $2::interval`, pruneStep, retention)
	if err != nil {
		return false, fmt.Errorf("prune notices: %w", err)
	}
	return tag.RowsAffected() == pruneStep, nil
}
