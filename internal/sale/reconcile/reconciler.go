// Package reconcile keeps Redis in agreement with the ledger. It rebuilds a
// coupon's shards after a loss, finishes the ops that a crash left, and moves
// stock to the shards that run dry.
//
// Safety rests on the token in each shard and on the generation in PostgreSQL.
// The lock only saves two processes from undoing each other's work.
package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/ledger"
	"doorbuster/internal/lock"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

const (
	// lease is short, since a sale stands still while a dead reconciler holds the lock.
	lease    = 3 * time.Second
	maxWait  = 2 * time.Minute
	attempts = 5
	// cutoffTimeout bounds the wait for the claims that were queued before an edit.
	cutoffTimeout = 10 * time.Second
)

var reconciles = promauto.NewCounter(prometheus.CounterOpts{
	Name: "doorbuster_reconciles_total", Help: "Times that a coupon's live stock was rebuilt from the ledger.",
})

// Reconciler rebuilds coupons' live stock from the ledger.
type Reconciler struct {
	db      *pgxpool.Pool
	shards  stock.Shards
	ops     *oplog.Applier
	drainer *ledger.Drainer
	locker  *lock.Locker
	log     *slog.Logger
}

// New returns a reconciler.
func New(db *pgxpool.Pool, rdb *store.Redis, drainer *ledger.Drainer, locker *lock.Locker, log *slog.Logger) *Reconciler {
	shards := stock.NewShards(rdb)
	return &Reconciler{db: db, shards: shards, ops: oplog.NewApplier(db, shards), drainer: drainer, locker: locker, log: log}
}

// Sync returns once all that was committed about a coupon is in force: Redis has
// it, and the ledger would reject a claim that Redis made without it.
func (r *Reconciler) Sync(ctx context.Context, id string) error {
	err := r.enforce(ctx, id)
	if errors.Is(err, stock.ErrUnsound) {
		return r.Repair(ctx, id)
	}
	return err
}

// enforce applies a coupon's ops. If any of them is a restriction, it then records the claims that were queued earlier, and has the
// drain reject any further claim that was made without the restriction.
func (r *Reconciler) enforce(ctx context.Context, id string) error {
	progress, err := oplog.ReadProgress(ctx, r.db, id)
	if err != nil {
		return err
	}
	if err := r.ops.Apply(ctx, id); err != nil || inForce(progress[id]) {
		return err
	}
	crashpoint.Reach("ops.applied-all")
	ctx, cancel := context.WithTimeout(ctx, cutoffTimeout)
	defer cancel()
	if err := r.settle(ctx, stock.ShardsOf(id, len(progress[id]))); err != nil {
		return err
	}
	return oplog.CutOff(ctx, r.db, id, progress[id])
}

func inForce(shards []oplog.Progress) bool {
	return !slices.ContainsFunc(shards, func(p oplog.Progress) bool { return !p.InForce() })
}

// Repair reconciles a coupon if its shards are unsound, and otherwise does what Sync does.
func (r *Reconciler) Repair(ctx context.Context, id string) error { return r.locked(ctx, id, false) }

// RepairAll repairs the coupons whose sales are not over. Any other coupon is repaired when a request needs it.
func (r *Reconciler) RepairAll(ctx context.Context) error {
	for last := (coupon.Placement{}); ; {
		placements, err := coupon.Placements(ctx, r.db, last, sweepStep)
		if err != nil || len(placements) == 0 {
			return err
		}
		for _, last = range placements {
			if err := r.Repair(ctx, last.Coupon); err != nil {
				return err
			}
		}
	}
}

// Rebuild reconciles a coupon even if it looks sound.
func (r *Reconciler) Rebuild(ctx context.Context, id string) error { return r.locked(ctx, id, true) }

func (r *Reconciler) locked(ctx context.Context, id string, force bool) error {
	grant, err := r.locker.Mutex("reconcile:"+id, lock.WatchedLease(lease), lock.MaxWait(maxWait), lock.Label("reconcile")).Lock(ctx)
	if err != nil {
		return err
	}
	defer grant.Unlock() //nolint:errcheck // nothing depends on the lock having lasted
	for attempt := 1; ; attempt++ {
		err := r.attempt(ctx, id, force && attempt == 1)
		overtaken := errors.Is(err, stock.ErrOvertaken) || errors.Is(err, oplog.ErrRaised) || errors.Is(err, stock.ErrUnsound)
		// If the lock was lost, do not try again, because its new holder is reconciling the coupon.
		if !overtaken || attempt == attempts || grant.Context().Err() != nil {
			return err
		}
	}
}

func (r *Reconciler) attempt(ctx context.Context, id string, force bool) error {
	placements, err := coupon.PlacementsOf(ctx, r.db, id)
	if err != nil {
		return err
	}
	if len(placements) == 0 {
		return coupon.NotFound(id)
	}
	checks, err := r.check(ctx, placements)
	if err != nil {
		return err
	}
	if !force && checks[0].sound() {
		if err := r.enforce(ctx, id); !errors.Is(err, stock.ErrUnsound) {
			return err
		}
	}
	return r.reconcile(ctx, placements[0].Layout, placements[0].Wanted)
}
