//go:build chaos

package chaos

import (
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func TestRedisIsWipedWhilePostgresIsDown(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, h *host) {
		db, server := testbed.PrivatePostgres(t), h.redis()
		s := h.open(setup{db: db.Database, env: envOf(server)})
		s.loseLedger(db.Kill)
		s.flushAll(server)
		db.Start()
		db.Pool.Reset()
		s.finishAfterLoss()
	})
}

func TestRedisAndAnAPIAreLostTogether(t *testing.T) {
	t.Parallel()
	bothWays(t, func(_ *testing.T, h *host) {
		s, server := h.usualSale()
		s.whileQueued(func() {
			s.api.Kill()
			s.flushAll(server)
		})
		s.startAPI()
		s.finishAfterLoss()
	})
}

// powerCut ends everything in mid-sale. The programs stop first, so that none sees another go.
func (s *sale) powerCut(redis *testbed.RedisServer, db *testbed.PostgresServer) {
	s.t.Helper()
	programs := append(s.runningAPIs(), s.worker)
	for _, p := range programs {
		p.Signal(syscall.SIGKILL)
	}
	redis.Kill()
	db.Kill()
	for _, p := range programs {
		p.Wait()
	}
}

func TestOneMachineIsRebooted(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"no file", "an older file"} {
		t.Run("Redis has "+file, func(t *testing.T) {
			t.Parallel()
			bothWays(t, func(t *testing.T, h *host) {
				db, server := testbed.PrivatePostgres(t), h.redis()
				s := h.open(setup{db: db.Database, env: envOf(server)})
				noteLoss := s.history.noteLoss
				if file != "no file" {
					must(t, server.Save(t.Context()).Err())
					noteLoss = s.noteRollback
				}
				s.flow()
				s.powerCut(server, db)

				db.Start()
				db.Pool.Reset()
				server.Start()
				s.startAPI()
				s.site.StartWorker()
				noteLoss()
				s.awaitReconcile("plain", 1)
				s.finish()
			})
		})
	}
}

// The server is the same, so not even INFO tells.
func TestOlderKeysArePutBack(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, h *host) {
		s, server := h.usualSale()
		putBack := keepKeys(t, server)
		for range 2 { // the second time, they are of an earlier generation
			s.flow()
			generation := s.generation("plain")
			putBack()
			s.history.noteQuietRollback()
			s.awaitReconcile("plain", generation)
		}
		s.finish()
	})
}

// With no worker, and an API that has never seen the newer keys, the ledger alone stands in the way.
func TestKeysFromBeforeAPauseArePutBack(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, h *host) {
		s, server := h.usualSale()
		putBack := keepKeys(t, server)
		s.pauseAll(true)
		const recorded = `SELECT count(*) FROM claims WHERE status <> 'rejected'`
		before := s.count(recorded)
		s.stop(s.worker)
		s.stop(s.api)

		putBack()
		s.startAPI()
		s.history.noteQuietRollback()
		s.await("the coupons are reconciled", func() bool { return s.generation("plain") > 1 && s.generation("sharded") > 1 })
		s.awaitRefusal("paused")
		if after := s.count(recorded); after != before {
			t.Errorf("%d claims were recorded during the pause", after-before)
		}
		s.site.StartWorker()
		s.pauseAll(false)
		s.finish()
	})
}

func (s *sale) pauseAll(paused bool) {
	s.t.Helper()
	for _, c := range s.coupons {
		s.admin(http.MethodPatch, c.path(), map[bool]string{true: `{"paused": true}`, false: `{"paused": false}`}[paused])
	}
	s.history.resumed = time.Now()
}

// The crowd has gone, so that it is the worker that reconciles.
func TestWorkerDiesAtEachStepOfAReconcile(t *testing.T) {
	t.Parallel()
	bothWays(t, func(_ *testing.T, h *host) {
		server := h.redis()
		s := h.open(setup{env: envOf(server), coupons: everyKind[:1]})
		s.sendCrowd()
		s.awaitAll("every shopper has an answer", &s.crowd)
		s.stop(s.worker)
		for _, point := range reconcilePoints {
			s.flushAll(server)
			s.awaitCrash(s.site.Launch("worker", crashAt(point, 1)), point)
		}
		s.site.StartWorker()
		s.close()
	})
}

// split promotes a replica, and gives it a new API and the worker. The first API stays with the old primary.
func (s *sale) split(old *testbed.RedisServer, meanwhile func()) {
	s.t.Helper()
	host, port, _ := net.SplitHostPort(old.Addr)
	successor := s.host.redis("--replicaof", host, port)
	s.await("the replica is in step", func() bool {
		return strings.Contains(successor.Client.Info(s.t.Context(), "replication").Val(), "master_link_status:up")
	})
	s.flow() // a first replica changes the replication id
	s.stop(s.worker)
	must(s.t, successor.Client.Do(s.t.Context(), "replicaof", "no", "one").Err())
	s.flow("plain")
	meanwhile()
	s.site.Env = append(s.site.Env, envOf(successor)...)
	s.startAPI()
	s.site.StartWorker()
}

// awaitRivalry waits while each primary in turn is rebuilt from the ledger, which leaves
// the other behind. Some claims get through meanwhile, though perhaps not of every coupon.
func (s *sale) awaitRivalry() {
	s.t.Helper()
	const turns, claims = 4, 20
	generation, served := s.generation("plain"), s.served()
	s.await("the primaries take turns", func() bool { return s.generation("plain") >= generation+turns })
	s.await("claims get through", func() bool { return s.served() >= served+claims })
}

func TestTwoAPIsUseTwoPrimaries(t *testing.T) {
	t.Parallel()
	bothWays(t, func(_ *testing.T, h *host) {
		s, old := h.usualSale("--repl-diskless-sync-delay", "0")
		s.split(old, func() {})
		s.awaitRivalry()
		s.stop(s.api)
		s.history.noteQuietRollback()
		s.finish()
	})
}

func TestAPIIsCutOffWithADeposedPrimary(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, h *host) {
		db, old := testbed.Postgres(t), h.redis("--repl-diskless-sync-delay", "0")
		link := testbed.Proxy(t, db.Addr)
		s := h.open(setup{db: db, env: envOf(old), apiEnv: []string{"DOORBUSTER_DATABASE_URL=" + through(link, db.URL, db.Addr)}})
		s.split(old, func() { s.loseLedger(link.Cut) })
		s.flow()
		link.Mend() // it drains what the old primary has proposed meanwhile
		s.awaitRivalry()
		s.api.Kill()
		s.history.noteQuietRollback()
		s.finish()
	})
}

func TestUserMayNotPublish(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, h *host) {
		server := h.redis()
		must(t, server.Client.Do(t.Context(), "acl", "setuser", appUser, "resetchannels").Err())
		s := h.open(setup{env: envOf(server), coupons: everyKind[:2]})
		s.whileQueued(func() { s.flushAll(server) })
		s.finishAfterLoss()
	})
}

func TestWinnerAsksAgainWhileTheCouponIsArchived(t *testing.T) {
	t.Parallel()
	s, _ := usualHost(t).bare()
	api, frozen := s.startAPI(), s.site.StartAPI(freezeAt("reconcile.closed"))
	api.Sale("spring", `"per_user_limit": 1`, 1)
	release := s.holdLanes()
	won := rig.As[claim](api.For("ann").Claim("spring").Want(http.StatusAccepted))
	t.Cleanup(func() {
		frozen.Kill()
		s.crowd.Wait()
	})
	s.crowd.Go(func() { frozen.Admin().Delete("/v1/admin/coupons/spring") })
	s.await("the archive is half done", frozen.Crashed)
	release()

	var repeat rig.Answer
	s.await("the repeat is answered", func() bool {
		repeat = api.For("ann").Claim("spring")
		return repeat.Status != http.StatusServiceUnavailable
	})
	if got := rig.As[claim](repeat.Want(http.StatusOK)); got.ID != won.ID {
		t.Error(repeat)
	}
}
