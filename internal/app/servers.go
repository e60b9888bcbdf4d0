package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	probeTimeout = 3 * time.Second
	probeRest    = 100 * time.Millisecond
)

// await waits for a server that may still be starting. It gives up at once if
// the server answers that the credentials, the rights or the database are wrong.
func (p *process) await(ctx context.Context, variable string, ping func(context.Context) error) error {
	deadline := time.Now().Add(p.settings.StartupWait)
	for first := true; ; first = false {
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		err := ping(probe)
		cancel()
		if err == nil {
			return nil
		}
		if isFinal(err) {
			return blame(variable, err)
		}
		if time.Now().After(deadline) {
			return blame(variable, fmt.Errorf("no answer within %s: %w", p.settings.StartupWait, err))
		}
		if first {
			p.log.Info("waiting for a server", "variable", envPrefix+"_"+variable, "error", err)
		}
		if !loop.Sleep(ctx, probeRest) {
			return ctx.Err()
		}
	}
}

// fromPostgres is await for a step of the start that reads or makes something. The server may go away again at any of them.
func fromPostgres[T any](ctx context.Context, p *process, step func(context.Context) (T, error)) (value T, err error) {
	err = p.await(ctx, "DATABASE_URL", func(ctx context.Context) (err error) {
		value, err = step(ctx)
		return err
	})
	return value, err
}

func isFinal(err error) bool {
	return store.IsMisconfigured(err) || redis.IsAuthError(err) || redis.IsPermissionError(err) ||
		problem.ReasonOf(err) == problem.Forbidden || errors.Is(err, stock.ErrForeign) || errors.Is(err, store.ErrNewSchema) ||
		errors.Is(err, era.ErrCopy)
}

// pingRedis uses a key, which a server that is loading or a Cluster that is down refuses.
func (p *process) pingRedis(ctx context.Context) error {
	return p.rdb.EachPrimary(ctx, func(ctx context.Context, primary store.Primary) error {
		return errors.Join(primary.Ping(ctx).Err(), p.rdb.Exists(ctx, "doorbuster:ping").Err())
	})
}

// checkRedis judges what the server is willing to tell. The probe finds one that is too old for the scripts anyway.
func (p *process) checkRedis(ctx context.Context, primary store.Primary) error {
	var info map[string]string
	err := p.await(ctx, "REDIS_URL", func(ctx context.Context) (err error) {
		info, err = store.Info(ctx, primary, "default")
		return err
	})
	if err != nil {
		return err
	}
	version, policy := info["redis_version"], store.EvictionPolicy(ctx, primary, info)
	var major int
	_, _ = fmt.Sscanf(version, "%d.", &major) // unreadable counts as too old
	return errors.Join(
		require(major >= 7 || version == "", "REDIS_URL", "Redis 7.0 or later is needed, and this is "+version),
		require(!stock.Evicts(policy), "REDIS_URL", "maxmemory-policy is "+policy+", which can evict stock and queued claims; set it to noeviction"),
		require(info["cluster_enabled"] != "1" || p.settings.RedisMode == store.Cluster, "REDIS_MODE", "must be cluster, since the server is part of one"),
	)
}

// ownRedis refuses a Redis that cannot run the scripts or is another installation's,
// and returns a pass that looks again: after a wipe, or behind a name that has moved, that can change.
func (p *process) ownRedis(ctx context.Context) (again loop.Pass, err error) {
	p.rdb.Installation, err = fromPostgres(ctx, p, func(ctx context.Context) (string, error) { return store.Installation(ctx, p.db) })
	if err != nil {
		return nil, err
	}
	// These are the first writes, which a Redis in the middle of a failover refuses.
	err = p.await(ctx, "REDIS_URL", func(ctx context.Context) error {
		fitness, err := stock.Probe(ctx, p.rdb)
		if err != nil {
			return err
		}
		if !fitness.Publishes {
			p.log.Warn("the Redis user may not publish, so work waits up to a second for its timer; allow the channels doorbuster:*")
		}
		return stock.Own(ctx, p.rdb)
	})
	if err != nil {
		return nil, err
	}

	unbarred, err := p.settings.openRedis()
	if err != nil {
		return nil, err
	}
	p.closeOnStop(unbarred)
	unbarred.Installation = p.rdb.Installation
	return func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		err := stock.Own(ctx, unbarred)
		if err == nil || errors.Is(err, stock.ErrForeign) {
			p.rdb.Bar(err)
		}
		return false, err
	}, nil
}

// openEras refuses a copy of a database that is in use, and finds out whether this one has gone back in time.
func (p *process) openEras(start context.Context) error {
	shards := stock.NewShards(p.rdb)
	// A connection of its own, so that a busy pool cannot keep the ledger closed after a restart, or delay a mark.
	db, err := store.DedicatedPool(start, p.db, 1)
	if err != nil {
		return err
	}
	p.onStop(db.Close)
	p.eras = era.NewWatch(db, shards, p.log)
	err = p.await(start, "DATABASE_URL", func(context.Context) error {
		if _, err := era.CompareAlone(start, db, shards); err != nil { // it may need longer than a probe has
			return err
		}
		_, err := p.eras.Pass(start)
		return err
	})
	if err != nil {
		return err
	}
	p.onStop(p.eras.Close)
	return nil
}
func (s *Settings) openPostgres(ctx context.Context) (*pgxpool.Pool, error) {
	ring, err := s.ring()
	if err != nil {
		return nil, err
	}
	if s.DatabaseDirectURL == "" {
		db, err := store.OpenPostgres(ctx, s.DatabaseURL, ring)
		return db, blame("DATABASE_URL", err)
	}
	db, err := store.OpenPooledPostgres(ctx, s.DatabaseURL, s.DatabaseDirectURL, ring)
	return db, blame("DATABASE_URL or _DATABASE_DIRECT_URL", err)
}

// checkPostgres refuses what would fail only later, at an upload or a rebuild.
func (p *process) checkPostgres(ctx context.Context) error {
	if err := p.await(ctx, "DATABASE_URL", func(ctx context.Context) error { return store.CheckEncoding(ctx, p.db) }); err != nil {
		return err
	}
	variable, advice := "DATABASE_URL", "; set "+envPrefix+"_DATABASE_DIRECT_URL to PostgreSQL itself, or to a pool in session mode"
	if p.settings.DatabaseDirectURL != "" {
		variable, advice = "DATABASE_DIRECT_URL", "; it must lead to PostgreSQL itself, or to a pool in session mode"
	}
	err := p.await(ctx, variable, func(ctx context.Context) error { return store.CheckSessions(ctx, p.db) })
	if errors.Is(err, store.ErrNoSessions) {
		return fmt.Errorf("%w%s", err, advice)
	}
	return err
}

func (s *Settings) redisTLS() store.TLSFiles {
	return store.TLSFiles{Cert: s.RedisCertFile, Key: s.RedisKeyFile, CA: s.RedisCAFile}
}

func (s *Settings) openRedis() (*store.Redis, error) {
	rdb, err := store.OpenRedis(store.RedisConfig{URL: s.RedisURL, Mode: s.RedisMode, TLS: s.redisTLS()})
	return rdb, blame("REDIS_URL", err)
}

// canWrite says why Redis would take no claim, in words that anybody may read.
func (p *process) canWrite(ctx context.Context) error {
	_, err := stock.Probe(ctx, p.rdb)
	if err != nil && problem.ReasonOf(err) == "" {
		return errors.New("no answer from Redis")
	}
	return err
}

// quietRedis moves the client's own chatter to the debug level: its errors reach their callers anyway.
type quietRedis struct{}

func (quietRedis) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, "redis client", "message", fmt.Sprintf(format, args...))
}

func init() { redis.SetLogger(quietRedis{}) }
