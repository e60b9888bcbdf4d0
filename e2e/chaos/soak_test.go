//go:build chaos

package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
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
	fewestFaults  = 3
	furtherFaults = 3
)

// harm is what a fault can take away.
type harm uint8

const (
	redisData harm = 1 << iota
	anAPI
	postgres
)

// fault is something that goes wrong for a while. Faults of one part exclude each other.
type fault struct {
	name, part string
	harm       harm
	begin, end func()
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
	return []fault{
		{"Redis is wiped twice", "redis", redisData, s.wipe, s.wipe},
		{"Redis restarts empty", "redis", redisData, s.redis.Kill, s.redis.Start},
		{"Redis goes back to a snapshot", "redis", redisData, func() { must(s.t, s.redis.Save(s.t.Context()).Err()) }, func() { s.redis.Kill(); s.redis.Start() }},
		{"Redis hangs", "redis", 0, s.redis.Freeze, s.redis.Thaw},
		{"Redis is cut off", "link", 0, s.toRedis.Cut, s.toRedis.Mend},
		{"replies are lost", "link", 0, s.loseSomeReplies, nothing},
		{"PostgreSQL is killed", "postgres", postgres, s.postgres.Kill, func() { s.postgres.Start(); s.db.Reset() }},
		{"PostgreSQL is cut off", "postgres", postgres, s.toLedger.Cut, s.toLedger.Mend},
		{"the worker is killed", "worker", 0, signal(s.worker, syscall.SIGKILL), restartWorker},
		{"the worker hangs", "worker", 0, signal(s.worker, syscall.SIGSTOP), signal(s.worker, syscall.SIGCONT)},
		{"an API is killed", "api", anAPI, signal(s.api, syscall.SIGKILL), nothing},
		{"an API hangs", "api", anAPI, signal(s.api, syscall.SIGSTOP), signal(s.api, syscall.SIGCONT)},
		{"an API is stopped", "api", anAPI, signal(s.api, syscall.SIGTERM), nothing},
		{"coupons are rebuilt", "admin", 0, s.toAll(http.MethodPost, "/rebuild", ""), s.toAll(http.MethodPost, "/rebuild", "")},
		{"shards change", "admin", 0, s.toAll(http.MethodPatch, "", `{"shards": 3}`), nothing},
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
			s.crowd.Go(func() { s.door().Admin().Do(method, c.path()+path, body) })
		}
	}
}

// draw picks faults of several parts, Redis always among them.
func draw(random *rand.Rand, from []fault) (drawn []int, harms harm) {
	parts := make(map[string]bool)
	for _, i := range random.Perm(len(from)) {
		if n := len(drawn); !parts[from[i].part] && (n < fewestFaults || from[i].part == "redis" || random.IntN(furtherFaults+n) == 0) {
			parts[from[i].part], drawn, harms = true, append(drawn, i), harms|from[i].harm
		}
	}
	return drawn, harms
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
	s := &stage{sale: new(sale), redis: testbed.Redis(t), postgres: testbed.PrivatePostgres(t)}
	s.toRedis, s.toLedger = testbed.Proxy(t, s.redis.Addr), testbed.Proxy(t, s.postgres.Addr)
	env := []string{
		"DOORBUSTER_REDIS_URL=redis://" + s.toRedis.Addr,
		"DOORBUSTER_DATABASE_URL=" + strings.Replace(s.postgres.URL, s.postgres.Addr, s.toLedger.Addr, 1),
	}
	random := rand.New(rand.NewPCG(seed, 0))
	drawn, harms := draw(random, s.faults())
	if harms == redisData|anAPI|postgres { // the one corner that the default leaves open
		env = append(env, strict)
	}
	s.sale = open(t, setup{db: s.postgres.Database, env: env, seed: seed})
	s.startAPI()
	s.flow()

	type step struct {
		at time.Duration
		do func()
	}
	var steps []step
	for _, i := range drawn {
		f, at, lasts := s.faults()[i], time.Duration(random.Int64N(int64(latestStart))), time.Duration(random.Int64N(int64(longestFault)))
		steps = append(steps, step{at, f.begin}, step{at + lasts, f.end})
		t.Logf("%s at %v, for %v", f.name, at.Round(time.Millisecond), lasts.Round(time.Millisecond))
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	began := time.Now()
	for _, step := range steps {
		time.Sleep(step.at - time.Since(began))
		step.do()
	}
	switch {
	case harms&redisData != 0 && harms&anAPI != 0:
		s.history.noteLossWithAPI()
	case harms&redisData != 0:
		s.history.noteLoss()
	}
	s.finish()
}
