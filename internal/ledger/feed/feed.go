// Package feed is the ordered record of what changed. A row is written in the
// transaction of its change and becomes readable in commit order, so a reader
// that remembers one position misses nothing.
package feed

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// Channel carries the hint that the feed has grown.
const Channel = "doorbuster:feed"

const (
	// PageSize is the most rows that one read returns.
	PageSize = 64
	// Retention is how long a row stays after every durable reader has passed it.
	Retention = time.Hour
	pruneStep = 1000
	hintLimit = 200 * time.Millisecond

	// A row that a reader could not handle is tried again after retryAfter, with up to retryStep others.
	retryAfter = time.Minute
	retryStep  = 8
)

// Row is one change, or one run of changes.
type Row struct {
	Position  int64
	Topic     string
	Payload   []byte
	CreatedAt time.Time
}

const insertRow = `INSERT INTO feed (topic, payload) VALUES ($1, $2)`

// Queue is Append for a batch of statements.
func Queue(batch *pgx.Batch, topic string, payload []byte) { batch.Queue(insertRow, topic, payload) }

// Append adds a row to the transaction. Call Announce once it has committed.
func Append(ctx context.Context, tx pgx.Tx, topic string, payload []byte) error {
	if _, err := tx.Exec(ctx, insertRow, topic, payload); err != nil {
		return fmt.Errorf("append to the feed: %w", err)
	}
	return nil
}

// Announce wakes the readers. They also poll, so a lost hint only delays them.
func Announce(ctx context.Context, rdb *store.Redis) {
	ctx, cancel := context.WithTimeout(ctx, hintLimit)
	defer cancel()
	rdb.Publish(ctx, Channel, "")
}

// Head returns the position of the newest row.
func Head(ctx context.Context, db store.Querier) (position int64, err error) {
	if err := db.QueryRow(ctx, `SELECT coalesce(max(position), 0) FROM feed`).Scan(&position); err != nil {
		return 0, fmt.Errorf("read the feed's head: %w", err)
	}
	return position, nil
}

// Reach returns the positions between which no row has been pruned.
func Reach(ctx context.Context, db store.Querier) (oldest, head int64, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce((SELECT min(position) FROM feed WHERE position NOT IN (SELECT position FROM feed_failures)), max(position), 0),
		coalesce(max(position), 0) FROM feed`).Scan(&oldest, &head)
	if err != nil {
		return 0, 0, fmt.Errorf("measure the feed: %w", err)
	}
	return oldest, head, nil
}

// Read returns the next page of rows after a position.
func Read(ctx context.Context, db store.Querier, after int64) ([]Row, error) {
	rows, _ := db.Query(ctx, `SELECT position, topic, payload, created_at FROM feed
		WHERE position > $1 ORDER BY position LIMIT $2`, after, PageSize)
	page, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
	if err != nil {
		return nil, fmt.Errorf("read the feed: %w", err)
	}
	return page, nil
}

// Prune removes some rows that nobody needs, and reports whether more remain.
// The newest stays, for Head.
func Prune(ctx context.Context, db store.Querier) (more bool, err error) {
	tag, err := db.Exec(ctx, `
		DELETE FROM feed WHERE id IN (
			SELECT id FROM (
				SELECT id, created_at FROM feed
				WHERE position <= coalesce((SELECT min(position) FROM feed_cursors), position)
					AND position < (SELECT max(position) FROM feed) AND position NOT IN (SELECT position FROM feed_failures)
				ORDER BY position LIMIT $1
			) oldest WHERE created_at < now() - $2::interval)`, pruneStep, Retention)
	if err != nil {
		return false, fmt.Errorf("prune the feed: %w", err)
	}
	return tag.RowsAffected() == pruneStep, nil
}
