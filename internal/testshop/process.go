package testshop

import (
	"log/slog"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/ledger"
	"doorbuster/internal/lock"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

// roomy is a bound on queues and waiters that no test reaches.
const roomy = 1 << 20

// Process is the parts that each API and worker has.
type Process struct {
	T          *testing.T
	Log        *slog.Logger
	DB         *pgxpool.Pool
	Redis      *store.Redis
	Locker     *lock.Locker
	Drainer    *ledger.Drainer
	Reconciler *reconcile.Reconciler
	Repairer   *reconcile.Repairer
	Balancer   *reconcile.Balancer
	Catalog    *catalog.Catalog

	batcher *stock.Batcher
}

func newProcess(t *testing.T, db *pgxpool.Pool, rdb *store.Redis, locks lock.Config) *Process {
	t.Helper()
	p := &Process{T: t, Log: testbed.Logger(t), DB: db, Redis: rdb, Catalog: catalog.New(db, rdb)}
	locks.Log = p.Log
	locker, err := lock.New(locks)
	p.Must(err)
	t.Cleanup(func() { p.Must(locker.Close()) })
	p.Locker = locker
	p.Drainer = ledger.NewDrainer(db, rdb, p.Log)
	p.Reconciler = reconcile.New(db, rdb, p.Drainer, locker, p.Log)
	p.Repairer = reconcile.NewRepairer(p.Reconciler)
	t.Cleanup(p.Repairer.Close)
	p.Balancer = reconcile.NewBalancer(p.Reconciler)
	t.Cleanup(p.Balancer.Close)
	p.batcher = stock.NewBatcher(rdb, roomy, p.Log)
	t.Cleanup(p.batcher.Close)
	return p
}

// Must ends the test if there is an error.
func (p *Process) Must(err error) {
	p.T.Helper()
	if err != nil {
		p.T.Fatal(err)
	}
}

// NewAllocator returns an allocator, which drains the claims that it waits for.
func (p *Process) NewAllocator() *claim.Allocator {
	p.T.Helper()
	ids, err := idgen.NewShuffled(p.T.Context(), p.DB, idgen.Claims, p.Log)
	p.Must(err)
	p.T.Cleanup(ids.Close)
	waiters := claim.NewWaiters(claim.WaitersConfig{DB: p.DB, Drainer: p.Drainer, Log: p.Log, Max: roomy})
	p.T.Cleanup(waiters.Close)
	hub := store.NewHub(p.Redis, stock.DrainedChannel)
	p.T.Cleanup(func() { p.Must(hub.Close()) })
	hub.Hear(stock.DrainedChannel, waiters.HearDrained)
	return claim.NewAllocator(claim.Config{
		DB: p.DB, Redis: p.Redis, Batcher: p.batcher, IDs: ids, Catalog: p.Catalog, Repairer: p.Repairer, Balancer: p.Balancer, Waiters: waiters,
	})
}

// AwaitErrands returns once the repairer and the balancer have done all that they were asked for.
func (p *Process) AwaitErrands() {
	p.T.Helper()
	testbed.Eventually(p.T, "the errands are done", func() bool { return p.Repairer.Waiting()+p.Balancer.Waiting() == 0 })
}
