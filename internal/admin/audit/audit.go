// Package audit compares a coupon's live stock in Redis with the ledger. It
// has its own queries and its own reading of the keys, so that a fault in what
// it checks cannot hide itself.
//
// It stops no sale, and promises that a sale causes no finding. Redis and
// PostgreSQL cannot be read at one instant, so a disagreement is at first only
// a suspicion. It becomes a finding when the ledger, read before and after with
// everything in between carried through, shows that the thing did not move.
package audit

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

const (
	// maxAudits bounds the audits that one process runs at once; others wait.
	maxAudits = 2
	// maxStarts bounds how often rebuilds may send an audit back to its start.
	maxStarts = 3
	// maxLooks bounds how often something that keeps moving is looked at.
	maxLooks = 8
)

var (
	errRebuilt = problem.New(problem.Unavailable, "the coupon kept being rebuilt during the audit; ask again")
	errUnsound = problem.New(problem.Unavailable, "the coupon is being reconciled with the ledger, so there is nothing to compare yet; ask again")
)

// Auditor audits coupons. It needs no worker.
type Auditor struct {
	db      *pgxpool.Pool
	rdb     *store.Redis
	drainer *ledger.Drainer
	ops     *oplog.Applier
	repair  func(coupon string)
	turns   chan struct{}
}

// New returns an auditor, which calls repair for a coupon that serves no claims.
func New(db *pgxpool.Pool, rdb *store.Redis, drainer *ledger.Drainer, repair func(coupon string)) *Auditor {
	return &Auditor{
		db: db, rdb: rdb, drainer: drainer, repair: repair,
		ops:   oplog.NewApplier(db, stock.NewShards(rdb)),
		turns: make(chan struct{}, maxAudits),
	}
}

// Audit checks one coupon. While the coupon awaits a reconcile it refuses with
// [problem.Unavailable]: Redis is then known to be wrong, and serves nothing.
func (a *Auditor) Audit(ctx context.Context, id string) (Report, error) {
	if !coupon.ValidID(id) {
		return Report{}, coupon.NotFound(id)
	}
	select {
	case a.turns <- struct{}{}:
		defer func() { <-a.turns }()
	case <-ctx.Done():
		return Report{}, ctx.Err()
	}
	for range maxStarts {
		report, err := a.attempt(ctx, id)
		if errors.Is(err, stock.ErrUnsound) {
			a.repair(id)
			return Report{}, errUnsound
		}
		if !errors.Is(err, errRebuilt) {
			return report, err
		}
	}
	return Report{}, errRebuilt
}

// inspection is one pass over one generation of a coupon.
type inspection struct {
	*Auditor
	id     string
	layout layout
	shards []stock.Shard // none if the coupon is archived
	report Report
}

func (a *Auditor) attempt(ctx context.Context, id string) (Report, error) {
	l, err := readLayout(ctx, a.db, id)
	if err != nil {
		return Report{}, err
	}
	in := &inspection{
		Auditor: a, id: id, layout: l, shards: stock.ShardsOf(id, len(l.lastOps)),
		report: Report{Coupon: id, Generation: l.generation, Shards: len(l.lastOps), Findings: []Finding{}, Unchecked: []string{}},
	}
	if err := in.requireSound(ctx); err != nil {
		return Report{}, err
	}
	err = in.check(ctx)
	// A shard that was closed, lost or failed over opens only under a new
	// generation. So if all are sound now, they were so throughout.
	if err := in.requireSound(ctx); err != nil {
		return Report{}, err
	}
	in.report.OK = len(in.report.Findings) == 0
	return in.report, err
}

func (in *inspection) check(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		in.settle, in.checkCounters, in.checkPoints, in.checkEntries, in.checkReservations, in.checkOrders, in.checkLimits, in.checkUnits, in.checkHolders,
	} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("audit %s: %w", in.id, err)
		}
	}
	return nil
}

// settle returns once all that Redis had done before the call is in the ledger.
func (in *inspection) settle(ctx context.Context) error { return in.drainer.Settle(ctx, in.shards) }

// catchUp returns once all that was committed before the call is in Redis.
func (in *inspection) catchUp(ctx context.Context) error { return in.ops.Apply(ctx, in.id) }
