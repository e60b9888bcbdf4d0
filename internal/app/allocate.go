package app

import (
	"context"
	"time"

	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/line"
	"doorbuster/internal/stock"
)

func (p *process) newAllocator(ctx context.Context, coupons *catalog.Catalog) (*claim.Allocator, error) {
	ids, err := idgen.NewShuffled(ctx, p.db, idgen.Claims, p.log)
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
	batcher := stock.NewBatcher(rdb, stock.BatcherConfig{
		QueueLimit: p.settings.QueueLimit,
		Durability: stock.Durability{Replicas: p.settings.WaitReplicas, Disk: p.settings.WaitAOF},
	}, p.log)
	p.onStop(batcher.Close)
	return claim.NewAllocator(claim.Config{DB: p.db, Redis: p.rdb, Batcher: batcher, IDs: ids, Catalog: coupons, Repairer: p.repairer}), nil
}

func (p *process) workLines(ctx context.Context) error {
	coupons := catalog.New(p.db, p.rdb)
	allocator, err := p.newAllocator(ctx, coupons)
	if err != nil {
		return err
	}
	server := line.NewServer(line.ServerConfig{
		Config: line.Config{DB: p.db, Catalog: coupons, Reconciler: p.reconciler},
		Redis:  p.rdb, Locker: p.locker, Drainer: p.drainer, Allocator: allocator, Log: p.log,
	})
	p.onStop(server.Close)
	p.repeat(loop.Loop{Name: "serve lines", Every: time.Second, Pass: server.Pass})
	return nil
}
