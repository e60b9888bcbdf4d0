//go:build !race

package codefile

import (
	"runtime"
	"testing"
)

func TestBulkFileDoesNotGrowMemory(t *testing.T) {
	const codes, allowed = 60_000, 700 << 10 // the codes alone take 840 kB
	for form, file := range longFiles(codes) {
		before := liveHeap()
		r := open(t.Context(), file)
		for range codes - 1 {
			must(r.next())
		}
		if held := liveHeap() - before; held > allowed {
			t.Errorf("%s: the reader holds %d bytes", form, held)
		}
		r.content.Close()
		runtime.KeepAlive(file)
	}
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
