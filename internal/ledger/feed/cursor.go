package feed

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/store"
)

// Consume hands a durable reader its next page, and moves the reader's cursor
// in the same transaction, so what fn writes there happens exactly once. While
// another process is consuming for that reader, it does nothing.
//
// A row that fn cannot handle holds up no other: it is noted as a failure, and handed in again later.
func Consume(ctx context.Context, db *pgxpool.Pool, reader string, fn func(pgx.Tx, []Row) error) (more bool, err error) {
	var caughtUp bool
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM feed_cursors WHERE reader = $1 AND position >= (SELECT coalesce(max(position), 0) FROM feed))
		AND NOT EXISTS (SELECT FROM feed_failures WHERE reader = $1 AND retry_at <= now())`, reader).Scan(&caughtUp)
	if err != nil || caughtUp {
		return false, err
	}
	err = store.Tx(ctx, db, func(tx pgx.Tx) (err error) {
		more, err = consumer{tx, reader, fn}.pass(ctx)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("consume the feed as %s: %w", reader, err)
	}
	return more, nil
}

// consumer is one transaction of a durable reader.
type consumer struct {
	tx     pgx.Tx
	reader string
	handle func(pgx.Tx, []Row) error
}

func (c consumer) pass(ctx context.Context) (more bool, err error) {
	var position int64
	err = c.tx.QueryRow(ctx, `SELECT position FROM feed_cursors WHERE reader = $1 FOR UPDATE SKIP LOCKED`, c.reader).Scan(&position)
	if errors.Is(err, pgx.ErrNoRows) {
		// Either another process has locked the cursor, or this is the reader's first pass and the cursor must be created.
		tag, err := c.tx.Exec(ctx, `INSERT INTO feed_cursors SELECT $1, 0
			WHERE NOT EXISTS (SELECT FROM feed_cursors WHERE reader = $1) ON CONFLICT DO NOTHING`, c.reader)
		return tag.RowsAffected() > 0, err
	}
	if err != nil {
		return false, err
	}
	if err := c.retry(ctx); err != nil {
		return false, err
	}
	page, err := Read(ctx, c.tx, position)
	if err != nil || len(page) == 0 {
		return false, err
	}
	if err := c.hand(ctx, page); err != nil {
		return false, err
	}
	_, err = c.tx.Exec(ctx, `UPDATE feed_cursors SET position = $2 WHERE reader = $1`, c.reader, page[len(page)-1].Position)
	return len(page) == PageSize, err
}

// retry hands in the failed rows whose time has come.
func (c consumer) retry(ctx context.Context) error {
	rows, _ := c.tx.Query(ctx, `
		WITH due AS (DELETE FROM feed_failures WHERE reader = $1 AND position IN (
			SELECT position FROM feed_failures WHERE reader = $1 AND retry_at <= now() ORDER BY retry_at LIMIT $2) RETURNING position)
		SELECT position, topic, payload, created_at FROM feed WHERE position = ANY (ARRAY(SELECT position FROM due)) ORDER BY position`, c.reader, retryStep)
	due, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
	if err != nil || len(due) == 0 {
		return err
	}
	return c.hand(ctx, due)
}

// hand passes a page to the reader, in a savepoint. If the reader fails, hand tries each half separately, until it has found the rows
// at fault and noted them as failures.
func (c consumer) hand(ctx context.Context, page []Row) error {
	err := pgx.BeginFunc(ctx, c.tx, func(savepoint pgx.Tx) error { return c.handle(savepoint, page) })
	serverFailed := store.SQLState(err) != "" && !store.IsBadData(err) || c.tx.Conn().IsClosed() || ctx.Err() != nil
	if err == nil || serverFailed {
		return err
	}
	if len(page) == 1 {
		_, err := c.tx.Exec(ctx, `INSERT INTO feed_failures VALUES ($1, $2, $3, now() + $4::interval)`,
			c.reader, page[0].Position, fmt.Sprintf("%.500q", err), retryAfter)
		return err
	}
	if err := c.hand(ctx, page[:len(page)/2]); err != nil {
		return err
	}
	return c.hand(ctx, page[len(page)/2:])
}
