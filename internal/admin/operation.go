// Package admin carries out what a shop's staff ask for, with one type for each job: Coupons,
// Batches, Lists, Points, Keys, Upkeep, and Reader for what they only look at.
//
// Each operation on a coupon, except a pause, holds that coupon's lock. It commits together with
// its record in the action log, and is in force on every API instance by the time it returns.
package admin

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/lock"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// Config names what the operations on coupons and their batches work with.
type Config struct {
	DB         *pgxpool.Pool
	Locker     *lock.Locker
	Drainer    *ledger.Drainer
	Reconciler *reconcile.Reconciler
	Catalog    *catalog.Catalog
	Log        *slog.Logger
	LockWait   time.Duration // after which an operation is refused as busy
	CanMail    bool          // whether a mail server is set up
}

// runner runs operations on coupons.
type runner struct{ Config }

// operation is one admin operation on a coupon, while it holds the lock.
type operation struct {
	runner
	action actionlog.Action
	grant  *lock.Grant // nil with noLock
}

// noLock is the mode of a pause, which must neither wait for an upload nor be refused as busy. The lock on the coupon's layout row
// still orders its commit with those of other operations.
const noLock lock.Mode = "none"

// run runs fn under the coupon's lock. Operations that can overlap share the read lock. An operation that needs the coupon to itself
// takes the write lock, and raises the fence, so that a stalled process whose lock has run out can no longer commit.
func (r runner) run(ctx context.Context, action actionlog.Action, mode lock.Mode, fn func(context.Context, operation) error) error {
	if !coupon.ValidID(action.Coupon) {
		return coupon.NotFound(action.Coupon)
	}
	defer r.Catalog.Forget(action.Coupon)
	if mode == noLock {
		return fn(ctx, operation{runner: r, action: action})
	}
	mutex := r.Locker.RWMutex("coupon:"+action.Coupon, lock.MaxWait(r.LockWait), lock.Label(action.Action+" by "+action.Actor))
	acquire := mutex.RLock
	if mode == lock.Write {
		acquire = mutex.Lock
	}
	grant, err := acquire(ctx)
	if err != nil {
		return err
	}
	defer grant.Unlock() //nolint:errcheck // the guard has judged each commit, and a lease runs out by itself

	ctx = grant.Context()
	if mode == lock.Write {
		err = grant.Fence(ctx)
	}
	if err == nil {
		err = fn(ctx, operation{r, action, grant})
	}
	if err != nil && problem.ReasonOf(err) == "" && errors.Is(context.Cause(ctx), lock.ErrLost) {
		return lock.ErrLost
	}
	return err
}

// commit runs a change in a transaction. change returns the detail for the log,
// or "" if there was nothing to do.
func (op operation) commit(ctx context.Context, change func(pgx.Tx) (detail string, err error)) error {
	return store.Tx(ctx, op.DB, func(tx pgx.Tx) error {
		detail, err := change(tx)
		if err != nil {
			return err
		}
		return op.seal(ctx, tx, detail)
	})
}

// seal ends a change's transaction: it checks the fence, and writes the log.
func (op operation) seal(ctx context.Context, tx pgx.Tx, detail string) error {
	if op.grant != nil {
		if err := op.grant.Guard(ctx, tx); err != nil {
			return err
		}
	}
	if detail == "" {
		return nil
	}
	op.action.Detail = detail
	return actionlog.Record(ctx, tx, op.action)
}

// enforce takes a committed change to Redis, by the reconciler's Sync or Repair.
func (op operation) enforce(ctx context.Context, how func(context.Context, string) error) error {
	crashpoint.Reach("admin.committed")
	err := how(ctx, op.action.Coupon)
	if err == nil {
		return nil
	}
	op.Log.Warn("a committed change is not in force yet", "coupon", op.action.Coupon, "error", err)
	return problem.New(problem.Unavailable, "the change is saved but not in force yet; the worker will finish it, so look at the coupon before you repeat this")
}

// runExclusive is run with the write lock. It looks the coupon up first, so that a mistyped id leaves no row in lock_fences.
func (r runner) runExclusive(ctx context.Context, action actionlog.Action, fn func(context.Context, operation) error) error {
	if _, err := coupon.Get(ctx, r.DB, action.Coupon); err != nil {
		return err
	}
	return r.run(ctx, action, lock.Write, fn)
}

// settle returns once the ledger has the claims that a coupon had queued.
func (r runner) settle(ctx context.Context, id string) error {
	layout, err := oplog.Read(ctx, r.DB, id)
	if err != nil {
		return err
	}
	return r.Drainer.Settle(ctx, layout.Live())
}
