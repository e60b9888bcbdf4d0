package app

import (
	"context"
	"log/slog"
	"net"
	"time"

	"doorbuster/internal/auth"
	"doorbuster/internal/fleet"
	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/http"
	"doorbuster/internal/kit/buildinfo"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
)

// RunAPI serves the API until stop ends. It then says so at /readyz for the shutdown
// delay, and at last finishes the requests in flight.
func RunAPI(stop context.Context, settings Settings, log *slog.Logger) error {
	if err := settings.checkAPI(); err != nil {
		return err
	}
	ctx, end := context.WithCancel(context.WithoutCancel(stop))
	defer end()
	hasStarted := context.AfterFunc(stop, end)
	p := &process{settings: settings, log: log}
	defer p.stop()
	verifier, err := p.newVerifier() // before any wait for a server, so that a bad key is reported at once
	if err != nil {
		return err
	}
	if err := p.start(ctx, fleet.API, settings.HTTPAddr); err != nil {
		return err
	}
	p.listen(stock.DrainedChannel, feed.Channel)
	services, err := p.newAPIServices(ctx, verifier)
	if err != nil {
		return err
	}
	useCases := p.newUseCases(services)
	pages, err := p.newPages(useCases.Guard, services.discovery.Stores)
	if err != nil {
		return err
	}
	p.repeat(p.apiLoops(services))

	var leaving http.Leaving
	ready := leaving.Ready(p.canClaim(services.ids))
	router := leaving.Serve(http.NewRouter(http.Config{Rest: useCases, Pages: pages, CORSOrigins: settings.CORSOrigins, Ready: ready}))
	if err := p.serveMetrics(ctx, ready); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.HTTPAddr)
	if err != nil {
		return blame("HTTP_ADDR", err)
	}
	log.Info("the API is listening", "addr", listener.Addr().String(), "version", buildinfo.Version())
	hasStarted()
	defer context.AfterFunc(stop, func() {
		leaving.Store(true)
		time.AfterFunc(settings.ShutdownDelay, end)
	})()
	return http.Serve(ctx, listener, router, settings.MaxConnections, log)
}

func (p *process) newVerifier() (*auth.Verifier, error) {
	life, stop := context.WithCancel(context.Background())
	p.onStop(stop)
	config := p.settings.login()
	config.Logger = p.log
	return auth.New(life, config)
}

// canClaim leaves PostgreSQL out: a sale goes on without it while ids last.
func (p *process) canClaim(ids *idgen.Shuffled) http.Ready {
	return func(ctx context.Context) error {
		if err := p.canWrite(ctx); err != nil {
			return err
		}
		_, err := ids.Next()
		return err
	}
}
