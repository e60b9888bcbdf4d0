package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/ledger"
)

// stepSize is how many users are handled together.
const stepSize = 500

// errOvertaken ends a step that another worker has begun again.
var errOvertaken = errors.New("another worker has taken the job over")

// member is one user of a job.
type member struct {
	number    int64
	user      string
	claims    []int64 // the id of the claim to be granted, or those of the claims to be cancelled
	withdrawn bool    // the job has withdrawn their entry

	decided  bool
	changed  int64  // claims that were granted or cancelled
	reason   Reason // why they are passed over, if they are
	obstacle int64  // the claim that is the reason, if any
}

func (m *member) passOver(reason Reason, obstacle int64) {
	m.decided, m.reason, m.obstacle = true, reason, obstacle
}

func undecided(members []*member) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.decided })
}

func usersIn(members []*member) []string {
	users := make([]string, len(members))
	for i, m := range members {
		users[i] = m.user
	}
	return users
}

func pairsOf(couponID string, members []*member) []ledger.UserCoupon {
	pairs := make([]ledger.UserCoupon, len(members))
	for i, m := range members {
		pairs[i] = ledger.UserCoupon{Coupon: couponID, User: m.user}
	}
	return pairs
}

// lockMembers returns the undecided users of the step that follows a number. The lock orders the step with an erasure.
func lockMembers(ctx context.Context, tx pgx.Tx, job, after int64) ([]*member, error) {
	rows, _ := tx.Query(ctx, `SELECT number, user_id, claims, withdrawn FROM job_users
		WHERE job_id = $1 AND number > $2 AND number <= $3 AND reason IS NULL ORDER BY number FOR UPDATE`, job, after, after+stepSize)
	members, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*member, error) {
		m := new(member)
		return m, row.Scan(&m.number, &m.user, &m.claims, &m.withdrawn)
	})
	if err != nil {
		return nil, fmt.Errorf("read the users of job %d: %w", job, err)
	}
	return members, nil
}

// step is the handling of a job's next users:
//
//  1. the ids of the claims that are to be granted or cancelled are stored with each user;
//  2. the allocator or the order rules are asked for all those claims together;
//  3. what became of them is recorded with the job.
//
// The ledger takes an id once, and cancels a claim once, so a step that breaks off is simply repeated.
type step struct {
	*Runner
	job     Job
	of      *coupon.Coupon
	members []*member
	granted []ledger.Claim
}

func (s *step) take(ctx context.Context) error {
	name, act := s.nameGrants, s.grant
	if s.job.Kind == Cancellation {
		name, act = s.nameCancellations, s.cancel
	}
	if err := s.settle(ctx, s.job.Coupon); err != nil {
		return err
	}
	if err := s.begin(ctx, name); err != nil {
		return err
	}
	crashpoint.Reach("job.begun")
	unknown := act(ctx)
	crashpoint.Reach("job.acted")
	if err := s.record(ctx); err != nil {
		return err
	}
	return unknown
}

// begin reads the step's users, lets name choose their claims, and stores that choice.
func (s *step) begin(ctx context.Context, name func(context.Context, pgx.Tx) error) error {
	return change(ctx, s.DB, s.job.ID, func(tx pgx.Tx, j *Job) (err error) {
		j.Step, j.InStep = j.Step+1, true
		s.job, s.granted = *j, nil
		if s.members, err = lockMembers(ctx, tx, j.ID, j.DecidedTo); err != nil {
			return err
		}
		if err := name(ctx, tx); err != nil {
			return err
		}
		var numbers, claims []int64
		for _, m := range s.members {
			numbers, claims = append(numbers, slices.Repeat([]int64{m.number}, len(m.claims))...), append(claims, m.claims...)
		}
		_, err = tx.Exec(ctx, `UPDATE job_users u SET claims = n.claims
			FROM (SELECT number, array_agg(claim) AS claims FROM unnest($2::bigint[], $3::bigint[]) AS named (number, claim) GROUP BY number) n
			WHERE u.job_id = $1 AND u.number = n.number AND u.number > $4 AND u.number <= $5`, j.ID, numbers, claims, j.DecidedTo, j.DecidedTo+stepSize)
		if err != nil {
			return fmt.Errorf("begin a step of job %d: %w", j.ID, err)
		}
		return nil
	})
}

// together calls do for all the members at once, so that they share script calls and transactions. It returns one of the errors.
func together(members []*member, do func(*member) error) error {
	errs := make([]error, len(members))
	var running sync.WaitGroup
	for i, m := range members {
		running.Go(func() { errs[i] = do(m) })
	}
	running.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// record stores what has been decided. The job moves on once that is every user of the step.
func (s *step) record(ctx context.Context) error {
	return change(ctx, s.DB, s.job.ID, func(tx pgx.Tx, j *Job) error {
		if j.Step != s.job.Step {
			return errOvertaken
		}
		var served, passed, obstacles []int64
		var reasons []Reason
		for _, m := range s.members {
			switch {
			case !m.decided:
				continue
			case m.reason == "":
				served = append(served, m.number)
			default:
				passed, reasons, obstacles = append(passed, m.number), append(reasons, m.reason), append(obstacles, m.obstacle)
			}
			j.count(m)
		}
		_, err := tx.Exec(ctx, `WITH served AS (DELETE FROM job_users WHERE job_id = $1 AND number > $6 AND number <= $7 AND number = ANY($2))
			UPDATE job_users u SET reason = p.reason, claim_id = nullif(p.claim, 0), claims = NULL
			FROM unnest($3::bigint[], $4::text[], $5::bigint[]) AS p (number, reason, claim)
			WHERE u.job_id = $1 AND u.number = p.number AND u.number > $6 AND u.number <= $7`,
			j.ID, served, passed, reasons, obstacles, j.DecidedTo, j.DecidedTo+stepSize)
		if err != nil {
			return fmt.Errorf("record a step of job %d: %w", j.ID, err)
		}
		if len(served)+len(passed) == len(s.members) {
			j.DecidedTo, j.InStep = min(j.DecidedTo+stepSize, j.Users), false
		}
		return ledger.NoteGrants(ctx, tx, s.granted, j.cause())
	})
}
