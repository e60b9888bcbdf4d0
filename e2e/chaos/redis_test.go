//go:build chaos

package chaos

import (
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

// strand stops the worker, so that there are acknowledged claims which only Redis knows.
func (s *sale) strand() {
	s.t.Helper()
	s.stop(s.worker)
	s.flow("instant")
}

func (s *sale) flushAll(server *testbed.RedisServer) {
	s.t.Helper()
	must(s.t, server.FlushAll(s.t.Context()).Err())
	s.history.noteLoss()
}

func TestRedisIsWiped(t *testing.T) {
	t.Parallel()
	s, server := usualSale(t)
	s.flushAll(server)
	s.awaitReconcile("instant", 1)

	s.strand()
	s.flushAll(server)
	s.site.StartWorker()
	s.finishAfterLoss()
}

func TestRedisIsKilledAndComesBackEmpty(t *testing.T) {
	t.Parallel()
	s, server := usualSale(t)
	s.strand()
	s.stopUploads(server.Kill)
	s.history.noteLoss()
	s.awaitRefusal("unavailable")
	server.Start()
	s.site.StartWorker()
	s.finishAfterLoss()
}

func TestRedisIsKilledAndReadsItsAppendOnlyFile(t *testing.T) {
	t.Parallel()
	s, server := usualSale(t, "--appendonly", "yes", "--appendfsync", "always")
	s.strand()
	server.Kill()
	server.Start()
	s.site.StartWorker()
	s.awaitReconcile("instant", 1)
	s.finish()
}

// The snapshot offers units that the ledger has given away since, and queues
// claims that the ledger has already.
func TestRedisRestartsFromAnOlderSnapshot(t *testing.T) {
	t.Parallel()
	s, server := usualSale(t)
	s.strand()
	must(t, server.Save(t.Context()).Err())
	s.worker = s.site.StartWorker()
	s.flow()

	s.strand()
	server.Kill()
	s.history.noteLoss()
	server.Start()
	if keys := server.DBSize(t.Context()).Val(); keys < int64(2*len(s.coupons)) {
		t.Fatalf("Redis came back with only %d keys", keys)
	}
	s.site.StartWorker()
	s.finishAfterLoss()
}

func TestRedisRunsOutOfMemory(t *testing.T) {
	t.Parallel()
	s, server := usualSale(t)
	s.strand()
	s.stopUploads(func() { must(t, server.ConfigSet(t.Context(), "maxmemory", "1").Err()) })
	s.awaitRefusal("unavailable")
	s.await("Redis reports refusals", func() bool {
		return strings.Contains(server.Client.Info(t.Context(), "errorstats").Val(), "errorstat_OOM")
	})

	s.site.StartWorker()
	for _, c := range s.coupons {
		s.await("a full Redis is drained", func() bool { return s.stockOf(c).Queued == 0 })
	}
	must(t, server.ConfigSet(t.Context(), "maxmemory", "0").Err())
	s.finish()
}

func TestWaitingForTheAppendOnlyFile(t *testing.T) {
	t.Parallel()
	server := testbed.Redis(t, "--appendonly", "yes", "--appendfsync", "always")
	env := []string{"DOORBUSTER_REDIS_URL=" + server.URL, "DOORBUSTER_WAIT_AOF=true"}
	if err := server.Client.Do(t.Context(), "waitaof", 0, 0, 1).Err(); err != nil {
		api := rig.On(t, append(env, "DOORBUSTER_DATABASE_URL="+testbed.Postgres(t).URL)...).Launch("api", "DOORBUSTER_HTTP_ADDR="+testbed.FreeAddr(t))
		testbed.Eventually(t, "the API refuses a server without WAITAOF", api.Exited)
		if api.Wait() == 0 || !strings.Contains(api.Output(), "DOORBUSTER_WAIT_AOF: needs Redis 7.2") {
			t.Errorf("the API ended with: %s", api.Output())
		}
		return
	}
	s := open(t, setup{env: env})
	// While Redis does not sync the file, nothing may be acknowledged.
	s.stopUploads(func() { must(t, server.ConfigSet(t.Context(), "appendfsync", "no").Err()) })
	s.awaitRefusal("unavailable")
	must(t, server.ConfigSet(t.Context(), "appendfsync", "always").Err())
	s.flow()

	s.strand()
	server.Kill()
	server.Start()
	s.site.StartWorker()
	s.awaitReconcile("instant", 1)
	s.finish()
}
