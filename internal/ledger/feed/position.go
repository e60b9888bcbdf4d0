package feed

import (
	"context"
	"fmt"

	"doorbuster/internal/store"
)

// Position returns how far a durable reader has come. With Read and Advance it
// serves a reader whose effects are outside PostgreSQL, and so cannot use
// Consume. Such a reader may be given a row twice.
func Position(ctx context.Context, db store.Querier, reader string) (position int64, err error) {
	err = db.QueryRow(ctx, `
		WITH enrolled AS (INSERT INTO feed_cursors SELECT $1, 0
			WHERE NOT EXISTS (SELECT FROM feed_cursors WHERE reader = $1) ON CONFLICT DO NOTHING)
		SELECT coalesce((SELECT position FROM feed_cursors WHERE reader = $1), 0)`, reader).Scan(&position)
	if err != nil {
		return 0, fmt.Errorf("read the cursor of %s: %w", reader, err)
	}
	return position, nil
}

// Advance moves a durable reader's cursor, but never back.
func Advance(ctx context.Context, db store.Querier, reader string, position int64) error {
	if _, err := db.Exec(ctx, `UPDATE feed_cursors SET position = $2 WHERE reader = $1 AND position < $2`, reader, position); err != nil {
		return fmt.Errorf("move the cursor of %s: %w", reader, err)
	}
	return nil
}
