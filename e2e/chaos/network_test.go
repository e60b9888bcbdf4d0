//go:build chaos

package chaos

import (
	"net/http"
	"testing"

	"doorbuster/internal/testbed"
	"doorbuster/lua"
)

// proxiedSale opens a sale whose programs reach both servers through proxies.
func proxiedSale(t *testing.T) (s *sale, redis, postgres *testbed.FaultProxy) {
	t.Helper()
	h := usualHost(t)
	server, db := h.redis(), testbed.Postgres(t)
	// Otherwise the reply that is lost could be a NOSCRIPT.
	for _, script := range []string{"shard_release", "shard_reconcile"} {
		must(t, lua.Script(script).Load(t.Context(), server.Client).Err())
	}
	redis, postgres = testbed.Proxy(t, server.Addr), testbed.Proxy(t, db.Addr)
	return h.open(setup{db: db, env: []string{
		"DOORBUSTER_REDIS_URL=" + through(redis, server.URL, server.Addr),
		"DOORBUSTER_DATABASE_URL=" + through(postgres, db.URL, db.Addr),
	}}), redis, postgres
}

// loseReplies loses the replies to the next n requests that contain match.
func loseReplies(proxy *testbed.FaultProxy, match string, n int) (allLost func() bool) {
	want := proxy.Faults() + n
	for range n {
		proxy.LoseReply(match)
	}
	return func() bool { return proxy.Faults() == want }
}

func TestRepliesAreLost(t *testing.T) {
	t.Parallel()
	s, redis, postgres := proxiedSale(t)
	// One loss is hidden by the client's resend. Many in a row reach the caller.
	for _, n := range []int{1, 12} {
		for _, script := range []string{"claim", "queue_remove", "shard_apply", "lock_acquire"} {
			s.await("replies to "+script+" are lost", loseReplies(redis, lua.Script(script).Hash(), n))
		}
		s.await("replies to COMMIT are lost", loseReplies(postgres, "commit", n))
	}
	s.await("a reply to shard_release is lost", loseReplies(redis, lua.Script("shard_release").Hash(), 1))

	allLost := loseReplies(redis, lua.Script("shard_reconcile").Hash(), 4)
	s.await("replies to a rebuild are lost", func() bool {
		s.admin(http.MethodPost, s.coupon("sharded").path()+"/rebuild", "")
		return allLost()
	})
	s.finish()
}

func TestRequestsArriveAfterTheirResends(t *testing.T) {
	t.Parallel()
	s, redis, _ := proxiedSale(t)
	var late []func()
	for _, script := range []string{"claim", "claim", "queue_remove", "shard_apply"} {
		late = append(late, redis.Stall(lua.Script(script).Hash()))
	}
	s.await("the requests are held back", func() bool { return redis.Faults() == len(late) })
	s.flow()
	s.flow()
	for _, deliver := range late {
		deliver()
	}
	s.finish()
}

func TestConnectionsAreCut(t *testing.T) {
	t.Parallel()
	s, redis, postgres := proxiedSale(t)
	s.stopUploads(redis.Cut)
	s.awaitRefusal("unavailable")
	redis.Mend()
	s.flow()

	s.loseLedger(postgres.Cut)
	postgres.Mend()
	s.finish()
}
