//go:build !race

package ratelimit

import (
	"runtime"
	"strconv"
	"testing"
	"time"
)

func TestBulkCallersNeitherGrowMemoryNorFreeAFlooder(t *testing.T) {
	const callers = 2_000_000
	table, rate := newTable(), Rate{10, time.Hour}
	before := liveHeap()
	allowed := flood(table, "early flooder", rate, 0, 20)
	for i := range callers {
		now := time.Duration(i) * time.Microsecond
		if requests := 1 + i%2; flood(table, strconv.Itoa(i), rate, now, requests) != requests {
			t.Fatalf("honest caller %d was refused", i)
		}
		if i == callers/2 {
			allowed += flood(table, "late flooder", rate, now, 20)
		}
	}
	if grown := liveHeap() - before; grown > 1<<20 {
		t.Errorf("memory grew by %d bytes", grown)
	}
	for _, flooder := range []string{"early flooder", "late flooder"} {
		allowed += flood(table, flooder, rate, callers*time.Microsecond, 20)
	}
	if allowed != 2*rate.Count {
		t.Errorf("two flooders got %d requests, want %d each", allowed, rate.Count)
	}
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
