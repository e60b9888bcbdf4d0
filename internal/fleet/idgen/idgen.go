// Package idgen makes ids that never repeat within a namespace: shuffled ones
// for numbers that customers see, and ordered ones for callers who sort.
//
// An id is handed out only after PostgreSQL has recorded that its range is this
// process's alone. Redis, clocks and the coordinator decide only how much of
// the space goes unused.
package idgen

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Claims is the namespace of claim ids. Its colon keeps it from the callers of
// an Issuer, whose namespaces cannot hold one.
const Claims = "doorbuster:claims"

// The two kinds have separate parts of the number line, so they cannot collide.
const (
	shuffledFloor = 10_000_000_000        // no id is short enough to look like a count
	orderedFloor  = 8_000_000_000_000_000 // the 10^15 numbers from here on are still exact in a float64
)

const reserveTimeout = 5 * time.Second

// reserve runs one statement and scans its row, if it has one. It waits for the
// disk even where the server is set not to: a reservation forgotten in a crash
// would be given out again. One whose reply is lost is merely never used.
func reserve(ctx context.Context, db *pgxpool.Pool, into []any, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, reserveTimeout)
	defer cancel()
	var batch pgx.Batch // one transaction and one round trip, so a frozen process holds no row lock
	batch.Queue(`SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`)
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		if rows.Next() {
			return rows.Scan(into...)
		}
		return rows.Err()
	})
	return db.SendBatch(ctx, &batch).Close()
}

// RaiseFloor has every namespace skip prefixes and windows, until the floor that all have skipped is at least
// floor. That covers reservations which the database has forgotten, also in a namespace of which it knows nothing.
func RaiseFloor(ctx context.Context, tx pgx.Tx, floor int64) error {
	_, err := tx.Exec(ctx, `
		WITH rise AS (SELECT greatest(0, $1 - id_floor) AS n FROM installation),
		prefixes AS (UPDATE id_prefixes SET next_prefix = next_prefix + n FROM rise),
		windows AS (UPDATE id_windows SET newest = newest + n FROM rise)
		UPDATE installation SET id_floor = id_floor + n FROM rise`, floor)
	if err != nil {
		return fmt.Errorf("move the ids ahead: %w", err)
	}
	return nil
}
