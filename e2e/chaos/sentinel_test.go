//go:build chaos

package chaos

import (
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

// watched is a primary and a replica under one Sentinel.
type watched struct {
	primary, replica, sentinel *node
	env                        []string
}

func newWatched(h *host) watched {
	h.t.Helper()
	ca := newAuthority(h)
	w := watched{primary: ca.dataNode(), replica: ca.dataNode(), sentinel: ca.sentinel()}
	w.replica.do("replicaof", loopback, w.primary.port)
	w.replica.await("master_link_status", "up")

	w.sentinel.do("sentinel", "monitor", "shop", loopback, w.primary.port, 1)
	w.sentinel.do("sentinel", "set", "shop", "auth-pass", dataPassword, "failover-timeout", 2000)
	w.sentinel.await("master0", "name=shop,status=ok,address="+loopback+":"+w.primary.port+",slaves=1,sentinels=1")
	w.env = ca.env(store.Sentinel, w.sentinel.url("", sentinelPassword)+"?master_name=shop&username="+appUser+"&password="+appPassword)
	return w
}

// failOver strikes the primary down and waits for the promotion. Sentinel is
// patient until then, or a busy machine could start a failover of its own.
func (w watched) failOver(strike func()) {
	w.primary.t.Helper()
	strike()
	w.sentinel.do("sentinel", "set", "shop", "down-after-milliseconds", 1500)
	w.replica.await("role", "master")
	w.sentinel.do("sentinel", "set", "shop", "down-after-milliseconds", 30000)
}

func TestSentinelPromotesAReplicaThatLags(t *testing.T) {
	t.Parallel()
	bothWays(t, func(_ *testing.T, h *host) {
		w := newWatched(h)
		s := h.open(setup{env: w.env})
		w.replica.lag()
		s.flow()
		w.failOver(func() { s.whileQueued(w.primary.Kill) })
		s.noteRollback()
		s.finishAfterLoss()
	})
}

// The primary wakes with calls in its sockets, and believes that it still leads.
func TestSentinelReplacesAPrimaryThatHangs(t *testing.T) {
	t.Parallel()
	bothWays(t, func(_ *testing.T, h *host) {
		w := newWatched(h)
		s := h.open(setup{env: w.env})
		w.failOver(w.primary.Freeze)
		s.awaitNewServer("plain", 1)
		s.flow()
		w.primary.Thaw()
		s.noteRollback()
		s.finish()
	})
}

func TestFailoverDuringARush(t *testing.T) {
	t.Parallel()
	for _, replica := range []string{"in step", "lagging"} {
		t.Run(replica, func(t *testing.T) {
			t.Parallel()
			bothWays(t, func(_ *testing.T, h *host) {
				w := newWatched(h)
				s := h.open(setup{env: w.env, coupons: []terms{{id: "plain", shoppers: 32, rushed: true, batch: 500}}})
				c := s.coupon("plain")
				rush := func(claims int64) {
					for goal := c.served.Load() + claims; c.served.Load() < goal; {
						s.flow()
					}
				}
				rush(500)
				if replica == "lagging" {
					w.replica.lag() // not for long, or Sentinel would refuse to promote it
				}
				rush(200)
				w.failOver(w.primary.Kill)
				s.noteRollback()
				s.awaitNewServer("plain", 1)
				s.finish()
			})
		})
	}
}

func TestOneServerWithTLSAndAPassword(t *testing.T) {
	t.Parallel()
	h := usualHost(t)
	ca := newAuthority(h)
	server, db := ca.dataNode(), testbed.Postgres(t)
	site := rig.On(t, "DOORBUSTER_DATABASE_URL="+db.URL, "DOORBUSTER_STARTUP_WAIT=1s")
	for complaint, env := range map[string][]string{
		"WRONGPASS":   ca.env(store.Standalone, server.url(appUser, "wrong")),
		"certificate": newAuthority(h).env(store.Standalone, server.url(appUser, appPassword)),
	} {
		worker := site.Launch("worker", env...)
		testbed.Eventually(t, "the worker refuses to start", worker.Exited)
		if output := worker.Output(); !strings.Contains(output, complaint) || strings.Contains(output, appPassword) {
			t.Errorf("want a complaint of %q, without the password; the worker wrote: %s", complaint, output)
		}
	}
	h.open(setup{db: db, env: ca.env(store.Standalone, server.url(appUser, appPassword))}).finish()
}
