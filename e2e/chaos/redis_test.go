//go:build chaos

package chaos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"doorbuster/internal/testbed"
)

func (s *sale) flushAll(server *testbed.RedisServer) {
	s.t.Helper()
	must(s.t, server.FlushAll(s.t.Context()).Err())
	s.history.noteLoss()
}

func TestRedisIsWiped(t *testing.T) {
	t.Parallel()
	bothWays(t, func(_ *testing.T, h *host) {
		s, server := h.usualSale()
		s.flushAll(server)
		s.awaitReconcile("plain", 1)
		s.whileQueued(func() { s.flushAll(server) })
		s.finishAfterLoss()
	})
}

func TestRedisIsKilledAndComesBackEmpty(t *testing.T) {
	t.Parallel()
	bothWays(t, func(_ *testing.T, h *host) {
		s, server := h.usualSale()
		s.whileQueued(server.Kill)
		s.history.noteLoss()
		server.Start()
		s.finishAfterLoss()
	})
}

// Nothing is lost here, not even a claim that was pending.
func TestRedisIsKilledAndReadsItsAppendOnlyFile(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, h *host) {
		s, server := h.usualSale("--appendonly", "yes", "--appendfsync", "always")
		s.whileQueued(server.Kill)
		server.Start()
		s.awaitNewServer("plain", 1)
		s.finish()

		// The file has all that was ever written, however briefly it stayed.
		files, err := filepath.Glob(filepath.Join(server.Dir, "appendonlydir", "*.incr.aof"))
		if err != nil || len(files) != 1 {
			t.Fatalf("the append-only files are %v: %v", files, err)
		}
		written, err := os.ReadFile(files[0])
		must(t, err)
		if text := string(written); hasCode(text) || !strings.Contains(text, "DB_QUEUE") {
			t.Error("the append-only file has a code, or lacks the queue")
		}
	})
}

// The snapshot offers units that the ledger has given away since, and queues
// claims that the ledger has already.
func TestRedisRestartsFromAnOlderSnapshot(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, h *host) {
		s, server := h.usualSale()
		s.whileQueued(func() { must(t, server.Save(t.Context()).Err()) })
		s.flow()

		s.whileQueued(server.Kill)
		server.Start()
		s.noteRollback()
		if keys := server.DBSize(t.Context()).Val(); keys < int64(2*len(s.coupons)) {
			t.Fatalf("Redis came back with only %d keys", keys)
		}
		s.finishAfterLoss()
	})
}

func TestRedisRunsOutOfMemory(t *testing.T) {
	t.Parallel()
	s, server := usualHost(t).usualSale()
	s.stopUploads(func() {
		s.whileQueued(func() { must(t, server.ConfigSet(t.Context(), "maxmemory", "1").Err()) })
	})
	s.awaitRefusal("unavailable")
	s.await("Redis reports refusals", func() bool {
		return strings.Contains(server.Client.Info(t.Context(), "errorstats").Val(), "errorstat_OOM")
	})
	for _, c := range s.coupons {
		s.await("a full Redis is drained", func() bool { return s.stockOf(c).Queued == 0 })
	}
	must(t, server.ConfigSet(t.Context(), "maxmemory", "0").Err())
	s.finish()
}
