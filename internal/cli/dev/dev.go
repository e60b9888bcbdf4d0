// Package dev runs a whole Doorbuster for development, from nothing but a
// folder: private servers, keys made on first use, the API, the worker and a
// demo coupon. The next run on that folder has the same data, however this one ends.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"doorbuster/internal/app"
	"doorbuster/internal/store/localstack"
)

const (
	databaseVar  = "DOORBUSTER_DATABASE_URL"
	redisVar     = "DOORBUSTER_REDIS_URL"
	redisModeVar = "DOORBUSTER_REDIS_MODE"
	addrVar      = "DOORBUSTER_HTTP_ADDR"
	urlVar       = "DOORBUSTER_URL" // where the operator's commands find the API

	handoverWait = 3 * time.Second // for an earlier run that is still stopping
)

// Stack says where a development stack keeps its data and writes its output.
type Stack struct {
	Dir string
	Out io.Writer // for the welcome; logs go to standard error
}

// Run serves until ctx ends or a part fails. It puts the stack's settings into
// this process's environment.
func (s Stack) Run(ctx context.Context) (err error) {
	folder, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := SupplyKeys(s.Dir); err != nil {
		return err
	}
	addr, err := tryAddr(ctx)
	if err != nil {
		return err
	}
	if err := localstack.Install(ctx, os.Stderr, localstack.RedisProgram, localstack.PostgresProgram); err != nil {
		return err
	}
	servers, err := startServers(ctx, s.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.stop()) }()
	if err := s.configure(servers, addr); err != nil {
		return err
	}
	return s.serve(ctx, servers, addr)
}

func (s Stack) lock(ctx context.Context) (*os.File, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, handoverWait)
	defer cancel()
	folder, err := localstack.Lock(ctx, s.Dir)
	if errors.Is(err, localstack.ErrInUse) {
		return nil, fmt.Errorf("another `doorbuster dev` is using %s; stop it, or choose another folder with --data", s.Dir)
	}
	return folder, err
}

// tryAddr returns the API's address once it has proved free, so that the admin
// key is not sent to whatever else might listen there.
func tryAddr(ctx context.Context) (netip.AddrPort, error) {
	settings, err := app.ReadSettings()
	if err != nil {
		return netip.AddrPort{}, err
	}
	addr, err := localstack.Reserve(ctx, settings.HTTPAddr)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%w; choose another address, like %s=127.0.0.1:8081", err, addrVar)
	}
	return netip.ParseAddrPort(addr)
}

// configure points the environment, and the file that mirrors it, at the stack.
func (s Stack) configure(servers *servers, addr netip.AddrPort) error {
	reachable := addr
	if addr.Addr().IsUnspecified() {
		reachable = netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), addr.Port())
	}
	for variable, value := range map[string]string{
		databaseVar:  servers.postgres.URL,
		redisVar:     servers.redis.URL,
		redisModeVar: "standalone",
		addrVar:      addr.String(),
		urlVar:       "http://" + reachable.String(),
	} {
		if err := os.Setenv(variable, value); err != nil {
			return err
		}
	}
	return exportVariables(s.envFile(), urlVar, databaseVar, redisVar, adminKeyVar, serviceKeyVar, jwtSecretVar)
}

func (s Stack) envFile() string { return filepath.Join(s.Dir, "env") }

// serve stops the worker after the API, which may be waiting for it to confirm
// the last claims.
func (s Stack) serve(ctx context.Context, servers *servers, addr netip.AddrPort) error {
	settings, err := app.ReadSettings()
	if err != nil {
		return err
	}
	settings.Demo = addr.Addr().IsLoopback() // it lets anybody sign in as any user
	catcher, err := catchMail(ctx, &settings)
	if err != nil {
		return err
	}
	workerSettings := settings
	workerSettings.MetricsAddr = "" // the API has it
	log := settings.Logger()

	parts, ctx := errgroup.WithContext(ctx)
	workerCtx, stopWorker := context.WithCancel(context.WithoutCancel(ctx))
	parts.Go(func() error {
		defer stopWorker()
		return app.RunAPI(ctx, settings, log.With("program", "api"))
	})
	parts.Go(func() error { return app.RunWorker(workerCtx, workerSettings, log.With("program", "worker")) })
	parts.Go(func() error { return servers.watch(ctx) })
	if catcher != nil {
		parts.Go(func() error { return catcher.Serve(workerCtx, log) })
	}
	parts.Go(func() error { return s.open(ctx, API(os.Getenv(urlVar)), catcher) })
	return parts.Wait()
}

func (s Stack) open(ctx context.Context, api API, catcher *Catcher) error {
	if err := api.awaitReady(ctx); err != nil {
		return err
	}
	if err := api.Seed(ctx); err != nil {
		return err
	}
	api.Welcome(s.Out)
	if catcher != nil {
		fmt.Fprintf(s.Out, "Mail is caught, and shown at %s\n", catcher.PageURL())
	}
	fmt.Fprintf(s.Out, "For the keys and addresses as variables: source %s\nCtrl-C stops everything and keeps the data.\n", shellQuote(s.envFile()))
	return nil
}
