package store

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Commands is as much of Redis as Doorbuster uses outside its scripts. Add to it
// when you need more.
//
// It stands in for the client's own interfaces, which lead to thousands of methods:
// each package that can reach them compiles some five seconds longer and adds 17 MB
// to every link. So keep Client, Cmdable, Pipeliner, PubSub and ScanCmd out of
// signatures, fields and functions that can be inlined.
type Commands interface {
	redis.Scripter
	Do(ctx context.Context, args ...any) *redis.Cmd
	Process(ctx context.Context, cmd redis.Cmder) error

	Del(ctx context.Context, keys ...string) *redis.IntCmd
	Exists(ctx context.Context, keys ...string) *redis.IntCmd
	Expire(ctx context.Context, key string, expiration time.Duration) *redis.BoolCmd
	TTL(ctx context.Context, key string) *redis.DurationCmd
	Unlink(ctx context.Context, keys ...string) *redis.IntCmd

	BitField(ctx context.Context, key string, values ...any) *redis.IntSliceCmd
	BitFieldRO(ctx context.Context, key string, values ...any) *redis.IntSliceCmd
	Get(ctx context.Context, key string) *redis.StringCmd
	Set(ctx context.Context, key string, value any, expiration time.Duration) *redis.StatusCmd
	SetArgs(ctx context.Context, key string, value any, a redis.SetArgs) *redis.StatusCmd

	HGet(ctx context.Context, key, field string) *redis.StringCmd
	HGetAll(ctx context.Context, key string) *redis.MapStringStringCmd
	HMGet(ctx context.Context, key string, fields ...string) *redis.SliceCmd
	HSet(ctx context.Context, key string, values ...any) *redis.IntCmd

	LIndex(ctx context.Context, key string, index int64) *redis.StringCmd
	LLen(ctx context.Context, key string) *redis.IntCmd

	SAdd(ctx context.Context, key string, members ...any) *redis.IntCmd
	SRandMemberN(ctx context.Context, key string, count int64) *redis.StringSliceCmd
	SRem(ctx context.Context, key string, members ...any) *redis.IntCmd

	ZRangeByScoreWithScores(ctx context.Context, key string, opt *redis.ZRangeBy) *redis.ZSliceCmd
	ZRevRangeByScoreWithScores(ctx context.Context, key string, opt *redis.ZRangeBy) *redis.ZSliceCmd
	ZRevRangeWithScores(ctx context.Context, key string, start, stop int64) *redis.ZSliceCmd

	GeoAdd(ctx context.Context, key string, geoLocation ...*redis.GeoLocation) *redis.IntCmd
	GeoSearchLocation(ctx context.Context, key string, q *redis.GeoSearchLocationQuery) *redis.GeoSearchLocationCmd
	PFAdd(ctx context.Context, key string, els ...any) *redis.IntCmd
	PFCount(ctx context.Context, keys ...string) *redis.IntCmd

	ConfigGet(ctx context.Context, parameter string) *redis.MapStringStringCmd
	Info(ctx context.Context, section ...string) *redis.StringCmd
	MemoryUsage(ctx context.Context, key string, samples ...int) *redis.IntCmd
	Ping(ctx context.Context) *redis.StatusCmd
	Publish(ctx context.Context, channel string, message any) *redis.IntCmd
	SlowLogGet(ctx context.Context, num int64) *redis.SlowLogCmd
	Time(ctx context.Context) *redis.TimeCmd
}

// Pipeline gathers commands and sends them in one write for each server.
type Pipeline interface {
	Commands
	Exec(ctx context.Context) ([]redis.Cmder, error)
}

// Page is one step of a scan. The scan is over when next is zero.
type Page interface {
	Result() (items []string, next uint64, err error)
}

// Scan asks one server for about count more of its keys that match a pattern.
func Scan(ctx context.Context, primary Commands, cursor uint64, pattern string, count int) Page {
	return scan(ctx, primary, "scan", cursor, "match", pattern, "count", count)
}

// ScanHash asks for about count more fields of a hash, each followed by its value.
func ScanHash(ctx context.Context, rdb Commands, key string, cursor uint64, count int) Page {
	return scan(ctx, rdb, "hscan", key, cursor, "count", count)
}

//go:noinline
func scan(ctx context.Context, rdb Commands, args ...any) Page {
	cmd := redis.NewScanCmd(ctx, nil, args...)
	_ = rdb.Process(ctx, cmd) // cmd keeps the error
	return cmd
}
