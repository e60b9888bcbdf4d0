// Package reconcile keeps Redis in agreement with the ledger. It rebuilds a
// coupon's shards after a loss, finishes the ops that a crash left, and moves
// stock to the shards that run dry.
//
// Safety rests on the token in each shard and on the generation in PostgreSQL.
// The lock only saves two processes from undoing each other's work.
package reconcile

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/lock"
	"doorbuster/internal/sale/witness"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

const (
	// lease is short, since a sale stands still while a dead reconciler holds the lock.
	lease         = 3 * time.Second
	maxWait       = 2 * time.Minute
	attempts      = 5
	termsPatience = 250 * time.Millisecond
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
	roll    *witness.Roll
	locker  *lock.Locker
	log     *slog.Logger
}

// New returns a reconciler.
func New(db *pgxpool.Pool, rdb *store.Redis, drainer *ledger.Drainer, locker *lock.Locker, log *slog.Logger) *Reconciler {
	shards := stock.NewShards(rdb)
	return &Reconciler{
		db: db, shards: shards, ops: oplog.NewApplier(db, shards, coupon.CodesOf), drainer: drainer,
		roll: witness.NewRoll(db, rdb, drainer), locker: locker, log: log,
	}
}

// Sync returns once all that was committed about a coupon is in force in Redis.
func (r *Reconciler) Sync(ctx context.Context, id string) error {
	err := r.ops.Apply(ctx, id)
	if errors.Is(err, stock.ErrUnsound) || errors.Is(err, stock.ErrFull) {
		return r.Repair(ctx, id)
	}
	return err
}

// SyncTerms is Sync for a change of the terms alone. It does not wait for a batch to be loaded.
func (r *Reconciler) SyncTerms(ctx context.Context, id string) error {
	if err := r.ops.ApplyTerms(ctx, id); err != nil {
		return r.Sync(ctx, id)
	}
	rest, cancel := context.WithTimeout(ctx, termsPatience)
	defer cancel()
	_ = r.ops.Apply(rest, id) // whoever committed the ops before it, or the sweeper, will see to them
	return nil
}

// Repair reconciles a coupon if it needs that.
func (r *Reconciler) Repair(ctx context.Context, id string) error { return r.locked(ctx, id, false) }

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
		overtaken := errors.Is(err, stock.ErrOvertaken) || errors.Is(err, oplog.ErrRaised) || errors.Is(err, stock.ErrUnsound) ||
			errors.Is(err, ledger.ErrHandedIn)
		// Without the lock, leave the coupon to whoever has it now.
		if !overtaken || attempt == attempts || grant.Context().Err() != nil {
			return err
		}
	}
}

func (r *Reconciler) attempt(ctx context.Context, id string, force bool) error {
	c, err := coupon.Get(ctx, r.db, id)
	if err != nil {
		return err
	}
	layout, err := oplog.Read(ctx, r.db, id)
	if err != nil {
		return err
	}
	if placement := (coupon.Placement{Layout: layout, Wanted: c.WantedShards(), Spoilt: c.Spoilt(time.Now())}); !force {
		states, err := r.shards.Inspect(ctx, layout.Live())
		if err != nil {
			return err
		}
		if sound(placement, states) {
			if err := cmp.Or(r.renewTerms(ctx, &c, states), r.finish(ctx, layout)); !errors.Is(err, stock.ErrUnsound) {
				return err
			}
		}
	}
	return r.reconcile(ctx, layout, c.WantedShards())
}

// sound reports whether a coupon's shards need at most their outstanding ops.
func sound(p coupon.Placement, states []stock.State) bool {
	for _, s := range states {
		if !s.TakesOps(p.Generation) {
			return false
		}
	}
	return p.Shards == p.Wanted && !p.Suspect && (!p.Spoilt || p.Wanted == 0)
}

// renewTerms replaces terms that an older program has written without the coupon's valid_until.
func (r *Reconciler) renewTerms(ctx context.Context, c *coupon.Coupon, states []stock.State) error {
	if len(states) == 0 || !states[0].Lacks(c.ValidUntil) {
		return nil
	}
	return store.Tx(ctx, r.db, func(tx pgx.Tx) error { return coupon.RenewTerms(ctx, tx, c.ID) })
}

// finish applies a coupon's ops, and checks that its shards then have all that
// were ever numbered, and no others.
func (r *Reconciler) finish(ctx context.Context, layout oplog.Layout) error {
	before, err := oplog.ReadProgress(ctx, r.db, layout.Coupon)
	if err != nil {
		return err
	}
	if err := r.ops.Apply(ctx, layout.Coupon); err != nil {
		return r.explainStall(ctx, layout.Coupon, err)
	}
	states, err := r.shards.Inspect(ctx, stock.ShardsOf(layout.Coupon, len(before)))
	if err != nil {
		return err
	}
	after, err := oplog.ReadProgress(ctx, r.db, layout.Coupon)
	if err != nil {
		return err
	}
	for i, s := range states {
		// A shard is ahead if PostgreSQL has gone back in time. It would take new ops for repeats.
		if !s.Open() || len(after) != len(before) || s.Op < before[i].LastOp || s.Op > after[i].LastOp {
			return stock.ErrUnsound
		}
	}
	return nil
}

// explainStall calls for a reconcile if the removal of a batch waits behind
// stock that Redis has no room for: the next generation leaves that batch out.
func (r *Reconciler) explainStall(ctx context.Context, id string, stall error) error {
	if !errors.Is(stall, stock.ErrFull) {
		return stall
	}
	if waits, err := oplog.RemovalWaits(ctx, r.db, id); err != nil || !waits {
		return cmp.Or(err, stall)
	}
	return stock.ErrUnsound
}
