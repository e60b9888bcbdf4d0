package ratelimit

import (
	"strings"
	"testing"
	"time"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// hourly refills too slowly to matter within a test.
var hourly = Rate{40, time.Hour}

// manual returns a limiter that exchanges only when the test says so.
func manual(t *testing.T, redis *store.Redis) *Limiter {
	t.Helper()
	return newLimiter(Config{Redis: redis, Name: "user", Log: testbed.Logger(t)})
}

func running(t *testing.T, redis *store.Redis, name string) *Limiter {
	t.Helper()
	l := New(Config{Redis: redis, Name: name, Log: testbed.Logger(t)})
	t.Cleanup(l.Close)
	return l
}

func (l *Limiter) spendAndExchange(t *testing.T, key string, n int) int {
	t.Helper()
	allowed := flood(l.table, key, hourly, clock(), n)
	if err := l.exchange.pass(t.Context()); err != nil {
		t.Fatal(err)
	}
	return allowed
}

func (l *Limiter) wantRemaining(t *testing.T, key string, want int) {
	t.Helper()
	if got := l.Peek(key, hourly); got.Remaining != want {
		t.Errorf("%s has %d requests left, want %d", key, got.Remaining, want)
	}
}

func TestLimitHoldsAcrossTwoInstances(t *testing.T) {
	redis := testbed.Redis(t).Client
	a, b := manual(t, redis), manual(t, redis)
	allowed := 0
	for range hourly.Count {
		allowed += a.spendAndExchange(t, "u1", 1) + b.spendAndExchange(t, "u1", 1)
	}
	if allowed < hourly.Count || allowed > hourly.Count+1 { // each learns of the other's last request with its own
		t.Errorf("allowed %d under %v", allowed, hourly)
	}
	b.spendAndExchange(t, "u2", 10)
	b.wantRemaining(t, "u2", 30)
}

func TestNamesakesExchangeByThemselves(t *testing.T) {
	redis := testbed.Redis(t).Client
	a, b, other := running(t, redis, "user"), running(t, redis, "user"), running(t, redis, "address")
	flood(other.table, "u1", hourly, clock(), 20)
	flood(a.table, "u1", hourly, clock(), 15)
	flood(b.table, "u1", hourly, clock(), 15)
	testbed.Eventually(t, "the later instance to learn the sum", func() bool {
		return min(a.Peek("u1", hourly).Remaining, b.Peek("u1", hourly).Remaining) == 10
	})
	other.wantRemaining(t, "u1", 20)
}

func TestBurstOnBothInstancesIsRepaid(t *testing.T) {
	redis := testbed.Redis(t).Client
	a, b := manual(t, redis), manual(t, redis)
	a.spendAndExchange(t, "u1", hourly.Count)
	b.spendAndExchange(t, "u1", hourly.Count)
	if b.table.peek("u1", hourly, clock()+hourly.Per-time.Minute).Allowed {
		t.Error("two allowances were spent, and yet the key is let in within one period")
	}
	if !b.table.peek("u1", hourly, clock()+hourly.Per+2*time.Minute).Allowed {
		t.Error("the key is refused after it has repaid the excess")
	}
}

func TestSteadyUseAddsUpAcrossInstances(t *testing.T) {
	redis := testbed.Redis(t).Client
	// Over the last 40 minutes, each instance has seen exactly a half of the rate.
	steadily := func() *Limiter {
		l := manual(t, redis)
		for ago := 40 * time.Minute; ago > 0; ago -= 2 * hourly.cost() {
			l.table.spend("u1", hourly, clock()-ago)
		}
		l.spendAndExchange(t, "u1", 0)
		return l
	}
	steadily().wantRemaining(t, "u1", 39)
	steadily().wantRemaining(t, "u1", 38)
	steadily().wantRemaining(t, "u1", 24)
}

func TestQuietCallersCostRedisNothing(t *testing.T) {
	redis := testbed.Redis(t).Client
	l := manual(t, redis)
	for _, key := range distinctKeys(10_000) {
		flood(l.table, key, hourly, clock(), hourly.busyAt()-1)
	}
	for at := clock(); at < 20*time.Hour; at += time.Hour {
		l.table.spend("regular", hourly, at)
	}
	l.spendAndExchange(t, "u1", 1)
	if keys, err := testbed.Meddle(redis).DBSize(t.Context()).Result(); err != nil || keys != 0 {
		t.Errorf("Redis has %d keys, %v", keys, err)
	}
}

func TestExchangeIsBoundedAndItsKeysExpire(t *testing.T) {
	redis := testbed.Redis(t, "--cluster-enabled", "yes").Client // refuses a call across slots
	if err := testbed.Meddle(redis).ClusterAddSlotsRange(t.Context(), 0, 16383).Err(); err != nil {
		t.Fatal(err)
	}
	testbed.Eventually(t, "the cluster to be up", func() bool {
		return strings.Contains(testbed.Meddle(redis).ClusterInfo(t.Context()).Val(), "cluster_state:ok")
	})
	l, callers := manual(t, redis), distinctKeys(maxQueued+1)
	for _, key := range callers {
		flood(l.table, key, hourly, clock(), hourly.Count)
	}
	for _, want := range []int{maxQueued, maxQueued + 1} {
		// The first refusal finds the queue full; the second is the last key's turn.
		l.spendAndExchange(t, callers[maxQueued], 1)
		if keys := testbed.Meddle(redis).Keys(t.Context(), "doorbuster:*").Val(); len(keys) != want+1 {
			t.Fatalf("Redis has %d keys, want %d and the sender's", len(keys), want)
		}
	}
	for _, key := range testbed.Meddle(redis).Keys(t.Context(), "*").Val() {
		if ttl := testbed.Meddle(redis).PTTL(t.Context(), key).Val(); ttl <= 0 || ttl > hourly.Per+time.Minute {
			t.Fatalf("%s expires in %v", key, ttl)
		}
	}
}

func TestResentExchangeCountsOnce(t *testing.T) {
	proxy := testbed.Proxy(t, testbed.Redis(t).Addr)
	redis, err := store.OpenRedis(store.RedisConfig{URL: "redis://" + proxy.Addr})
	if err != nil {
		t.Fatal(err)
	}
	defer redis.Close()
	l := manual(t, redis)
	l.spendAndExchange(t, "u1", 10)
	proxy.LoseReply("evalsha")
	l.spendAndExchange(t, "u1", 10)
	if proxy.Faults() != 1 {
		t.Fatal("no reply was lost")
	}
	l.wantRemaining(t, "u1", 20)
}

func TestLimitsHoldAloneWhileRedisIsDown(t *testing.T) {
	server := testbed.Redis(t)
	a, b := manual(t, server.Client), manual(t, server.Client)
	a.spendAndExchange(t, "u1", 10)

	server.Kill()
	flood(a.table, "u1", hourly, clock(), 10)
	if err := a.exchange.pass(t.Context()); err == nil {
		t.Fatal("exchanged with a dead server")
	}
	a.wantRemaining(t, "u1", 20)

	server.Start()
	a.spendAndExchange(t, "u1", 5)
	a.wantRemaining(t, "u1", 15) // an empty Redis gives nothing back
	b.spendAndExchange(t, "u1", 5)
	b.wantRemaining(t, "u1", 30) // sharing has resumed, without what was spent in the outage
}
