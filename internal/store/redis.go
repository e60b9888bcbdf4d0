package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// RedisMode is how the Redis servers are arranged.
type RedisMode string

// The arrangements.
const (
	Standalone RedisMode = "standalone"
	Sentinel   RedisMode = "sentinel"
	Cluster    RedisMode = "cluster"
)

const (
	redisDialTimeout = time.Second
	redisIOTimeout   = 2 * time.Second
	redisPoolSize    = 64
	redisRetries     = 2
	// slotsMaxAge bounds how long a Cluster client keeps calling a primary that has
	// been replaced. Left to itself it does so for a minute.
	slotsMaxAge = time.Second
)

// RedisConfig says where Redis is.
type RedisConfig struct {
	URL  string
	Mode RedisMode // empty means Standalone
	TLS  TLSFiles
}

// Redis is a client for any arrangement. It resends a command whose reply was
// lost, so whatever writes must be safe to run twice.
type Redis struct {
	Commands
	// Installation is whose lanes the scripts may touch; empty means anybody's.
	// Set it before the client is shared.
	Installation string

	config RedisConfig
	bar    *bar
}

// whole returns the full go-redis client. It is not a method, so that the client's large interface stays out of
// the type Redis; see [Commands].
func whole(r *Redis) redis.UniversalClient {
	return r.Commands.(redis.UniversalClient) //nolint:forcetypeassert // only such clients are put there
}

// OpenRedis returns a client that connects on first use. Every wait is bounded
// and honours the context.
func OpenRedis(config RedisConfig) (*Redis, error) { return open(config, "", new(bar)) }

func open(config RedisConfig, installation string, b *bar) (*Redis, error) {
	client, err := newRedisClient(config)
	if err != nil {
		if client != nil {
			_ = client.Close() // it has no connection yet
		}
		return nil, err
	}
	client.AddHook(b)
	return &Redis{Commands: client, Installation: installation, config: config, bar: b}, nil
}

// Dedicated returns a second client for the same servers, whose connections no
// other work can use up. The caller closes it.
func (r *Redis) Dedicated() (*Redis, error) { return open(r.config, r.Installation, r.bar) }

// Close ends all connections.
//
//go:noinline
func (r *Redis) Close() error { return whole(r).Close() }

// Pipeline starts a pipeline.
//
//go:noinline
func (r *Redis) Pipeline() Pipeline { return whole(r).Pipeline() }

// TxPipeline starts a pipeline that runs as one transaction.
//
//go:noinline
func (r *Redis) TxPipeline() Pipeline { return whole(r).TxPipeline() }

// Primary is one server that takes writes. It borrows the connections of the
// client that it came from, and follows no redirection.
type Primary struct {
	Commands
	Addr string
}

func primaryOf(client *redis.Client) Primary { return Primary{client, client.Options().Addr} }

// Pipeline starts a pipeline, all of which goes over one connection.
func (p Primary) Pipeline() Pipeline { return (&Redis{Commands: p.Commands}).Pipeline() }

// Primary returns the one server that holds key. WAIT needs that.
func (r *Redis) Primary(ctx context.Context, key string) (Primary, error) {
	cluster, ok := r.Commands.(*redis.ClusterClient)
	if !ok {
		return primaryOf(r.Commands.(*redis.Client)), nil //nolint:forcetypeassert // newRedisClient makes only these two
	}
	client, err := cluster.MasterForKey(ctx, key)
	if err != nil {
		return Primary{}, err
	}
	return primaryOf(client), nil
}

// EachPrimary calls fn for every primary that serves keys; on Cluster, concurrently.
func (r *Redis) EachPrimary(ctx context.Context, fn func(context.Context, Primary) error) error {
	if cluster, ok := r.Commands.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, primary *redis.Client) error {
			if !servesKeys(ctx, cluster, primary) {
				return nil
			}
			return fn(ctx, primaryOf(primary))
		})
	}
	primary, err := r.Primary(ctx, "")
	if err != nil {
		return err
	}
	return fn(ctx, primary)
}

// servesKeys reports whether a primary owns any hash slot. Redis 7.0 goes on listing a dead primary that has been replaced. The client
// can only tell who owns a given key, so servesKeys tries many keys.
func servesKeys(ctx context.Context, cluster *redis.ClusterClient, primary *redis.Client) bool {
	const samples = 1 << 14
	for key := range samples {
		if owner, err := cluster.MasterForKey(ctx, strconv.Itoa(key)); err != nil || owner == primary {
			return true
		}
	}
	return false
}

// Rediscover makes a Cluster client look up the slots again. Call it after a
// command on a [Primary] failed.
//
//go:noinline
func (r *Redis) Rediscover(ctx context.Context) {
	if cluster, ok := r.Commands.(*redis.ClusterClient); ok {
		cluster.ReloadState(ctx)
	}
}

// Info returns the fields of one section of a server's INFO, or none if the server refuses to tell.
func Info(ctx context.Context, server Commands, section string) (map[string]string, error) {
	text, err := server.Info(ctx, section).Result()
	if err != nil && !redis.IsPermissionError(err) && !redis.HasErrorPrefix(err, "unknown command") {
		return nil, fmt.Errorf("read INFO %s: %w", section, err)
	}
	fields := make(map[string]string)
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields, nil
}

// EvictionPolicy returns a server's maxmemory-policy from its INFO or its CONFIG, or "" if it tells neither.
func EvictionPolicy(ctx context.Context, server Commands, info map[string]string) string {
	if policy := info["maxmemory_policy"]; policy != "" {
		return policy
	}
	return server.ConfigGet(ctx, "maxmemory-policy").Val()["maxmemory-policy"]
}
