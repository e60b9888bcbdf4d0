package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/store"
	"doorbuster/internal/store/once"
)

const (
	// maxUsers bounds a job's list, which is in memory while the job is made.
	maxUsers = 1_000_000
	// maxPlanning bounds the jobs that one process makes or tries out at once. Others wait.
	maxPlanning = 1
	// foreseeStep is how many users one query of a dry run looks at.
	foreseeStep = 5000
)

// Office makes, shows and stops jobs.
type Office struct {
	Config
	catalog *catalog.Catalog
	turns   chan struct{}
}

// NewOffice returns an office.
func NewOffice(config Config, coupons *catalog.Catalog) *Office {
	return &Office{Config: config, catalog: coupons, turns: make(chan struct{}, maxPlanning)}
}

// Request asks for a job.
type Request struct {
	support.Request
	Kind   Kind
	Coupon string
	List   string
	Mail   *bool // if it is set, the coupon's mail must agree with it
}

func (r Request) action() string { return "job." + string(r.Kind) }

// Start makes a job, which the worker then carries out. A repeat gets that job as it is now.
func (o *Office) Start(ctx context.Context, r Request) (p Progress, repeat bool, err error) {
	cause, err := r.Cause(r.action(), r.Coupon)
	if err != nil {
		return p, false, err
	}
	var warnings []string
	request := cause.Request.Asking(r.List)
	id, repeat, err := once.Do(ctx, o.DB, request, func() (id int64, err error) {
		err = o.plan(ctx, r, func(tx pgx.Tx, pl *plan) error {
			warnings = pl.warnings()
			if id, err = pl.store(ctx, tx, cause); err != nil {
				return err
			}
			if err := once.Note(ctx, tx, request, id); err != nil {
				return err
			}
			return r.Log(ctx, tx, r.action(), r.Coupon, "", fmt.Sprintf("job %d for the %d users of list %s", id, len(pl.users), r.List))
		})
		return id, err
	})
	if err != nil {
		return p, false, err
	}
	p, err = o.Get(ctx, id, page.Request{})
	p.Warnings = warnings
	return p, repeat, err
}

// Try says what a job would do if nothing changed meanwhile, or why it would be refused. It stores nothing.
func (o *Office) Try(ctx context.Context, r Request, req page.Request) (p Progress, err error) {
	cause, err := r.Cause(r.action(), r.Coupon)
	if err != nil {
		return p, err
	}
	err = o.plan(ctx, r, func(tx pgx.Tx, pl *plan) error {
		p, err = pl.foresee(ctx, tx, req)
		p.Reason, p.Actor, p.Warnings = cause.Reason, cause.Actor, pl.warnings()
		return err
	})
	return p, err
}

// Stop ends a job after the step that it has begun, and undoes nothing. A job that is over stays as it is.
func (o *Office) Stop(ctx context.Context, who auth.Actor, id int64) (Progress, error) {
	err := change(ctx, o.DB, id, func(tx pgx.Tx, j *Job) error {
		if j.Status == Stopping {
			return nil
		}
		j.Status = Stopping
		return actionlog.Record(ctx, tx, actionlog.By(who, "job.stop", j.Coupon, fmt.Sprintf("job %d, after %d of %d users", id, j.Handled, j.Users)))
	})
	if err != nil && !errors.Is(err, errOver) {
		return Progress{}, err
	}
	return o.Get(ctx, id, page.Request{})
}

// plan is a request with its coupon and its users.
type plan struct {
	Request
	of    coupon.Coupon
	users []string
}

// plan checks a request, and calls use in the transaction that has read the list.
func (o *Office) plan(ctx context.Context, r Request, use func(pgx.Tx, *plan) error) (err error) {
	if scope := r.Actor.Coupons; !scope.Has(r.List) { // a job shows who is in its list
		return problem.New(problem.Forbidden, "{audience} must be a list that is named as your coupons are: %s", scope.String())
	}
	select {
	case o.turns <- struct{}{}:
		defer func() { <-o.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	pl := &plan{Request: r}
	if pl.of, err = coupon.Get(ctx, o.DB, r.Coupon); err != nil {
		return err
	}
	if err := pl.check(); err != nil {
		return err
	}
	if err := o.Reconciler.Repair(ctx, r.Coupon); err != nil { // or a Redis that has gone back in time would tell the stock
		return err
	}
	if err := o.settle(ctx, r.Coupon); err != nil {
		return err
	}
	stocks, err := o.catalog.Stocks(ctx, []coupon.Coupon{pl.of})
	if err != nil {
		return err
	}
	return store.Tx(ctx, o.DB, func(tx pgx.Tx) error {
		if err := store.AllowLongStatements(ctx, tx); err != nil {
			return err
		}
		if err := requireNoJob(ctx, tx, r.Coupon); err != nil {
			return err
		}
		if pl.users, err = usersOf(ctx, tx, &pl.of, r.List); err != nil {
			return err
		}
		if err := pl.requireStock(ctx, tx, pl.of.Claimable(time.Now(), stocks[0].Available, stocks[0].Claimed)); err != nil {
			return err
		}
		return use(tx, pl)
	})
}

func (pl *plan) check() error {
	switch {
	case pl.List == "":
		return problem.New(problem.Invalid, "{audience} must name a list of users")
	case pl.Kind != Grant:
		return nil
	case pl.Mail != nil && *pl.Mail != pl.of.Mail:
		return problem.New(problem.Invalid, "{mail} is %t on this coupon, and that decides whether the codes are sent; edit the coupon first", pl.of.Mail)
	}
	return support.CheckGrantable(&pl.of)
}

func requireNoJob(ctx context.Context, tx pgx.Tx, couponID string) error {
	rivals, err := query(ctx, tx, `WHERE coupon_id = $1 AND ended_at IS NULL`, couponID)
	if len(rivals) > 0 {
		return problem.New(problem.WrongState, "job %d of this coupon is still under way; wait for its end, or stop it", rivals[0].ID)
	}
	return err
}

// requireStock refuses a grant that needs more units than there are. It looks at the users' claims only if that can matter.
func (pl *plan) requireStock(ctx context.Context, tx pgx.Tx, units int64) error {
	if pl.Kind != Grant || int64(len(pl.users)) <= units {
		return nil
	}
	p, err := pl.foresee(ctx, tx, page.Request{})
	if err == nil && p.Claims > units {
		return problem.New(problem.SoldOut, "the list needs %d units, and the coupon has %d on sale now; add stock, or shorten the list", p.Claims, units)
	}
	return err
}

func (pl *plan) warnings() (warnings []string) {
	if pl.Kind != Grant {
		return nil
	}
	if pl.of.HoldSeconds > 0 {
		warnings = append(warnings, fmt.Sprintf("This coupon has holds, so each user loses the unit unless they pay within %d seconds.", pl.of.HoldSeconds))
	}
	if pl.of.Mail {
		warnings = append(warnings, "This coupon sends mail, so each user whose id is an e-mail address gets one.")
	}
	return warnings
}

// foresee judges every user by the ledger as it is now.
func (pl *plan) foresee(ctx context.Context, db store.Querier, req page.Request) (Progress, error) {
	after, err := page.After(req, int64(0))
	if err != nil {
		return Progress{}, err
	}
	j := Job{
		Kind: pl.Kind, Coupon: pl.Coupon, List: pl.List, Status: DryRun, Users: int64(len(pl.users)), Reasons: map[Reason]int64{},
		CreatedAt: time.Now().UTC().Truncate(time.Millisecond),
	}
	judge := screenGrants
	if pl.Kind == Cancellation {
		judge = foreseeCancellations
	}
	var passed []PassedOver
	for users := range slices.Chunk(pl.users, foreseeStep) {
		members := make([]*member, len(users))
		for i, user := range users {
			members[i] = &member{user: user, number: j.Handled + int64(i) + 1}
		}
		if err := judge(ctx, db, &pl.of, members); err != nil {
			return Progress{}, err
		}
		for _, m := range members {
			if !m.decided { // nothing speaks against the grant
				m.changed = 1
			}
			if m.withdrawn {
				j.Entries++
			}
			if j.count(m); m.reason != "" && m.number > after && len(passed) < req.Fetch() {
				passed = append(passed, PassedOver{User: m.user, Reason: m.reason, Claim: m.obstacle, Number: m.number})
			}
		}
	}
	return Progress{Job: j, PassedOver: pageOf(req, passed)}, nil
}

func (pl *plan) store(ctx context.Context, tx pgx.Tx, cause ledger.Cause) (id int64, err error) {
	err = tx.QueryRow(ctx, `INSERT INTO jobs (kind, coupon_id, audience_id, reason, actor, users) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (coupon_id) WHERE ended_at IS NULL DO NOTHING RETURNING id`,
		pl.Kind, pl.Coupon, pl.List, cause.Reason, cause.Actor, len(pl.users)).Scan(&id)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, problem.New(problem.WrongState, "another job of this coupon has just begun; wait for its end, or stop it")
	}
	if err != nil {
		return 0, fmt.Errorf("store a job: %w", err)
	}
	_, err = tx.Exec(ctx, `INSERT INTO job_users (job_id, user_id, number) SELECT $1, * FROM unnest($2::text[]) WITH ORDINALITY`, id, pl.users)
	if err != nil {
		return 0, fmt.Errorf("store a job's users: %w", err)
	}
	return id, nil
}
