package app

import (
	"context"
	"errors"
	"log/slog"

	"doorbuster/internal/fleet"
	"doorbuster/internal/kit/buildinfo"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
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
	services, err := p.newWorkerServices(ctx)
	if err != nil {
		return err
	}
	p.repeat(p.workerLoops(services))
	if err := p.serveMetrics(ctx, p.canDrain); err != nil {
		return err
	}
	log.Info("the worker is running", "version", buildinfo.Version())
	<-ctx.Done()
	return nil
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
