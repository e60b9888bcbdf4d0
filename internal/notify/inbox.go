package notify

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/store"
)

const (
	retention = 90 * 24 * time.Hour
	pruneStep = 1000
)

// Inbox shows users their notices. Those who ask at the same time share a query.
type Inbox struct {
	db    store.Querier
	pages *gather.Loader[noticePage, InboxPage]
}

// NewInbox returns the inbox of every user.
func NewInbox(db store.Querier) *Inbox {
	in := &Inbox{db: db}
	in.pages = gather.New(loadTimeout, in.readPages)
	return in
}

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
	return in.pages.Get(ctx, noticePage{req, user, before})
}

// noticePage asks for a user's notices from before an id.
type noticePage struct {
	page.Request
	user   string
	before int64
}

func (in *Inbox) readPages(ctx context.Context, asked []noticePage) ([]InboxPage, error) {
	users, befores, limits := make([]string, len(asked)), make([]int64, len(asked)), make([]int, len(asked))
	for i, p := range asked {
		users[i], befores[i], limits[i] = p.user, p.before, p.Fetch()
	}
	const each = `unnest($1::text[], $2::bigint[], $3::int[]) WITH ORDINALITY AS page (who, before, most, n)`
	pages, notices := make([]InboxPage, len(asked)), make([][]Notice, len(asked))
	var batch pgx.Batch
	batch.Queue(`SELECT n - 1, own.* FROM `+each+`, LATERAL (
		SELECT `+noticeColumns+` FROM notices WHERE user_id = who AND id < before ORDER BY user_id DESC, id DESC LIMIT most) own
		ORDER BY id DESC`, users, befores, limits).Query(func(rows pgx.Rows) error {
		found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
			Page int
			Notice
		}])
		for _, row := range found {
			notices[row.Page] = append(notices[row.Page], row.Notice)
		}
		return err
	})
	var unread []int64
	batch.Queue(`SELECT ARRAY(SELECT (SELECT count(*) FROM notices WHERE user_id = who AND NOT read) FROM `+each+` ORDER BY n)`,
		users, befores, limits).QueryRow(func(row pgx.Row) error { return row.Scan(&unread) })
	if err := in.db.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("read inboxes: %w", err)
	}
	for i, p := range asked {
		pages[i] = InboxPage{page.Of(p.Request, notices[i], func(n Notice) int64 { return n.ID }), Tally{unread[i]}}
	}
	return pages, nil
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
