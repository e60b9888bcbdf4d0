// Package era notices when PostgreSQL has gone back in time, and stops the installation then.
//
// An era is the time during which one PostgreSQL server has kept the ledger without a restart. Before a change is acknowledged, Redis
// is given a mark, which says how far the ledger has come. After a restart, a failover or a restore, the database refuses every commit
// until a program has compared it with the marks and begun the next era. If the database lacks what Redis has seen, or is a copy for
// which Redis cannot vouch, the new era begins stopped, and stays so until an operator resumes.
package era

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// State says whom the installation serves.
type State string

// The states.
const (
	Running   State = "running"
	Stopped   State = "stopped"   // staff may look, and the owner may resume
	Replaying State = "replaying" // only staff, and the shop's backend as it repeats the calls that were lost
)

// ReplayHeader marks a call of the shop's backend as a part of its replay.
const ReplayHeader = "Doorbuster-Replay"

const retryAfter = 30 * time.Second

// refusedState is the SQLSTATE with which the database refuses a commit.
const refusedState = "DB001"

// ErrUnchecked is what callers are told when the database has refused a commit.
var ErrUnchecked = problem.New(problem.Unavailable,
	"PostgreSQL has restarted or been replaced, and is being checked for lost data; send the same request again").Coded("postgres_unchecked", "")

// IsRefusal reports whether the database has refused to commit because of its era.
func IsRefusal(err error) bool { return store.SQLState(err) == refusedState }

// Status is the state of an installation, with the reason for its last stop.
type Status struct {
	State     State     `json:"state" enum:"running,stopped,replaying"`
	Cause     string    `json:"cause" doc:"Why the installation stopped."`
	LostAfter time.Time `json:"lost_after" doc:"The last change that PostgreSQL had. Whatever happened later may be lost."`
}

// statusColumns are those of installation that make a Status.
const statusColumns = `state, cause, coalesce(lost_after, 'epoch')`

// ReadStatus returns the status as the database has it.
func ReadStatus(ctx context.Context, db store.Querier) (s Status, err error) {
	if err := db.QueryRow(ctx, `SELECT `+statusColumns+` FROM installation`).Scan(&s.State, &s.Cause, &s.LostAfter); err != nil {
		return s, fmt.Errorf("read the installation's state: %w", err)
	}
	return s, nil
}

// Refusal returns what callers are told, or nil while the installation is running.
func (s Status) Refusal() *problem.Error {
	since := s.LostAfter.Format(time.RFC3339)
	switch s.State {
	case Stopped:
		return problem.New(problem.Unavailable, "Sales, checkout and ids are stopped, since PostgreSQL may have gone back in time to %s: %s. "+
			"The owner can go on with `doorbuster resume`.", since, s.Cause).Coded("stopped", "").After(retryAfter)
	case Replaying:
		return problem.New(problem.Unavailable, "Sales and checkout are closed while the shop replays what PostgreSQL has lost after %s. "+
			"The owner opens them with `doorbuster resume`.", since).Coded("replaying", "").After(retryAfter)
	default:
		return nil
	}
}

// Require fails unless the ledger may be written.
func Require(ctx context.Context, db store.Querier) error {
	if _, err := db.Exec(ctx, `SELECT require_era(false)`); err != nil {
		return fmt.Errorf("check the ledger's era: %w", err)
	}
	return nil
}

// PassStop lets a transaction commit although the installation is stopped. It is for putting back what was lost.
func PassStop(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `SET LOCAL doorbuster.resuming = on`); err != nil {
		return fmt.Errorf("pass the stop: %w", err)
	}
	return nil
}

// markColumns are those of installation that make a stock.Mark.
const markColumns = `era, coalesce((SELECT max(position) FROM feed), 0), id_floor, coalesce(server, '')`

// readMark returns how far the ledger has come. It fails whenever the database would refuse a commit because of its era.
func readMark(ctx context.Context, db store.Querier) (m stock.Mark, err error) {
	err = db.QueryRow(ctx, `SELECT `+markColumns+` FROM installation WHERE require_era(false)`).Scan(&m.Era, &m.Position, &m.IDFloor, &m.Server)
	if err != nil {
		return m, fmt.Errorf("read the ledger's mark: %w", err)
	}
	return m, nil
}

// MarkLane gives a lane the ledger's current mark. Call it before drained items are removed from the lane's queue, so that Redis
// always has either the items or a mark that covers them.
func MarkLane(ctx context.Context, db store.Querier, shards stock.Shards, lane stock.Lane) error {
	mark, err := readMark(ctx, db)
	if err != nil {
		return err
	}
	return shards.WriteMark(ctx, mark, lane)
}
