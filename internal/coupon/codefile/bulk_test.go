//go:build !race

package codefile

import (
	"runtime"
	"strings"
	"testing"
)

func TestBulkFileDoesNotGrowMemory(t *testing.T) {
	const codes, allowed = 60_000, 600 << 10 // the codes alone take 840 kB
	for form, file := range longFiles(codes) {
		if form == "xlsx" { // which may hold up to maxInMemory
			continue
		}
		before := liveHeap()
		r := must(Open(strings.NewReader(file), Options{}))
		for range codes - 1 {
			must(r.Next())
		}
		if held := liveHeap() - before; held > allowed {
			t.Errorf("%s: the reader holds %d bytes", form, held)
		}
		r.Close()
		runtime.KeepAlive(file)
	}
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
