package app

import (
	"context"
	"time"

	"doorbuster/internal/admin"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/admin/job"
	"doorbuster/internal/admin/report"
	"doorbuster/internal/admin/resume"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/auth"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/discover"
	"doorbuster/internal/fleet/idgen"
	"doorbuster/internal/http/rest"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/notify"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/privacy"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/sale/line"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const lastFlushTimeout = time.Second

// core is the services that both programs have.
type core struct {
	catalog    *catalog.Catalog
	drainer    *ledger.Drainer
	reconciler *reconcile.Reconciler
	repairer   *reconcile.Repairer
	sweeper    *reconcile.Sweeper
	mirror     *audience.Mirror
	gate       *gate.Gate
	ids        *idgen.Shuffled
	waiters    *claim.Waiters
	allocator  *claim.Allocator
}

func (p *process) newCore(ctx context.Context) (c core, err error) {
	c.catalog = catalog.New(p.db, p.rdb)
	c.mirror = audience.NewMirror(p.db, p.rdb, p.locker)
	c.drainer = ledger.NewDrainer(p.db, p.rdb, p.log)
	c.reconciler = reconcile.New(p.db, p.rdb, c.drainer, p.locker, p.log)
	c.repairer = closing(p, reconcile.NewRepairer(c.reconciler))
	balancer := closing(p, reconcile.NewBalancer(c.reconciler))
	c.sweeper = reconcile.NewSweeper(c.repairer, balancer)
	c.gate = closing(p, gate.New(p.db, p.rdb, p.log))

	c.ids, err = fromPostgres(ctx, p, func(ctx context.Context) (*idgen.Shuffled, error) {
		return idgen.NewShuffled(ctx, p.db, idgen.Claims, p.log)
	})
	if err != nil {
		return c, err
	}
	p.onStop(c.ids.Close)

	// Claims have connections of their own, so that no other work can keep them waiting.
	claimsRedis, err := p.rdb.Dedicated()
	if err != nil {
		return c, err
	}
	p.closeOnStop(claimsRedis)
	claimsDB, err := store.DedicatedPool(ctx, p.db, 1)
	if err != nil {
		return c, err
	}
	p.onStop(claimsDB.Close)
	batcher := closing(p, stock.NewBatcher(claimsRedis, p.settings.QueueLimit, p.log))
	c.waiters = closing(p, claim.NewWaiters(claim.WaitersConfig{DB: claimsDB, Drainer: c.drainer, Log: p.log, Max: p.settings.MaxInFlight}))
	p.hub.Hear(stock.DrainedChannel, c.waiters.HearDrained)
	c.allocator = claim.NewAllocator(claim.Config{
		DB: p.db, Redis: p.rdb, Batcher: batcher, IDs: c.ids, Catalog: c.catalog, Repairer: c.repairer, Balancer: balancer, Waiters: c.waiters,
	})
	return c, nil
}

func (p *process) jobConfig(c core) job.Config {
	return job.Config{DB: p.db, Redis: p.rdb, Drainer: c.drainer, Reconciler: c.reconciler}
}

// workerServices are what the worker's loops use.
type workerServices struct {
	core
	lines    *line.Server
	jobs     *job.Runner
	recorder *webhook.Recorder
	sender   *webhook.Sender
}

func (p *process) newWorkerServices(ctx context.Context) (*workerServices, error) {
	c, err := p.newCore(ctx)
	if err != nil {
		return nil, err
	}
	lines := closing(p, line.NewServer(line.ServerConfig{
		Config: line.Config{DB: p.db, Catalog: c.catalog, Reconciler: c.reconciler},
		Redis:  p.rdb, Locker: p.locker, Allocator: c.allocator, Gate: c.gate, Log: p.log,
	}))
	jobs := closing(p, job.NewRunner(job.RunnerConfig{
		Config: p.jobConfig(c), Locker: p.locker, Allocator: c.allocator, Log: p.log,
		Orders: order.NewProcessor(order.Config{DB: p.db, Redis: p.rdb, Drainer: c.drainer, Log: p.log}), // it only cancels
	}))
	sender := webhook.NewSender(p.db, p.settings.webhookTargets(), p.settings.WebhookTimeout, p.log)
	p.onStop(sender.Wait)
	sender.Trace(store.Traces{Redis: p.rdb})
	return &workerServices{core: c, lines: lines, jobs: jobs, recorder: webhook.NewRecorder(p.db, c.catalog, sender), sender: sender}, nil
}

// apiServices are what the API's routes and loops use.
type apiServices struct {
	core
	verifier  *auth.Verifier
	guests    *guest.Host
	discovery rest.Discovery
	filter    *order.CodeFilter
	tickets   notify.Tickets
	streams   *notify.Streams
	tail      *feed.Tail
}

func (p *process) newAPIServices(ctx context.Context, verifier *auth.Verifier) (*apiServices, error) {
	c, err := p.newCore(ctx)
	if err != nil {
		return nil, err
	}
	s := &apiServices{core: c, verifier: verifier, discovery: p.newDiscovery(ctx, c.catalog), filter: order.NewCodeFilter(p.db, p.rdb)}
	s.tickets, err = fromPostgres(ctx, p, func(ctx context.Context) (notify.Tickets, error) { return notify.LoadTickets(ctx, p.db) })
	if err != nil {
		return nil, err
	}
	s.guests, err = fromPostgres(ctx, p, p.newGuestHost)
	if err != nil {
		return nil, err
	}
	s.streams, err = fromPostgres(ctx, p, func(ctx context.Context) (*notify.Streams, error) {
		return notify.NewStreams(ctx, p.db, p.settings.MaxStreams)
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, s.streams.Stop) // or the server would wait for them
	s.tail, err = fromPostgres(ctx, p, func(ctx context.Context) (*feed.Tail, error) { return feed.NewTail(ctx, p.db, s.streams.Hear) })
	return s, err
}

func (p *process) newDiscovery(ctx context.Context, coupons *catalog.Catalog) rest.Discovery {
	calendar := p.settings.calendar()
	d := rest.Discovery{
		Counter:  discover.NewCounter(p.rdb, calendar),
		Traffic:  discover.Traffic{DB: p.db, Redis: p.rdb, Calendar: calendar},
		Trending: discover.NewTrending(p.rdb, coupons, calendar),
		Stores:   discover.Stores{DB: p.db},
		Nearby:   discover.NewNearby(p.db, p.rdb, coupons),
		Wishes:   discover.NewWishes(p.db, p.rdb, coupons, calendar),
		CheckIns: discover.CheckIns{DB: p.db, Redis: p.rdb, Calendar: calendar, Points: p.settings.CheckInPoints},
	}
	coupons.CountWishes = d.Wishes.Count
	p.onStop(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastFlushTimeout)
		defer cancel()
		if _, err := d.Counter.Flush(ctx); err != nil {
			p.log.Warn("the last views and attempts are lost", "error", err)
		}
	})
	return d
}

// newUseCases returns what stands behind the routes.
func (p *process) newUseCases(s *apiServices) rest.Config {
	claimer := &claim.Claimer{Gate: s.gate, Allocator: s.allocator}
	wallet := claim.NewWallet(p.db, p.rdb, s.waiters, s.repairer)
	bank := points.NewBank(p.db)
	orders := order.NewProcessor(order.Config{
		DB: p.db, Redis: p.rdb, Drainer: s.drainer, Filter: s.filter, Catalog: s.catalog, Claimer: claimer, Wallet: wallet, Log: p.log,
	})
	desk := &support.Desk{DB: p.db, Allocator: s.allocator, Wallet: wallet, Orders: orders, Bank: bank}
	operations := admin.Config{
		DB: p.db, Locker: p.locker, Drainer: s.drainer, Reconciler: s.reconciler, Catalog: s.catalog, Log: p.log, LockWait: p.settings.LockWait,
		CanMail: p.mailer != nil,
	}
	uploads, keys := admin.NewUploadTurns(), admin.Keys{DB: p.db}
	return rest.Config{
		Guard: p.newGuard(s, keys), Eras: p.eras, Log: p.log, PathPrefix: p.settings.PathPrefix,

		Catalog:   s.catalog,
		Claimer:   claimer,
		Wallet:    wallet,
		Entries:   line.NewEntries(line.Config{DB: p.db, Catalog: s.catalog, Reconciler: s.reconciler}, s.gate),
		Inbox:     notify.NewInbox(p.db),
		Streams:   s.streams,
		Tickets:   s.tickets,
		Discovery: s.discovery,
		Guests:    rest.Guests{Host: s.guests, Scope: guest.NewScope(p.db)},

		Orders: orders,
		Bank:   bank,
		Issuer: closing(p, idgen.NewIssuer(p.db, p.member, p.log)),

		Coupons:  admin.NewCoupons(operations),
		Batches:  admin.NewBatches(operations, uploads),
		Lists:    &admin.Lists{DB: p.db, Mirror: s.mirror, Catalog: s.catalog, Reconciler: s.reconciler, Uploads: uploads, Log: p.log},
		Points:   admin.Points{DB: p.db, Uploads: uploads},
		Reader:   admin.Reader{DB: p.db},
		Repeats:  admin.Repeats{DB: p.db},
		Reporter: report.New(p.db),
		Desk:     desk,
		Privacy:  &privacy.Officer{DB: p.db, Redis: p.rdb, Drainer: s.drainer, Reconciler: s.reconciler, Mirror: s.mirror, Wallet: wallet, Desk: desk},
		Jobs:     job.NewOffice(p.jobConfig(s.core), s.catalog),
		Outbox:   mail.Outbox{DB: p.db},
		Webhooks: webhook.NewRegistry(p.db, p.settings.webhookTargets()),

		Keys:    keys,
		Upkeep:  admin.Upkeep{DB: p.db, Locker: p.locker, Drainer: s.drainer},
		Auditor: audit.New(p.db, p.rdb, s.drainer, s.repairer.Ask),
		Doctor:  p.settings.installation(p.db, p.rdb),
		Resumer: &resume.Resumer{DB: p.db, Redis: p.rdb, Watch: p.eras, Drainer: s.drainer, Reconciler: s.reconciler, Mirror: s.mirror, Log: p.log},
		Member:  p.member,
	}
}

func (p *process) newGuard(s *apiServices, keys admin.Keys) *rest.Guard {
	limit := func(name string, rate ratelimit.Rate) rest.Limit {
		return rest.Limit{Rate: rate, Limiter: closing(p, ratelimit.New(ratelimit.Config{Redis: p.rdb, Name: name, Log: p.log}))}
	}
	guard := &rest.Guard{
		Verifier: s.verifier, Guests: s.guests.Tokens, Keys: keys, Eras: p.eras, Waiters: s.waiters, MaxInFlight: p.settings.MaxInFlight,
		PerUser: limit("user", p.settings.UserRate), PerAddress: limit("address", p.settings.AddressRate), WrongKeys: limit("key", p.settings.WrongKeyRate),
	}
	for _, proxy := range p.settings.TrustedProxies {
		guard.TrustedProxies = append(guard.TrustedProxies, proxy.Prefix)
	}
	return guard
}
