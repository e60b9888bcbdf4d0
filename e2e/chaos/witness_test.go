//go:build chaos

package chaos

import (
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

const strict = "DOORBUSTER_STRICT_REVEAL=true"

// witnessed are the coupons whose claims are acknowledged before the ledger has them.
var witnessed = []terms{everyKind[0], everyKind[2], everyKind[6]}

func witnessedSale(t *testing.T, with setup, args ...string) (*sale, *testbed.RedisServer) {
	t.Helper()
	server := testbed.Redis(t, args...)
	with.env, with.coupons = append(with.env, "DOORBUSTER_REDIS_URL="+server.URL), witnessed
	return open(t, with), server
}

func (s *sale) wantSetAside(lost losses) {
	s.t.Helper()
	if lost.aside == 0 {
		s.t.Error("nothing was set aside, so the fault missed")
	}
}

// The coupon is idle when PostgreSQL goes, so no mark leads the reconcile to the witness.
func TestRedisIsWipedWhilePostgresIsDown(t *testing.T) {
	t.Parallel()
	db, server := testbed.PrivatePostgres(t), testbed.Redis(t)
	s := install(t, setup{db: db.Database, env: []string{"DOORBUSTER_REDIS_URL=" + server.URL}, coupons: []terms{{id: "instant"}}})
	c := s.coupon("instant")
	s.admin(http.MethodPost, c.path()+"/batches?online=true", c.upload("all", 50))
	c.stocked.Store(50)
	db.Kill()
	for i := range 20 {
		if s.claim(c, c.user(strconv.Itoa(i)), 0).Code == "" {
			t.Fatal("the sale stopped with PostgreSQL")
		}
	}
	s.flushAll(server)
	db.Start()
	db.Pool.Reset()
	s.await("the claims are handed in", s.handedIn)
	s.close()
}

func TestRedisAndAnAPIAreLostTogether(t *testing.T) {
	t.Parallel()
	s, server := usualSale(t)
	s.strand()
	s.api.Kill()
	s.flushAll(server)
	s.history.noteLossWithAPI()
	s.startAPI()
	s.site.StartWorker()
	if lost := s.finish(); lost.claims == 0 {
		t.Error("no claim was lost, so the fault missed")
	}
}

func TestOneMachineIsRebooted(t *testing.T) {
	t.Parallel()
	db := testbed.PrivatePostgres(t)
	s, server := witnessedSale(t, setup{db: db.Database}, "--appendonly", "yes", "--appendfsync", "always")
	for _, c := range s.coupons {
		s.admin(http.MethodPost, c.path()+"/batches?online=true", c.upload("plenty", 600))
		c.stocked.Add(600)
	}
	s.api.Kill()
	s.worker.Kill()
	server.Kill()
	db.Kill()
	s.history.noteLossWithAPI()
	db.Start()
	db.Pool.Reset()
	server.Start()
	s.startAPI()
	s.site.StartWorker()
	if lost := s.finish(); lost.claims > 0 || lost.aside > 300*len(s.coupons) {
		t.Errorf("the reboot cost %+v", lost)
	}
}

func TestStrictRevealClosesTheCornerOfLosingAllThree(t *testing.T) {
	t.Parallel()
	db := testbed.PrivatePostgres(t)
	s, server := witnessedSale(t, setup{db: db.Database, env: []string{strict}})
	s.stopUploads(db.Kill)
	s.await("an instant claim is answered 202", func() bool { return s.history.unconfirmed(s.coupon("instant")) })
	s.api.Kill()
	s.flushAll(server)
	s.history.noteLossWithAPI()
	db.Start()
	db.Pool.Reset()
	s.startAPI()
	s.wantSetAside(s.finish())
}

func TestWitnessDiesAtEachStepOfTheHandIn(t *testing.T) {
	t.Parallel()
	// Its first answer is to the call that was last when it started.
	for point, nth := range map[string]int{"witness.ended": 1, "witness.handed_in": 1, "witness.answering": 2} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			s, server := witnessedSale(t, setup{apiEnv: []string{crashAt(point, nth)}})
			s.strand()
			s.startAPI()
			s.flushAll(server)
			s.awaitCrash(s.api, point)
			s.history.noteLossWithAPI()
			s.site.StartWorker()
			s.finish()
		})
	}
}

// The crowd has paused, so that it is the worker that reconciles.
func TestReconcilerDiesAtEachStepOfTheHandIn(t *testing.T) {
	t.Parallel()
	for _, point := range []string{"reconcile.called", "drain.recorded", "drain.committed", "reconcile.collected", "reconcile.raised"} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			server := testbed.Redis(t)
			s := open(t, setup{env: []string{"DOORBUSTER_REDIS_URL=" + server.URL}, coupons: everyKind[:1]})
			s.strand()
			s.sendCrowd()
			s.awaitAll("every shopper has an answer", &s.crowd)
			s.api.Signal(syscall.SIGSTOP)
			s.flushAll(server)
			doomed := s.site.Launch("worker", crashAt(point, 1))
			s.await("the roll is called", func() bool { return s.count(`SELECT last_value FROM roll_calls`) > 1 })
			s.api.Signal(syscall.SIGCONT)
			s.awaitCrash(doomed, point)
			s.site.StartWorker()
			s.close()
		})
	}
}

func TestWitnessThatWasGivenUpHandsInLate(t *testing.T) {
	t.Parallel()
	s, server := witnessedSale(t, setup{})
	s.strand()
	s.api.Signal(syscall.SIGSTOP)
	s.flushAll(server)
	s.site.StartWorker()
	s.await("units are set aside", func() bool { return s.count(`SELECT count(DISTINCT coupon_id) FROM set_aside`) == len(s.coupons) })
	s.history.noteLossWithAPI()
	s.api.Signal(syscall.SIGCONT)
	s.await("the claims are handed in", s.handedIn)
	// A user who has claimed again meanwhile keeps the new claim, and that is all.
	if lost := s.finish(); lost.claims != s.count(`SELECT count(*) FROM claims WHERE reason = 'limit_reached'`) {
		t.Errorf("%d claims were lost although their API lived", lost.claims)
	}
}

// split promotes a replica, and gives it a new API and the worker. The first API stays with the old primary.
func (s *sale) split(old *testbed.RedisServer, meanwhile func()) {
	s.t.Helper()
	host, port, _ := net.SplitHostPort(old.Addr)
	successor := testbed.Redis(s.t, "--replicaof", host, port)
	s.await("the replica is in step", func() bool {
		return strings.Contains(successor.Client.Info(s.t.Context(), "replication").Val(), "master_link_status:up")
	})
	s.flow() // a first replica changes the replication id
	s.stop(s.worker)
	must(s.t, successor.Client.Do(s.t.Context(), "replicaof", "no", "one").Err())
	s.flow("instant")
	meanwhile()
	s.site.Env = append(s.site.Env, "DOORBUSTER_REDIS_URL="+successor.URL)
	s.startAPI()
	s.site.StartWorker()
	s.flow()
	s.flow()
}

func TestTwoAPIsUseTwoPrimaries(t *testing.T) {
	t.Parallel()
	s, old := witnessedSale(t, setup{}, "--repl-diskless-sync-delay", "0")
	s.split(old, func() {})
	s.stop(s.api)
	s.history.noteLossWithAPI() // the old primary knows of no new batch
	if lost := s.finish(); lost != (losses{}) {
		t.Errorf("the split cost %+v, although both APIs reached PostgreSQL", lost)
	}
}

func TestAPIIsCutOffWithADeposedPrimary(t *testing.T) {
	t.Parallel()
	db := testbed.Postgres(t)
	link := testbed.Proxy(t, db.Addr)
	s, old := witnessedSale(t, setup{
		db: db, env: []string{strict}, apiEnv: []string{"DOORBUSTER_DATABASE_URL=" + strings.Replace(db.URL, db.Addr, link.Addr, 1)},
	}, "--repl-diskless-sync-delay", "0")
	s.split(old, link.Cut)
	s.api.Kill()
	s.history.noteLossWithAPI()
	s.wantSetAside(s.finish())
}

func TestUserMayNotPublish(t *testing.T) {
	t.Parallel()
	server := testbed.Redis(t)
	must(t, server.Client.Do(t.Context(), "acl", "setuser", "app", "on", ">pw", "~*", "+@all").Err())
	s := open(t, setup{env: []string{"DOORBUSTER_REDIS_URL=redis://app:pw@" + server.Addr}, coupons: []terms{everyKind[0], everyKind[1], everyKind[2]}})
	s.strand()
	s.flushAll(server)
	s.site.StartWorker()
	s.finishAfterLoss()
}

func TestWinnerAsksAgainWhileTheCouponIsArchived(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api, frozen := site.StartAPI(), site.StartAPI(freezeAt("reconcile.closed"))
	api.Sale("spring", `"reveal": "confirmed"`, 1)
	won := rig.As[claim](api.For("ann").Claim("spring").Want(http.StatusAccepted))
	var archiving sync.WaitGroup
	t.Cleanup(archiving.Wait)
	archiving.Go(func() { frozen.Admin().Delete("/v1/admin/coupons/spring") })
	testbed.Eventually(t, "the archive is half done", frozen.Crashed)

	var repeat rig.Answer
	testbed.Eventually(t, "the repeat is answered", func() bool {
		repeat = api.For("ann").Claim("spring")
		return repeat.Status != http.StatusServiceUnavailable
	})
	if got := rig.As[claim](repeat.Want(http.StatusOK)); got.ID != won.ID {
		t.Error(repeat)
	}
}
