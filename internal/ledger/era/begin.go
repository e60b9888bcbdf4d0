package era

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// After a loss, the ids skip leastSkip prefixes and windows, plus one for each second that may be lost, so that no id is issued
	// twice. That is ample, because an API uses one prefix in 15 seconds, and a window has 65,536 ids.
	leastSkip = 100_000
	// rowsPerSkip is how many values each database sequence skips for each prefix that the ids have skipped.
	rowsPerSkip = 10_000
)

var errOvertaken = errors.New("another process has begun an era meanwhile")

// begin ends the era that was compared, begins the next one, and runs then in the same transaction. It returns errOvertaken if the era
// or the server has changed since the comparison.
func (c *Comparison) begin(ctx context.Context, db store.Beginner, then func(pgx.Tx) error) error {
	latest := c.ledger.Era
	for _, m := range c.marks {
		latest = max(latest, m.Era)
	}
	return store.Tx(ctx, db, func(tx pgx.Tx) error {
		begun, err := tx.Exec(ctx, `
			WITH begun AS (
				UPDATE installation SET era = greatest($3::bigint + 1, (extract(epoch FROM clock_timestamp()) * 1000)::bigint),
					server = this_server(), lineage = this_lineage()
				WHERE era = $1 AND this_server() = $2 RETURNING true)
			INSERT INTO past_eras SELECT $1, coalesce((SELECT max(position) FROM feed), 0), `+lastChange+` FROM begun
			ON CONFLICT (era) DO UPDATE SET position = excluded.position, last_change = excluded.last_change`, c.ledger.Era, c.server, latest)
		if err != nil {
			return fmt.Errorf("begin an era: %w", err)
		}
		if begun.RowsAffected() == 0 {
			return errOvertaken
		}
		return then(tx)
	})
}

// lastChange is the SQL for the time of the feed's newest row. Nothing before that time was lost.
const lastChange = `coalesce((SELECT created_at FROM feed WHERE position IS NOT NULL ORDER BY position DESC LIMIT 1), now())`

// goOn begins an era for a database that lacks nothing. Marks do not show which ids were issued, so if the
// database has moved, the ids skip ahead to be safe.
func (c *Comparison) goOn(ctx context.Context, db store.Beginner) error {
	return c.begin(ctx, db, func(tx pgx.Tx) error {
		if !c.moved {
			return nil
		}
		return idgen.RaiseFloor(ctx, tx, c.idFloor()+leastSkip)
	})
}

// stop begins an era in which nothing is sold. The ids skip now rather than at the resume, because a program
// reserves ids as it starts. lost_after may go back to an earlier era, because a program that had not seen the
// lost changes may have begun a new era meanwhile.
func (c *Comparison) stop(ctx context.Context, db store.Beginner, cause string) error {
	return c.begin(ctx, db, func(tx pgx.Tx) error {
		var lost time.Duration
		err := tx.QueryRow(ctx, `UPDATE installation SET state = 'stopped', cause = $1, losses = NULL,
				lost_after = least(CASE WHEN state <> 'running' THEN lost_after END, `+lastChange+`,
					(SELECT max(last_change) FROM past_eras WHERE era <= nullif($2::bigint, 0)))
			RETURNING now() - lost_after`, cause, c.programAheadIn()).Scan(&lost)
		if err != nil {
			return fmt.Errorf("stop the installation: %w", err)
		}
		return idgen.RaiseFloor(ctx, tx, c.idFloor()+skipFor(lost))
	})
}

func skipFor(lost time.Duration) int64 { return leastSkip + max(0, int64(lost.Seconds())) }

// idFloor returns the highest floor of ids in the database or in any mark. The marks count because the same backup may have been
// restored before, and the ids have then skipped already.
func (c *Comparison) idFloor() int64 {
	floor := c.ledger.IDFloor
	for _, m := range c.marks {
		floor = max(floor, m.IDFloor)
	}
	return floor
}

// Resume ends a stop, and runs then in the same transaction. It adds the marks in Redis to the database's history, so that they cause
// no further stop. It also moves every sequence past the values that may have been lost, because programs and shops remember some of
// those, such as the ids of events.
func (c *Comparison) Resume(ctx context.Context, db store.Beginner, next State, then func(pgx.Tx) error) error {
	var eras, positions []int64
	for _, m := range c.marks {
		if m.Mark != (stock.Mark{}) {
			eras, positions = append(eras, m.Era), append(positions, m.Position)
		}
	}
	return c.begin(ctx, db, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			WITH resumed AS (UPDATE installation SET state = $3, resumed_era = era)
			INSERT INTO past_eras AS p SELECT era, max(position) FROM unnest($1::bigint[], $2::bigint[]) AS seen (era, position) GROUP BY era
			ON CONFLICT (era) DO UPDATE SET position = greatest(p.position, excluded.position)`, eras, positions, next)
		if err != nil {
			return fmt.Errorf("resume: %w", err)
		}
		if err := store.SkipSequences(ctx, tx, c.ledger.IDFloor*rowsPerSkip); err != nil {
			return err
		}
		return then(tx)
	})
}

// EndReplay opens sales and checkout. It begins no era, because a replayed call that commits at the same moment could fall after the
// recorded end of the old era, and would look lost.
func EndReplay(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `UPDATE installation SET state = 'running' WHERE state = 'replaying'`); err != nil {
		return fmt.Errorf("end the replay: %w", err)
	}
	return nil
}

// SaveLosses keeps what a resume has found, as JSON, until the next stop.
func SaveLosses[T any](ctx context.Context, db store.Querier, losses T) error {
	if _, err := db.Exec(ctx, `UPDATE installation SET losses = $1`, losses); err != nil {
		return fmt.Errorf("store what was lost: %w", err)
	}
	return nil
}

// Losses returns what SaveLosses has kept since the last stop, or nil.
func Losses[T any](ctx context.Context, db store.Querier) (losses *T, err error) {
	if err := db.QueryRow(ctx, `SELECT losses FROM installation`).Scan(&losses); err != nil {
		return nil, fmt.Errorf("read what was lost: %w", err)
	}
	return losses, nil
}
