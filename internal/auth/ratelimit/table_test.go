package ratelimit

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// flood asks n times at one moment and returns how many were allowed.
func flood(t *table, key string, rate Rate, now time.Duration, n int) int {
	allowed := 0
	for range n {
		if t.spend(key, rate, now).Allowed {
			allowed++
		}
	}
	return allowed
}

func TestDecisionsFollowTheAllowance(t *testing.T) {
	const s = time.Second
	table, rate := newTable(), Rate{3, 30 * s}
	for i, step := range []struct {
		at   time.Duration
		ask  func(string, Rate, time.Duration) Decision
		want Decision
	}{
		{0, table.peek, Decision{Allowed: true, Remaining: 3}},
		{0, table.spend, Decision{Allowed: true, Remaining: 2, Reset: 10 * s}},
		{0, table.peek, Decision{Allowed: true, Remaining: 2, Reset: 10 * s}},
		{0, table.spend, Decision{Allowed: true, Remaining: 1, Reset: 20 * s}},
		{0, table.spend, Decision{Allowed: true, Reset: 30 * s}},
		{4 * s, table.spend, Decision{RetryAfter: 6 * s, Reset: 26 * s}},
		{9 * s, table.peek, Decision{RetryAfter: 1 * s, Reset: 21 * s}},
		{10 * s, table.spend, Decision{Allowed: true, Reset: 30 * s}},
		{time.Hour, table.spend, Decision{Allowed: true, Remaining: 2, Reset: 10 * s}},
	} {
		step.want.Limit = rate.Count
		if got := step.ask("u1", rate, step.at); got != step.want {
			t.Errorf("step %d: got %+v, want %+v", i, got, step.want)
		}
	}
}

func TestBurstIsExactlyTheCount(t *testing.T) {
	table := newTable()
	for _, count := range []int{1, 3, 7, 70_001} {
		if got := flood(table, strconv.Itoa(count), Rate{count, time.Second}, 0, 2*count); got != count {
			t.Errorf("%d/s allowed %d at once", count, got)
		}
	}
}

func TestEditedRateAppliesAtOnce(t *testing.T) {
	table := newTable()
	flood(table, "spring", Rate{1000, time.Hour}, 0, 500)
	if got := flood(table, "spring", Rate{10, time.Hour}, 0, 100); got != 5 {
		t.Errorf("half of the allowance was left, and a count of 10 allowed %d", got)
	}
	if got := flood(table, "spring", Rate{20, time.Second}, 0, 100); got != 20 {
		t.Errorf("a new period allowed %d, want 20", got)
	}
}

func TestZeroRateAllowsEverything(t *testing.T) {
	l := newLimiter(Config{})
	for range 3 {
		if !l.Allow("u1", Rate{}).Allowed || !l.Peek("u1", Rate{}).Allowed {
			t.Fatal("refused")
		}
	}
}

func TestConcurrentCallersShareOneAllowance(t *testing.T) {
	table := newTable()
	var allowed atomic.Int64
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { allowed.Add(int64(flood(table, "u1", Rate{20_000, time.Hour}, 0, 5000))) })
	}
	callers.Wait()
	if allowed.Load() != 20_000 {
		t.Errorf("allowed %d, want 20000", allowed.Load())
	}
}

func TestDecidingAllocatesNothing(t *testing.T) {
	l, rate := newLimiter(Config{}), Rate{3, time.Hour}
	keys := distinctKeys(1001)
	allocations := testing.AllocsPerRun(len(keys)-1, func() {
		l.Peek(keys[0], rate)
		for range 4 { // new, busy, spent, refused
			l.Allow(keys[0], rate)
		}
		keys = keys[1:]
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each key", allocations)
	}
}

func distinctKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = "9f1c2d3e-0000-4000-8000-" + strconv.Itoa(100_000_000_000+i)
	}
	return keys
}

func BenchmarkAllow(b *testing.B) {
	for _, callers := range []int{1, 1 << 20} {
		b.Run("callers="+strconv.Itoa(callers), func(b *testing.B) {
			l, keys := newLimiter(Config{}), distinctKeys(callers)
			for i := 0; b.Loop(); i++ {
				l.Allow(keys[i&(callers-1)], Rate{20, time.Second})
			}
		})
	}
}
