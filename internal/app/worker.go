package app

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"doorbuster/internal/fleet"
	"doorbuster/internal/kit/buildinfo"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/store/once"
)

// RunWorker drains the queues and looks after live stock until ctx ends, and
// then finishes the passes in flight.
func RunWorker(ctx context.Context, settings Settings, log *slog.Logger) error {
	if err := settings.checkShared(); err != nil {
		return err
	}
	p := &process{settings: settings, log: log}
	defer p.stop()
	if err := p.start(ctx, fleet.Worker, settings.MetricsAddr); err != nil {
		return err
	}
	p.listen(stock.QueueChannel, stock.DrainedChannel, feed.Channel)
	p.repeat(p.drainLoops()...)
	p.repeat(p.upkeepLoops()...)
	for _, work := range []func(context.Context) error{p.workOrders, p.workLines, p.workNotices, p.workRecords, p.workDiscovery, p.workPrivacy} {
		if err := work(ctx); err != nil {
			return err
		}
	}
	if err := p.serveMetrics(ctx, p.canDrain); err != nil {
		return err
	}
	log.Info("the worker is running", "version", buildinfo.Version())
	<-ctx.Done()
	return nil
}

// drainLoops are one for each lane, which sleeps until a hint names it, and one that stands in for lost hints.
func (p *process) drainLoops() (loops []loop.Loop) {
	wakes := make(map[string]loop.Signal, stock.Lanes) // by queue
	for lane := range stock.Lane(stock.Lanes) {
		wakes[lane.Queue()] = loop.NewSignal()
		loops = append(loops, loop.Loop{
			Name: "drain " + lane.Queue(), Every: time.Hour, Wake: wakes[lane.Queue()],
			Pass: func(ctx context.Context) (bool, error) { return p.drainer.Pass(ctx, lane) },
		})
	}
	p.hub.Hear(stock.QueueChannel, func(queue string) { wakes[queue].Raise() })
	return append(loops, loop.Loop{
		Name: "watch the queues", Every: time.Second, Wake: p.watch(stock.QueueChannel), // signalled on reconnecting
		Pass: func(ctx context.Context) (bool, error) {
			lanes, err := stock.NewQueues(p.rdb).Filled(ctx)
			for _, lane := range lanes {
				wakes[lane.Queue()].Raise()
			}
			return false, err
		},
	})
}

func (p *process) upkeepLoops() []loop.Loop {
	sweeper := reconcile.NewSweeper(p.repairer, p.balancer)
	return []loop.Loop{
		{Name: "find unsound coupons", Every: time.Second, Pass: sweeper.FindUnsound},
		{Name: "find stalled ops", Every: time.Second, Pass: sweeper.FindStalled},
		{Name: "fold counts", Every: time.Minute, Pass: func(ctx context.Context) (bool, error) { return ledger.FoldCounts(ctx, p.db) }},
		{Name: "prune", Every: time.Minute, Pass: p.prune},
		{Name: "prune requests", Every: time.Hour, Pass: func(ctx context.Context) (bool, error) { return once.Prune(ctx, p.db) }},
	}
}

func (p *process) prune(ctx context.Context) (more bool, err error) {
	if err := ledger.PruneBarriers(ctx, p.db); err != nil {
		return false, err
	}
	return feed.Prune(ctx, p.db)
}

func (p *process) canDrain(ctx context.Context) error {
	if err := p.canWrite(ctx); err != nil {
		return err
	}
	if p.db.Ping(ctx) != nil {
		return errors.New("no answer from PostgreSQL")
	}
	return nil
}
