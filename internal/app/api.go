package app

import (
	"context"
	"log/slog"
	"net"
	"time"

	"doorbuster/internal/admin"
	"doorbuster/internal/auth"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/fleet"
	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/http"
	"doorbuster/internal/http/rest"
	"doorbuster/internal/kit/buildinfo"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/sale/line"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
)

// feedPoll is the timer behind the feed's wake-ups.
const feedPoll = 500 * time.Millisecond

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
	config, err := p.wireAPI(ctx, verifier)
	if err != nil {
		return err
	}
	var leaving http.Leaving
	config.Ready = leaving.Ready(config.Ready)
	router := leaving.Serve(http.NewRouter(config))
	if err := p.serveMetrics(ctx, config.Ready); err != nil {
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

// wiring is the API while its features add themselves to it.
type wiring struct {
	http.Config
	listeners []func(feed.Row)
}

func (p *process) wireAPI(ctx context.Context, verifier *auth.Verifier) (config http.Config, err error) {
	p.listen(feed.Channel, stock.DrainedChannel)
	p.repeat(loop.Loop{Name: "check refusals", Every: time.Second, Pass: reconcile.NewSweeper(p.repairer, p.balancer).FindDoubted})
	r := rest.Config{
		Catalog: catalog.New(p.db, p.rdb),
		Issuer:  idgen.NewIssuer(p.db, p.member, p.log),
		Member:  p.member,
		Log:     p.log,
	}
	p.onStop(r.Issuer.Close)
	r.Operator = admin.New(admin.Config{
		DB: p.db, Locker: p.locker, Drainer: p.drainer, Reconciler: p.reconciler, Catalog: r.Catalog,
		Log: p.log, LockWait: p.settings.LockWait,
	})
	r.Guard = p.newGuard(verifier, r.Operator)
	allocator, err := p.newAllocator(ctx, r.Catalog)
	if err != nil {
		return config, err
	}
	r.Wallet = claim.NewWallet(p.db, p.rdb, allocator.Waiters, p.repairer)
	rules := gate.New(p.db, p.rdb, p.log)
	p.onStop(rules.Close)
	p.repeat(loop.Loop{Name: "learn who was erased", Every: time.Second, Pass: rules.LearnErasures})
	r.Claimer, r.Guard.Waiters = &claim.Claimer{Gate: rules, Allocator: allocator}, allocator.Waiters
	r.Entries = line.NewEntries(line.Config{DB: p.db, Catalog: r.Catalog, Reconciler: p.reconciler}, rules)
	w := &wiring{Config: http.Config{Rest: r, CORSOrigins: p.settings.CORSOrigins, Ready: p.canClaim(allocator.IDs)}}
	for _, serve := range []func(context.Context, *wiring) error{
		p.serveOrders, p.serveNotices, p.serveAudits, p.serveRecords, p.serveDiscovery, p.servePrivacy, p.serveWeb,
	} {
		if err := serve(ctx, w); err != nil {
			return config, err
		}
	}
	return w.Config, p.followFeed(ctx, w.listeners...)
}

func (p *process) newVerifier() (*auth.Verifier, error) {
	life, stop := context.WithCancel(context.Background())
	p.onStop(stop)
	config := p.settings.login()
	config.Logger = p.log
	return auth.New(life, config)
}

func (p *process) newGuard(verifier *auth.Verifier, operator *admin.Operator) *rest.Guard {
	s := &p.settings
	guard := &rest.Guard{
		Verifier: verifier, Operator: operator, Eras: p.eras, MaxInFlight: s.MaxInFlight,
		PerUser: p.newLimit("user", s.UserRate), PerAddress: p.newLimit("address", s.AddressRate), WrongKeys: p.newLimit("key", s.WrongKeyRate),
	}
	for _, proxy := range s.TrustedProxies {
		guard.TrustedProxies = append(guard.TrustedProxies, proxy.Prefix)
	}
	return guard
}

func (p *process) newLimit(name string, rate ratelimit.Rate) rest.Limit {
	limiter := ratelimit.New(ratelimit.Config{Redis: p.rdb, Name: name, Log: p.log})
	p.onStop(limiter.Close)
	return rest.Limit{Rate: rate, Limiter: limiter}
}

func (p *process) followFeed(ctx context.Context, listeners ...func(feed.Row)) error {
	tail, err := fromPostgres(ctx, p, func(ctx context.Context) (*feed.Tail, error) { return feed.NewTail(ctx, p.db, listeners...) })
	if err != nil {
		return err
	}
	p.repeat(loop.Loop{Name: "feed", Every: feedPoll, Wake: p.watch(feed.Channel), Pass: unhurried(tail.Pass)})
	return nil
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
