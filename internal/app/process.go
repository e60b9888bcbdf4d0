package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/fleet"
	"doorbuster/internal/http"
	"doorbuster/internal/kit/buildinfo"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/tracing"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/lock"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/store"
)

const maxMetricsConnections = 64

var lockWaits = promauto.NewHistogram(prometheus.HistogramOpts{
	Name: "doorbuster_lock_wait_seconds", Help: "Time spent waiting for a lock, granted or not.",
	Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
})

// Main runs a program from the environment until a signal stops it, and exits.
func Main(run func(context.Context, Settings, *slog.Logger) error) {
	if len(os.Args) > 1 {
		fmt.Fprintf(os.Stderr, "Doorbuster %s. This program takes no arguments: it reads %s_* variables, which docs/operating/settings.md lists.\n",
			buildinfo.Version(), envPrefix)
		os.Exit(2)
	}
	settings, err := ReadSettings()
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		context.AfterFunc(ctx, stop) // a second signal ends the process at once
		slog.SetDefault(settings.Logger())
		for _, complaint := range unknownVariables() {
			slog.Warn("a variable is ignored", "cause", complaint)
		}
		err = run(ctx, settings, slog.Default())
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// process is a program's connections, and all that it has started. Whatever is started is stopped
// in the opposite order.
type process struct {
	settings Settings
	log      *slog.Logger
	stops    []func()

	db     *pgxpool.Pool
	rdb    *store.Redis
	hub    *store.Hub
	eras   *era.Watch
	locker *lock.Locker
	member *fleet.Member
	mailer *mail.Mailer // nil unless mail is set up
}

func (p *process) onStop(stop func()) { p.stops = append(p.stops, stop) }

func (p *process) closeOnStop(c interface{ Close() error }) {
	p.onStop(func() { _ = c.Close() }) // nothing is left to do about a failure
}

// closing returns a service that is closed when the process stops.
func closing[S interface{ Close() }](p *process, service S) S {
	p.onStop(service.Close)
	return service
}

func (p *process) stop() {
	for _, stop := range slices.Backward(p.stops) {
		stop()
	}
}

// background runs fn until the process stops, and waits for it then.
func (p *process) background(fn func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn(ctx)
	}()
	p.onStop(func() {
		cancel()
		<-done
	})
}

// repeat runs loops until the process ends. They end together, and rest while the installation is stopped.
func (p *process) repeat(loops []loop.Loop) {
	p.background(func(ctx context.Context) {
		var running sync.WaitGroup
		for _, l := range loops {
			l.Pass = p.unlessStopped(l.Pass)
			running.Go(func() { l.Run(ctx, p.log) })
		}
		running.Wait()
	})
}

func (p *process) unlessStopped(pass loop.Pass) loop.Pass {
	return func(ctx context.Context) (bool, error) {
		if p.eras.Status().State == era.Stopped {
			return false, nil
		}
		return pass(ctx)
	}
}

func (p *process) start(ctx context.Context, role fleet.Role, addr string) (err error) {
	stopTracing, err := tracing.Start(ctx, "doorbuster-"+string(role), p.log)
	if err != nil {
		return err
	}
	p.onStop(stopTracing)
	if err := p.connect(ctx); err != nil {
		return err
	}
	if p.mailer, err = p.settings.newMailer(); err != nil {
		return err
	}
	if p.mailer != nil {
		p.mailer.DB = p.db
	}
	keepOwning, err := p.ownRedis(ctx)
	if err != nil {
		return err
	}
	if err := p.openEras(ctx); err != nil {
		return err
	}
	p.background(func(ctx context.Context) { p.lookout(keepOwning).Run(ctx, p.log) })
	if err := p.openLocker(); err != nil {
		return err
	}
	if err := p.adoptKey(ctx); err != nil {
		return err
	}
	return p.join(ctx, role, addr)
}

// join makes the program known to the others, and to whoever wants to change the key.
func (p *process) join(ctx context.Context, role fleet.Role, addr string) error {
	ring, err := p.settings.ring()
	if err != nil {
		return err
	}
	err = p.await(ctx, "REDIS_URL", func(ctx context.Context) (err error) {
		p.member, err = fleet.Join(ctx, fleet.Config{
			Redis: p.rdb, Locker: p.locker, DB: p.db, Role: role, Version: buildinfo.Version(), Addr: addr, CodeKeys: ring.IDs(), Log: p.log,
		})
		return err
	})
	if err != nil {
		return err
	}
	p.onStop(p.member.Leave)
	return p.checkKeys(ctx) // the key may have changed while the program was not listed yet
}

func (p *process) connect(ctx context.Context) (err error) {
	p.db, err = p.settings.openPostgres(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	p.onStop(p.db.Close)
	p.rdb, err = p.settings.openRedis()
	if err != nil {
		return err
	}
	p.closeOnStop(p.rdb)
	if err := p.await(ctx, "DATABASE_URL", p.db.Ping); err != nil {
		return err
	}
	if err := p.await(ctx, "REDIS_URL", p.pingRedis); err != nil {
		return err
	}
	if err := p.rdb.EachPrimary(ctx, p.checkRedis); err != nil {
		return err
	}
	if err := p.checkPostgres(ctx); err != nil {
		return err
	}
	if err := p.checkKeys(ctx); err != nil {
		return err
	}
	return p.migrate(ctx)
}

func (p *process) openLocker() (err error) {
	config := lock.Config{
		Redis: p.rdb, DB: p.db, Lease: p.settings.LockLease, Replicas: p.settings.LockReplicas, Log: p.log,
		OnWait: func(d time.Duration) { lockWaits.Observe(d.Seconds()) },
	}
	for _, url := range p.settings.LockRedisUrls {
		server, err := store.OpenRedis(store.RedisConfig{URL: url, TLS: p.settings.redisTLS()})
		if err != nil {
			return blame("LOCK_REDIS_URLS", err)
		}
		p.closeOnStop(server)
		config.Quorum = append(config.Quorum, server)
	}
	p.locker, err = lock.New(config)
	if err != nil {
		return err
	}
	p.closeOnStop(p.locker)
	return nil
}

// listen opens the process's connection for hints.
func (p *process) listen(channels ...string) {
	p.hub = store.NewHub(p.rdb, channels...)
	p.closeOnStop(p.hub)
}

// watch returns a channel that is signalled when anything is published on channel.
func (p *process) watch(channel string) <-chan struct{} {
	wake, stop := p.hub.Watch(channel, "")
	p.onStop(stop)
	return wake
}

func (p *process) serveMetrics(ctx context.Context, ready http.Ready) error {
	if p.settings.MetricsAddr == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.settings.MetricsAddr)
	if err != nil {
		return blame("METRICS_ADDR", err)
	}
	p.background(func(ctx context.Context) {
		if err := http.Serve(ctx, listener, http.NewMetricsRouter(ready, p.vitals()), maxMetricsConnections, p.log); err != nil {
			p.log.Error("metrics are no longer served", "error", err)
		}
	})
	return nil
}
