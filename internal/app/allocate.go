package app

import (
	"context"
	"time"

	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/sale/line"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

func (p *process) newAllocator(ctx context.Context, coupons *catalog.Catalog) (*claim.Allocator, error) {
	ids, err := fromPostgres(ctx, p, func(ctx context.Context) (*idgen.Shuffled, error) {
		return idgen.NewShuffled(ctx, p.db, idgen.Claims, p.log)
	})
	if err != nil {
		return nil, err
	}
	p.onStop(ids.Close)
	// Connections of its own, so that no other work can keep claims waiting.
	rdb, err := p.rdb.Dedicated()
	if err != nil {
		return nil, err
	}
	p.closeOnStop(rdb)
	batcher := stock.NewBatcher(rdb, p.settings.QueueLimit, p.log)
	p.onStop(batcher.Close)
	db, err := store.DedicatedPool(ctx, p.db, 1)
	if err != nil {
		return nil, err
	}
	p.onStop(db.Close)
	waiters := claim.NewWaiters(claim.WaitersConfig{DB: db, Drainer: p.drainer, Log: p.log, Max: p.settings.MaxInFlight})
	p.onStop(waiters.Close)
	p.hub.Hear(stock.DrainedChannel, waiters.HearDrained)
	return claim.NewAllocator(claim.Config{
		DB: p.db, Redis: p.rdb, Batcher: batcher, IDs: ids, Catalog: coupons, Repairer: p.repairer, Balancer: p.balancer, Waiters: waiters,
	}), nil
}

func (p *process) workLines(ctx context.Context) error {
	coupons := catalog.New(p.db, p.rdb)
	allocator, err := p.newAllocator(ctx, coupons)
	if err != nil {
		return err
	}
	rules := gate.New(p.db, p.rdb, p.log)
	p.onStop(rules.Close)
	server := line.NewServer(line.ServerConfig{
		Config: line.Config{DB: p.db, Catalog: coupons, Reconciler: p.reconciler},
		Redis:  p.rdb, Locker: p.locker, Allocator: allocator, Gate: rules, Log: p.log,
	})
	p.onStop(server.Close)
	p.repeat(loop.Loop{Name: "serve lines", Every: time.Second, Pass: server.Pass})
	return nil
}
