//go:build chaos

package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
	"doorbuster/lua"
)

var seeds = flag.Uint64("seeds", 3, "how many seeds TestSoak tries, from -seed on")

const (
	latestStart   = 1500 * time.Millisecond
	longestFault  = 4 * time.Second
	fileAge       = 300 * time.Millisecond
	fewestFaults  = 3
	furtherFaults = 3
	rebootOneIn   = 4 // seeds
)

// part is what a fault strikes. Faults of one part exclude each other.
type part uint8

const (
	theRedis part = 1 << iota
	theLinks
	thePostgres
	theWorker
	anAPI
	theAdmin
	theMachine = theRedis | thePostgres | theWorker | anAPI
)

// fault is something that goes wrong for a while.
type fault struct {
	name       string
	part       part
	begin, end func()
	note       func() // tells the judge what has become of Redis's data; may be nil
}

// stage is the servers of a soak, and the links to them.
type stage struct {
	*sale
	redis             *testbed.RedisServer
	postgres          *testbed.PostgresServer
	toRedis, toLedger *testbed.FaultProxy
}

func (s *stage) faults() []fault {
	signal := func(p *rig.Process, signal syscall.Signal) func() { return func() { p.Signal(signal) } }
	restartWorker, nothing := func() { s.site.Launch("worker") }, func() {}
	save := func() { must(s.t, s.redis.Save(s.t.Context()).Err()) }
	startPostgres := func() { s.postgres.Start(); s.db.Reset() }
	powerCut, boot := func() { s.powerCut(s.redis, s.postgres) }, func() { startPostgres(); s.redis.Start(); restartWorker() }
	var putBack func()
	return []fault{
		{"the machine reboots, and Redis is empty", theMachine, powerCut, boot, s.history.noteLoss},
		{"the machine reboots, and Redis has an older file", theMachine, func() { save(); time.Sleep(fileAge); powerCut() }, boot, s.noteRollback},
		{"Redis is wiped twice", theRedis, s.wipe, s.wipe, s.history.noteLoss},
		{"Redis restarts empty", theRedis, s.redis.Kill, s.redis.Start, s.history.noteLoss},
		{"Redis goes back to a snapshot", theRedis, save, func() { s.redis.Kill(); s.redis.Start() }, s.noteRollback},
		{"older keys are put back", theRedis, func() { putBack = keepKeys(s.t, s.redis) }, func() { putBack() }, s.history.noteQuietRollback},
		{"Redis hangs", theRedis, s.redis.Freeze, s.redis.Thaw, nil},
		{"Redis is cut off", theLinks, s.toRedis.Cut, s.toRedis.Mend, nil},
		{"replies are lost", theLinks, s.loseSomeReplies, nothing, nil},
		{"PostgreSQL is killed", thePostgres, s.postgres.Kill, startPostgres, nil},
		{"PostgreSQL is cut off", thePostgres, s.toLedger.Cut, s.toLedger.Mend, nil},
		{"the worker is killed", theWorker, signal(s.worker, syscall.SIGKILL), restartWorker, nil},
		{"the worker hangs", theWorker, signal(s.worker, syscall.SIGSTOP), signal(s.worker, syscall.SIGCONT), nil},
		{"an API is killed", anAPI, signal(s.api, syscall.SIGKILL), nothing, nil},
		{"an API hangs", anAPI, signal(s.api, syscall.SIGSTOP), signal(s.api, syscall.SIGCONT), nil},
		{"an API is stopped", anAPI, signal(s.api, syscall.SIGTERM), nothing, nil},
		{"coupons are rebuilt", theAdmin, s.toAll(http.MethodPost, "/rebuild", ""), s.toAll(http.MethodPost, "/rebuild", ""), nil},
		{"shards change", theAdmin, s.toAll(http.MethodPatch, "", `{"shards": 3}`), nothing, nil},
	}
}

func (s *stage) wipe() { must(s.t, s.redis.FlushAll(s.t.Context()).Err()) }

func (s *stage) loseSomeReplies() {
	loseReplies(s.toRedis, lua.Script("claim").Hash(), 8)
	loseReplies(s.toLedger, "commit", 4)
}

// toAll returns an admin's request about every coupon, whose answer may be any.
func (s *stage) toAll(method, path, body string) func() {
	return func() {
		for _, c := range s.coupons {
			if api := s.door(); api != nil {
				s.crowd.Go(func() { api.Admin().Do(method, c.path()+path, body) })
			}
		}
	}
}

// draw picks faults of several parts, Redis always among them.
func draw(random *rand.Rand, from []fault) (drawn []fault) {
	random.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	var struck part
	if random.IntN(rebootOneIn) == 0 {
		struck, drawn = theMachine, append(drawn, from[slices.IndexFunc(from, func(f fault) bool { return f.part == theMachine })])
	}
	for _, f := range from {
		if n := len(drawn); f.part != theMachine && f.part&struck == 0 && (n < fewestFaults || f.part == theRedis || random.IntN(furtherFaults+n) == 0) {
			struck, drawn = struck|f.part, append(drawn, f)
		}
	}
	return drawn
}

func TestSoak(t *testing.T) {
	t.Parallel()
	for n := *seed; n < *seed+*seeds; n++ {
		t.Run(fmt.Sprint("seed ", n), func(t *testing.T) {
			t.Parallel()
			soak(t, n)
		})
	}
}

func soak(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	h := newHost(t, []infoRight{infoAllowed, infoDenied}[random.IntN(2)])
	s := &stage{redis: h.redis(), postgres: testbed.PrivatePostgres(t)}
	s.toRedis, s.toLedger = testbed.Proxy(t, s.redis.Addr), testbed.Proxy(t, s.postgres.Addr)
	s.sale = h.open(setup{db: s.postgres.Database, seed: seed, env: []string{
		"DOORBUSTER_REDIS_URL=" + through(s.toRedis, s.redis.URL, s.redis.Addr),
		"DOORBUSTER_DATABASE_URL=" + through(s.toLedger, s.postgres.URL, s.postgres.Addr),
	}})
	s.startAPI()
	s.flow()

	type step struct {
		at time.Duration
		do func()
	}
	var steps []step
	drawn := draw(random, s.faults())
	for _, f := range drawn {
		at, lasts := time.Duration(random.Int64N(int64(latestStart))), time.Duration(random.Int64N(int64(longestFault)))
		steps = append(steps, step{at, f.begin}, step{at + lasts, f.end})
		t.Logf("%s at %v, for %v", f.name, at.Round(time.Millisecond), lasts.Round(time.Millisecond))
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	began := time.Now()
	for _, step := range steps {
		time.Sleep(step.at - time.Since(began))
		step.do()
	}
	if s.door() == nil { // after a reboot; any earlier, it could have waited for a link that was cut
		s.startAPI()
	}
	for _, f := range drawn {
		if f.note != nil {
			f.note()
		}
	}
	s.finish()
}
