package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// Shares of the memory limit, in percent.
	memoryTight = 75
	memoryFull  = 90

	slowEntries = 128
	slowCommand = 10 * time.Millisecond
	slowRecent  = time.Hour

	// lopsided is how many times the others' average a primary may carry, once
	// it uses more than idleMemory.
	lopsided   = 2
	idleMemory = 64 << 20
)

func (in Installation) examineRedis(ctx context.Context, primaries []primary) (checks []Check) {
	for _, p := range primaries {
		keys := p.scanKeys(ctx)
		for _, c := range []Check{
			p.ifTold(p.checkServer(in.Mode)).named("redis"),
			p.checkEviction(ctx).named("eviction"),
			p.ifTold(p.checkPersistence(ctx)).named("persistence"),
			p.ifTold(p.checkReplicas(ctx, in.LockReplicas)).named("replicas"),
			p.ifTold(p.checkMemory()).named("memory"),
			p.checkSlowLog(ctx).named("slow_log"),
			keys.checkSizes().named("biggest_keys"),
			keys.checkExpiry().named("expiry"),
		} {
			if in.Mode == store.Cluster {
				c.Server = p.Addr
			}
			checks = append(checks, c)
		}
	}
	if in.Mode == store.Cluster {
		checks = append(checks, in.checkBalance(ctx, primaries).named("balance"))
	}
	return checks
}

// ifTold returns a check that rests on INFO, unless the server refuses that.
func (p primary) ifTold(c Check) Check {
	if len(p.info) == 0 {
		return verdict(Unknown, "the server does not answer INFO").advise("look in your host's console")
	}
	return c
}

func (p primary) checkServer(mode store.RedisMode) Check {
	var major int
	_, _ = fmt.Sscanf(p.info["redis_version"], "%d.", &major) // unreadable counts as too old
	switch {
	case major < 7:
		return verdict(Fail, "Redis %s is too old", p.info["redis_version"]).advise("upgrade to 7.0 or later")
	case p.info["cluster_enabled"] == "1" && mode != store.Cluster:
		return verdict(Fail, "the server is part of a Cluster").advise("set DOORBUSTER_REDIS_MODE to cluster")
	case p.info["role"] != "master":
		return verdict(Fail, "the server is a replica, which takes no writes").advise("point DOORBUSTER_REDIS_URL at the primary, or use Sentinel")
	case p.info["valkey_version"] != "":
		return verdict(Pass, "Valkey %s", p.info["valkey_version"])
	default:
		return verdict(Pass, "Redis %s", p.info["redis_version"])
	}
}

func (p primary) checkEviction(ctx context.Context) Check {
	policy, evicted := store.EvictionPolicy(ctx, p, p.info), p.number("evicted_keys")
	switch {
	case policy == "":
		return verdict(Unknown, "the server does not tell its policy").advise("make sure that maxmemory-policy is noeviction, or one of volatile-*")
	case stock.Evicts(policy):
		return verdict(Fail, "the policy %s can evict stock and queued claims", policy).advise("set maxmemory-policy to noeviction")
	case evicted > 0:
		return verdict(Warn, "keys evicted so far: %d", evicted).advise("raise maxmemory; locks, sessions and rate limits are lost when their keys are evicted")
	default:
		return verdict(Pass, "%s", policy)
	}
}

func (p primary) checkPersistence(ctx context.Context) Check {
	if p.info["aof_last_write_status"] == "err" || p.info["rdb_last_bgsave_status"] == "err" {
		return verdict(Fail, "the last write to disk failed, after which Redis refuses claims").advise("free disk space, and read the log of Redis")
	}
	if p.info["aof_enabled"] != "1" {
		return verdict(Warn, "there is no append-only file, so a restart loses the claims that are pending").advise("set appendonly to yes")
	}
	switch fsync := p.ConfigGet(ctx, "appendfsync").Val()["appendfsync"]; fsync {
	case "":
		return verdict(Pass, "append-only file; the server does not say how often it is synced")
	case "no":
		return verdict(Warn, "the append-only file is synced only when the kernel chooses").advise("set appendfsync to everysec")
	default:
		return verdict(Pass, "append-only file, appendfsync %s", fsync)
	}
}

func (p primary) checkReplicas(ctx context.Context, awaited int) Check {
	const maxLagSeconds = 2 // a replica reports once a second
	connected, online, late := int(p.number("connected_slaves")), 0, 0
	for i := range connected {
		line := p.info[fmt.Sprint("slave", i)]
		_, lag, _ := strings.Cut(line, "lag=")
		var seconds int
		_, _ = fmt.Sscanf(lag, "%d", &seconds) // one that tells no lag has none
		if strings.Contains(line, "state=online") {
			online++
		}
		if seconds > maxLagSeconds {
			late++
		}
	}
	demanded, _ := strconv.Atoi(p.ConfigGet(ctx, "min-replicas-to-write").Val()["min-replicas-to-write"]) // zero if it is not told
	switch {
	case online < awaited:
		return verdict(Fail, "%d online, and locks wait for %d", online, awaited).
			advise("add replicas, or lower DOORBUSTER_LOCK_REPLICAS")
	case connected == 0:
		return verdict(Warn, "none, so sales stop while this server is down").advise("add two replicas, with Sentinel or Cluster to promote one")
	case online == max(awaited, demanded) && online > 0:
		return verdict(Warn, "%d online, and writes need as many, so nothing would sell after a failover", online).advise("add a replica")
	case late > 0 || online < connected:
		return verdict(Warn, "%d connected, %d still syncing, %d lagging", connected, connected-online, late).
			advise("look at the replicas' load and network; a failover loses what they lack")
	default:
		return verdict(Pass, "%d online", online)
	}
}

func (p primary) checkMemory() Check {
	const makeRoom = "raise maxmemory, or archive coupons that are over; a full Redis refuses claims"
	used, limit := p.memory()
	if limit == 0 {
		return verdict(Unknown, "%s in use, and the server tells no limit", mebibytes(used))
	}
	percent := 100 * used / limit
	c := verdict(Pass, "%s of %s in use (%d%%)", mebibytes(used), mebibytes(limit), percent)
	switch {
	case percent >= memoryFull:
		c.Status, c.Advice = Fail, makeRoom
	case percent >= memoryTight:
		c.Status, c.Advice = Warn, makeRoom
	case p.number("maxmemory") == 0:
		c.Status, c.Advice = Warn, "set maxmemory, so that a full Redis refuses claims and is not killed"
	}
	return c
}

// checkSlowLog shows no arguments, since they may hold users' ids.
func (p primary) checkSlowLog(ctx context.Context) Check {
	entries, err := p.SlowLogGet(ctx, slowEntries).Result()
	if err != nil {
		return verdict(Unknown, "the server does not show its slow log").advise("read it in your host's console")
	}
	entries = slices.DeleteFunc(entries, func(e redis.SlowLog) bool {
		return e.Duration < slowCommand || time.Since(e.Time) > slowRecent || len(e.Args) == 0
	})
	if len(entries) == 0 {
		return verdict(Pass, "no command over %s in the last hour", slowCommand)
	}
	worst := slices.MaxFunc(entries, func(a, b redis.SlowLog) int { return cmp.Compare(a.Duration, b.Duration) })
	return verdict(Warn, "commands over %s in the last hour: %d; the slowest was %s, at %s",
		slowCommand, len(entries), strings.ToUpper(worst.Args[0]), worst.Duration.Round(time.Millisecond)).
		advise("claims wait behind each; give Redis a core of its own, and move other programs' data elsewhere")
}

func (in Installation) checkBalance(ctx context.Context, primaries []primary) Check {
	lanes := make(map[string]int64, len(primaries))
	for lane := range stock.Lane(stock.Lanes) {
		client, err := in.Redis.Primary(ctx, lane.Queue())
		if err == nil {
			err = client.Exists(ctx, lane.Queue()).Err()
		}
		if err != nil {
			return verdict(Fail, "%s is not served: %v", lane.Queue(), err).advise("run `redis-cli --cluster check`")
		}
		lanes[client.Addr]++
	}
	var memory int64
	for _, p := range primaries {
		memory += p.number("used_memory")
	}
	c, others := Check{Status: Pass}, int64(len(primaries)-1)
	parts := make([]string, len(primaries))
	for i, p := range primaries {
		used, its := p.number("used_memory"), lanes[p.Addr]
		parts[i] = fmt.Sprintf("%s has %d lanes and %s", p.Addr, its, mebibytes(used))
		if its == 0 || its*others > lopsided*(stock.Lanes-its) {
			c.Status, c.Advice = Warn, "spread the slots evenly, with `redis-cli --cluster rebalance`; primaries beyond 16 get no lane"
		} else if c.Status == Pass && used > idleMemory && used*others > lopsided*(memory-used) {
			c.Status, c.Advice = Warn, "give the biggest coupons more shards"
		}
	}
	c.Detail = strings.Join(parts, "; ")
	return c
}
