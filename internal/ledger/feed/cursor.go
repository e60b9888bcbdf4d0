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
func Consume(ctx context.Context, db *pgxpool.Pool, reader string, fn func(pgx.Tx, []Row) error) (more bool, err error) {
	var caughtUp bool
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM feed_cursors WHERE reader = $1 AND position >= (SELECT coalesce(max(position), 0) FROM feed))`, reader).Scan(&caughtUp)
	if err != nil || caughtUp {
		return false, err
	}
	err = store.Tx(ctx, db, func(tx pgx.Tx) error {
		more = false
		var position int64
		err := tx.QueryRow(ctx, `SELECT position FROM feed_cursors WHERE reader = $1 FOR UPDATE SKIP LOCKED`, reader).Scan(&position)
		if errors.Is(err, pgx.ErrNoRows) {
			// Either it is locked, or this is the reader's first pass.
			tag, err := tx.Exec(ctx, `INSERT INTO feed_cursors SELECT $1, 0
				WHERE NOT EXISTS (SELECT FROM feed_cursors WHERE reader = $1) ON CONFLICT DO NOTHING`, reader)
			more = tag.RowsAffected() > 0
			return err
		}
		if err != nil {
			return err
		}
		page, err := Read(ctx, tx, position)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := fn(tx, page); err != nil {
			return err
		}
		more = len(page) == PageSize
		_, err = tx.Exec(ctx, `UPDATE feed_cursors SET position = $2 WHERE reader = $1`, reader, page[len(page)-1].Position)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("consume the feed as %s: %w", reader, err)
	}
	return more, nil
}
