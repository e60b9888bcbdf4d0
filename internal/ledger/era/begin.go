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
	// Ids skip leastSkip prefixes and windows, and one more for each second that may be lost.
	// An API uses a prefix in 15 seconds, and a window has 65,536 ids.
	leastSkip = 100_000
	// rowsPerSkip is how many values each sequence skips for each of those.
	rowsPerSkip = 10_000
)

var errOvertaken = errors.New("another process has begun an era meanwhile")

// begin ends the era that was compared, and begins the next on the server that was compared. then runs in the same transaction.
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

// lastChange is the time up to which the database is known to be whole.
const lastChange = `coalesce((SELECT created_at FROM feed WHERE position IS NOT NULL ORDER BY position DESC LIMIT 1), now())`

// goOn begins an era for a database that lacks nothing. Ids are not marked before they are issued, so after a move they skip.
func (c *Comparison) goOn(ctx context.Context, db store.Beginner) error {
	return c.begin(ctx, db, func(tx pgx.Tx) error {
		if !c.moved {
			return nil
		}
		return idgen.RaiseFloor(ctx, tx, c.idFloor()+leastSkip)
	})
}

// stop begins an era in which nothing is sold. The ids skip at once, since a program that starts reserves some.
// The loss may lie in an earlier era, if a program that knew nothing of it has gone on meanwhile.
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

// idFloor takes Redis's word too: the same backup may have been restored before.
func (c *Comparison) idFloor() int64 {
	floor := c.ledger.IDFloor
	for _, m := range c.marks {
		floor = max(floor, m.IDFloor)
	}
	return floor
}

// Resume ends a stop. What Redis has seen becomes a part of the database's history, and every sequence moves past
// the values that may have been lost: programs and shops remember some, such as the ids of events. then runs in the same transaction.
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

// EndReplay opens sales and checkout. It begins no era, since a commit at the same moment would then look lost.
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
