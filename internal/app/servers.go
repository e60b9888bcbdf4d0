package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/store"
)

const (
	probeTimeout = 3 * time.Second
	probeRest    = 100 * time.Millisecond
)

// await waits for a server that may still be starting. It gives up at once if
// the server answers that the credentials or the database are wrong.
func (p *process) await(ctx context.Context, variable string, ping func(context.Context) error) error {
	deadline := time.Now().Add(p.settings.StartupWait)
	for first := true; ; first = false {
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		err := ping(probe)
		cancel()
		if err == nil {
			return nil
		}
		state := store.SQLState(err)
		if strings.HasPrefix(state, "28") || state == "3D000" || redis.IsAuthError(err) {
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

// pingRedis uses a key, which a server that is loading or a Cluster that is down refuses.
func (p *process) pingRedis(ctx context.Context) error {
	return p.rdb.EachPrimary(ctx, func(ctx context.Context, primary store.Primary) error {
		return errors.Join(primary.Ping(ctx).Err(), p.rdb.Exists(ctx, "doorbuster:ping").Err())
	})
}

// checkRedis reads INFO, since hosted Redis often blocks CONFIG.
func (p *process) checkRedis(ctx context.Context, primary store.Primary) error {
	info, err := store.Info(ctx, primary, "default")
	if err != nil {
		return blame("REDIS_URL", err)
	}
	var major, minor int
	_, _ = fmt.Sscanf(info["redis_version"], "%d.%d", &major, &minor) // unreadable counts as too old
	return errors.Join(
		require(major >= 7, "REDIS_URL", "Redis 7.0 or later is needed, and this is "+info["redis_version"]),
		require(info["maxmemory_policy"] == "noeviction", "REDIS_URL",
			"maxmemory-policy is "+info["maxmemory_policy"]+", which can evict stock, claims and locks; set it to noeviction"),
		require(info["cluster_enabled"] != "1" || p.settings.RedisMode == store.Cluster, "REDIS_MODE", "must be cluster, since the server is part of one"),
		require(!p.settings.WaitAOF || (major > 7 || minor >= 2) && info["aof_enabled"] == "1", "WAIT_AOF",
			"needs Redis 7.2 or later with appendonly yes"),
	)
}

// quietRedis moves the client's own chatter to the debug level: its errors reach their callers anyway.
type quietRedis struct{}

func (quietRedis) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, "redis client", "message", fmt.Sprintf(format, args...))
}

func init() { redis.SetLogger(quietRedis{}) }
