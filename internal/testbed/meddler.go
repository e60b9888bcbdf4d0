package testbed

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/store"
)

// Meddler has the commands with which tests look into a Redis and damage it, and
// which [store.Commands] leaves out.
type Meddler interface {
	DBSize(ctx context.Context) *redis.IntCmd
	FlushAll(ctx context.Context) *redis.StatusCmd
	Keys(ctx context.Context, pattern string) *redis.StringSliceCmd
	PExpire(ctx context.Context, key string, expiration time.Duration) *redis.BoolCmd
	PTTL(ctx context.Context, key string) *redis.DurationCmd
	RandomKey(ctx context.Context) *redis.StringCmd

	Append(ctx context.Context, key, value string) *redis.IntCmd
	Incr(ctx context.Context, key string) *redis.IntCmd
	SetRange(ctx context.Context, key string, offset int64, value string) *redis.IntCmd
	HDel(ctx context.Context, key string, fields ...string) *redis.IntCmd
	HExists(ctx context.Context, key, field string) *redis.BoolCmd
	HLen(ctx context.Context, key string) *redis.IntCmd
	HVals(ctx context.Context, key string) *redis.StringSliceCmd
	BLPop(ctx context.Context, timeout time.Duration, keys ...string) *redis.StringSliceCmd
	LPush(ctx context.Context, key string, values ...any) *redis.IntCmd
	LRange(ctx context.Context, key string, start, stop int64) *redis.StringSliceCmd
	RPush(ctx context.Context, key string, values ...any) *redis.IntCmd

	ClientKillByFilter(ctx context.Context, keys ...string) *redis.IntCmd
	ClusterAddSlotsRange(ctx context.Context, first, last int) *redis.StatusCmd
	ClusterInfo(ctx context.Context) *redis.StringCmd
	ClusterKeySlot(ctx context.Context, key string) *redis.IntCmd
	ConfigSet(ctx context.Context, parameter, value string) *redis.StatusCmd
	PubSubNumSub(ctx context.Context, channels ...string) *redis.MapStringIntCmd
	Save(ctx context.Context) *redis.StatusCmd
	ScriptFlush(ctx context.Context) *redis.StatusCmd
	PoolStats() *redis.PoolStats
}

// Meddle returns the further commands of client, which use its connections.
func Meddle(client *store.Redis) Meddler {
	return client.Commands.(Meddler) //nolint:forcetypeassert // the client has every command
}
