// Package job grants a coupon to a whole list of users, or cancels what they have of it. The Office takes the request, and stores
// the list's users with the job. The worker's Runner then handles them in steps, through the allocator and the order rules.
//
// Each user is handled once, whatever crashes. A coupon has one job under way at a time.
package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// Config names what this package works with.
type Config struct {
	DB         *pgxpool.Pool
	Redis      *store.Redis
	Drainer    *ledger.Drainer
	Reconciler *reconcile.Reconciler
}

// settle returns once the ledger has the claims that a coupon had queued.
func (c Config) settle(ctx context.Context, couponID string) error {
	behind, err := stock.NewQueues(c.Redis).Backlog(ctx)
	if err != nil {
		return err
	}
	return c.Drainer.Settle(ctx, slices.DeleteFunc(behind, func(s stock.Shard) bool { return s.Coupon != couponID }))
}

// Kind is what a job does.
type Kind string

// The kinds of job.
const (
	Grant        Kind = "grant"
	Cancellation Kind = "cancellation"
)

// Status is where a job stands.
type Status string

// The statuses. A job that is stopping finishes the step that it had begun.
const (
	Running  Status = "running"
	Stopping Status = "stopping"
	Stopped  Status = "stopped"
	Done     Status = "done"
	DryRun   Status = "dry_run" // it is not stored
)

// Reason is why a user was passed over.
type Reason string

// Why a grant passes a user over.
const (
	HasClaim     Reason = "has_claim"
	OtherOfGroup Reason = "other_of_group"
	Erased       Reason = "erased"
	SoldOut      Reason = "sold_out"
	Ended        Reason = "ended" // the coupon is archived, or past its valid_until
)

// Why a cancellation passes a user over.
const (
	NoClaim  Reason = "no_claim"
	Redeemed Reason = "redeemed"
	Reserved Reason = "reserved"
)

// Job is a grant or a cancellation for a list, with its progress.
type Job struct {
	ID        int64            `json:"id,string,omitzero" doc:"Absent in a dry run."`
	Kind      Kind             `json:"kind" enum:"grant,cancellation"`
	Coupon    string           `json:"coupon_id"`
	List      string           `json:"audience" doc:"The list, whose users were copied when the job was made."`
	Reason    string           `json:"reason"`
	Actor     string           `json:"actor" doc:"The name of the key that asked."`
	Status    Status           `json:"status" enum:"running,stopping,stopped,done,dry_run"`
	Users     int64            `json:"users"`
	Handled   int64            `json:"handled" doc:"The users that are dealt with, including those who were passed over."`
	Claims    int64            `json:"claims" doc:"Granted or cancelled."`
	Entries   int64            `json:"entries" doc:"Withdrawn."`
	Reasons   map[Reason]int64 `json:"passed_over_by_reason" doc:"How many users were passed over, for each reason that has occurred."`
	CreatedAt time.Time        `json:"created_at"`
	EndedAt   *time.Time       `json:"ended_at,omitzero"`

	WithdrawnTo int64 `json:"-"` // the entries of the users up to this number are withdrawn
	DecidedTo   int64 `json:"-"` // the users up to this number are handled
	Step        int64 `json:"-"` // counts the steps that were begun
	InStep      bool  `json:"-"` // some user of the latest step is still undecided
}

// UnderWay reports whether the worker has more to do.
func (j *Job) UnderWay() bool { return j.Status == Running || j.Status == Stopping }

func (j *Job) cause() ledger.Cause { return ledger.Cause{Actor: j.Actor, Reason: j.Reason} }

// count adds a user who has been handled.
func (j *Job) count(m *member) {
	j.Handled++
	j.Claims += m.changed
	if m.reason != "" {
		j.Reasons[m.reason]++
	}
}

// PassedOver is a user for whom a job did not do all that was asked.
type PassedOver struct {
	User   string `json:"user_id"`
	Reason Reason `json:"reason" enum:"has_claim,other_of_group,erased,sold_out,ended,no_claim,redeemed,reserved"`
	Claim  int64  `json:"claim_id,string,omitzero" doc:"The claim that is the reason."`
	Number int64  `json:"-"`
}

// Progress is a job with a page of the users whom it has passed over.
type Progress struct {
	Job
	PassedOver page.Page[PassedOver] `json:"passed_over"`
	Warnings   []string              `json:"warnings,omitzero" doc:"Only in the answer to the request for the job."`
}

const selectJobs = `SELECT id, kind, coupon_id, audience_id, reason, actor, status, users, handled, claims, entries, reasons, created_at, ended_at,
	withdrawn_to, decided_to, step, in_step FROM jobs `

func query(ctx context.Context, db store.Querier, clauses string, args ...any) ([]Job, error) {
	rows, _ := db.Query(ctx, selectJobs+clauses, args...)
	jobs, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Job])
	if err != nil {
		return nil, fmt.Errorf("read jobs: %w", err)
	}
	return jobs, nil
}

// get returns one job. locking is a clause such as FOR UPDATE, or "".
func get(ctx context.Context, db store.Querier, id int64, locking string) (Job, error) {
	jobs, err := query(ctx, db, `WHERE id = $1 `+locking, id)
	if err != nil {
		return Job{}, err
	}
	if len(jobs) == 0 {
		return Job{}, problem.New(problem.NotFound, "there is no job %d", id)
	}
	return jobs[0], nil
}

// errOver ends a change of a job that is done or stopped.
var errOver = errors.New("the job is over")

// change lets fn change a job that is under way, in a transaction that has the job locked. It ends the job if nothing is left to do.
func change(ctx context.Context, db store.Beginner, id int64, fn func(pgx.Tx, *Job) error) error {
	return store.Tx(ctx, db, func(tx pgx.Tx) error {
		j, err := get(ctx, tx, id, "FOR UPDATE")
		if err != nil {
			return err
		}
		if !j.UnderWay() {
			return errOver
		}
		if err := fn(tx, &j); err != nil {
			return err
		}
		if j.DecidedTo >= j.Users {
			j.Status = Done
		} else if j.Status == Stopping && !j.InStep {
			j.Status = Stopped
		}
		_, err = tx.Exec(ctx, `UPDATE jobs SET (status, handled, claims, entries, reasons, withdrawn_to, decided_to, step, in_step, ended_at) =
			($2, $3, $4, $5, $6, $7, $8, $9, $10, CASE WHEN NOT $11 THEN now() END) WHERE id = $1`,
			id, j.Status, j.Handled, j.Claims, j.Entries, j.Reasons, j.WithdrawnTo, j.DecidedTo, j.Step, j.InStep, j.UnderWay())
		if err != nil {
			return fmt.Errorf("store job %d: %w", id, err)
		}
		return nil
	})
}

// Get returns a job's progress.
func (o *Office) Get(ctx context.Context, id int64, req page.Request) (p Progress, err error) {
	after, err := page.After(req, int64(0))
	if err != nil {
		return p, err
	}
	if p.Job, err = get(ctx, o.DB, id, ""); err != nil {
		return p, err
	}
	rows, _ := o.DB.Query(ctx, `SELECT user_id, reason, coalesce(claim_id, 0), number FROM job_users
		WHERE job_id = $1 AND number > $2 AND number <= $3 AND reason IS NOT NULL ORDER BY number LIMIT $4`, id, after, p.DecidedTo, req.Fetch())
	passed, err := pgx.CollectRows(rows, pgx.RowToStructByPos[PassedOver])
	if err != nil {
		return p, fmt.Errorf("read whom job %d has passed over: %w", id, err)
	}
	p.PassedOver = pageOf(req, passed)
	return p, nil
}

// CouponOf returns the id of a job's coupon.
func (o *Office) CouponOf(ctx context.Context, id int64) (string, error) {
	j, err := get(ctx, o.DB, id, "")
	return j.Coupon, err
}

func pageOf(req page.Request, passed []PassedOver) page.Page[PassedOver] {
	return page.Of(req, passed, func(p PassedOver) int64 { return p.Number })
}

// List returns a page of the jobs in a scope, newest first. If couponID is not empty, it lists only that coupon's.
func (o *Office) List(ctx context.Context, scope auth.Scope, couponID string, req page.Request) (none page.Page[Job], err error) {
	if couponID != "" {
		if _, err := coupon.Get(ctx, o.DB, couponID); err != nil {
			return none, err
		}
	}
	before, err := page.After(req, int64(math.MaxInt64))
	if err != nil {
		return none, err
	}
	jobs, err := query(ctx, o.DB, `WHERE id < $1 AND $2 IN ('', coupon_id) AND coupon_id LIKE ANY($4) ORDER BY id DESC LIMIT $3`,
		before, couponID, req.Fetch(), scope.Like())
	return page.Of(req, jobs, func(j Job) int64 { return j.ID }), err
}
