package job

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

const (
	// memory is how long a job is kept after its end. It is longer than an idempotency key is remembered, which names the job.
	memory    = 60 * 24 * time.Hour
	pruneStep = 5000
)

var errBeingGranted = problem.New(problem.Busy, "a job is granting this user a unit just now; send this again in a moment")

// Mention is a job's note of one user. A job keeps none of the users whom it has served.
type Mention struct {
	Job    int64  `json:"job_id,string"`
	Kind   Kind   `json:"kind" enum:"grant,cancellation"`
	Coupon string `json:"coupon_id"`
	Reason Reason `json:"reason,omitzero" doc:"Why the user was passed over. Absent if the job has not reached them."`
}

// Mentions returns what the jobs have stored about a user.
func Mentions(ctx context.Context, db store.Querier, user string) ([]Mention, error) {
	rows, _ := db.Query(ctx, `SELECT id, kind, coupon_id, coalesce(u.reason, '') FROM job_users u JOIN jobs ON id = job_id WHERE user_id = $1 ORDER BY id`, user)
	mentions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Mention])
	if err != nil {
		return nil, fmt.Errorf("look for a user's jobs: %w", err)
	}
	return mentions, nil
}

// Erase gives the subject's users their aliases. A grant then passes them over, and a cancellation still finds their claims.
// It refuses a user whose grant has begun, since the worker would record that claim under the erased id.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	if s.User == "" {
		_, err := s.Exec(ctx, tx,
			`UPDATE jobs SET reason = '' WHERE {covered}`,
			`UPDATE job_users SET user_id = {alias} WHERE job_id IN (SELECT id FROM jobs WHERE {covered})`)
		return err
	}
	granting, err := s.Exec(ctx, tx, `WITH renamed AS (UPDATE job_users SET user_id = {alias} WHERE {covered} RETURNING job_id, claims)
		SELECT FROM renamed JOIN jobs ON id = job_id WHERE kind = 'grant' AND renamed.claims IS NOT NULL`)
	if granting > 0 {
		return errBeingGranted
	}
	return err
}

// Prune removes part of a job that ended long ago, and reports whether more may remain.
func Prune(ctx context.Context, db store.Querier) (more bool, err error) {
	err = db.QueryRow(ctx, `
		WITH old AS (SELECT id FROM jobs WHERE ended_at < now() - $1::interval ORDER BY id LIMIT 1),
		users AS (DELETE FROM job_users WHERE job_id = (SELECT id FROM old)
			AND number = ANY (ARRAY(SELECT number FROM job_users WHERE job_id = (SELECT id FROM old) LIMIT $2)) RETURNING 1),
		emptied AS (DELETE FROM jobs WHERE id = (SELECT id FROM old) AND (SELECT count(*) FROM users) < $2)
		SELECT EXISTS (SELECT FROM old)`, memory, pruneStep).Scan(&more)
	if err != nil {
		return false, fmt.Errorf("prune jobs: %w", err)
	}
	return more, nil
}
