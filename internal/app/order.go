package app

import (
	"context"
	"time"

	"doorbuster/internal/admin/support"
	"doorbuster/internal/http/rest"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/sale/order"
)

func (p *process) serveOrders(_ context.Context, w *wiring) error {
	filter := order.NewCodeFilter(p.db, p.rdb)
	p.repeat(loop.Loop{Name: "filter codes", Every: order.FilterEvery, Pass: filter.Pass})
	processor := order.NewProcessor(order.Config{
		DB: p.db, Redis: p.rdb, Drainer: p.drainer, Filter: filter,
		Catalog: w.Rest.Catalog, Claimer: w.Rest.Claimer, Wallet: w.Rest.Wallet, Log: p.log,
	})
	w.Rest.Orders = rest.Orders{Processor: processor, Bank: points.NewBank(p.db)}
	w.Rest.Desk = &support.Desk{
		DB: p.db, Operator: w.Rest.Operator, Allocator: w.Rest.Claimer.Allocator, Wallet: w.Rest.Wallet, Orders: processor, Bank: w.Rest.Orders.Bank,
	}
	return nil
}

func (p *process) workOrders(context.Context) error {
	p.repeat(
		loop.Loop{Name: "expire holds", Every: order.ExpireEvery, Pass: order.NewExpirer(p.db, p.rdb, p.log).Pass},
		loop.Loop{Name: "finish imports", Every: 5 * time.Second, Pass: func(ctx context.Context) (bool, error) { return points.CreditImports(ctx, p.db) }},
	)
	return nil
}
