package feed

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// Lag is how far a durable reader is behind.
type Lag struct {
	Reader   string
	Age      time.Duration // the age of the oldest row that the reader has not read
	Failures int64         // rows that it could not handle
	Cause    string        // the cause of one of those failures
}

// Lags returns the lag of each durable reader that has ever run.
func Lags(ctx context.Context, db store.Querier) ([]Lag, error) {
	rows, _ := db.Query(ctx, `
		SELECT reader, coalesce(clock_timestamp() - (SELECT created_at FROM feed WHERE position > c.position ORDER BY position LIMIT 1), '0'), f.*
		FROM feed_cursors c, LATERAL (SELECT count(*), coalesce(min(cause), '') FROM feed_failures WHERE reader = c.reader) f ORDER BY reader`)
	lags, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Lag])
	if err != nil {
		return nil, fmt.Errorf("measure the feed's readers: %w", err)
	}
	return lags, nil
}
