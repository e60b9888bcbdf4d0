//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

// sale is an installation with coupons on sale and a crowd claiming them.
type sale struct {
	t       *testing.T
	host    *host
	site    *rig.Site
	seed    uint64
	db      *pgxpool.Pool
	coupons []*coupon
	api     *rig.Process // the first API
	worker  *rig.Process // the first worker
	history history

	mu   sync.Mutex
	apis []*rig.Process // those behind the front door

	crowd     sync.WaitGroup
	sendCrowd context.CancelFunc // home, once each shopper has an answer
}

// setup says how a sale differs from the usual one.
type setup struct {
	db       *testbed.Database // a new one, if nil
	env      []string          // names Redis, and overrides the rest
	apiEnv   []string          // for the first API alone
	coupons  []terms           // every kind, if nil
	noWorker bool
	seed     uint64 // the flag's, if zero
}

func envOf(server *testbed.RedisServer) []string {
	return []string{"DOORBUSTER_REDIS_URL=" + server.URL}
}

// through returns the URL of the server at addr, by way of a proxy.
func through(proxy *testbed.FaultProxy, url, addr string) string {
	return strings.Replace(url, addr, proxy.Addr, 1)
}

// usualSale opens a sale on one Redis that is started with args.
func (h *host) usualSale(args ...string) (*sale, *testbed.RedisServer) {
	h.t.Helper()
	server := h.redis(args...)
	return h.open(setup{env: envOf(server)}), server
}

// bare returns a sale that has its servers and nothing else.
func (h *host) bare() (*sale, *testbed.RedisServer) {
	h.t.Helper()
	server, db := h.redis(), testbed.Postgres(h.t)
	return &sale{t: h.t, host: h, site: rig.On(h.t, append(envOf(server), "DOORBUSTER_DATABASE_URL="+db.URL)...), db: db.Pool}, server
}

// open returns once every coupon is selling.
func (h *host) open(with setup) *sale {
	h.t.Helper()
	s := h.install(with)
	s.letCrowdIn()
	s.flow()
	return s
}

// install starts the programs and makes the coupons, without stock or crowd.
func (h *host) install(with setup) *sale {
	t := h.t
	t.Helper()
	with.seed = cmp.Or(with.seed, *seed)
	t.Logf("seed %d, INFO %s", with.seed, h.info)
	if with.db == nil {
		with.db = testbed.Postgres(t)
	}
	if with.coupons == nil {
		with.coupons = everyKind
	}
	env := append([]string{"DOORBUSTER_DATABASE_URL=" + with.db.URL, "DOORBUSTER_LOCK_LEASE=2s"}, with.env...)
	s := &sale{t: t, host: h, seed: with.seed, site: rig.On(t, env...), db: with.db.Pool}
	s.api = s.startAPI(with.apiEnv...)
	if !with.noWorker {
		s.worker = s.site.StartWorker()
	}
	for _, terms := range with.coupons {
		c := newCoupon(terms)
		s.api.Sale(c.id, c.fields(), 0)
		s.coupons = append(s.coupons, c)
	}
	t.Cleanup(s.explainFailure)
	return s
}

// explainFailure shows where each coupon's shoppers had got to.
func (s *sale) explainFailure() {
	const latest = 3
	if !s.t.Failed() {
		return
	}
	for _, c := range s.coupons {
		answers := slices.DeleteFunc(s.history.of(c), func(a answer) bool { return a.status == 0 })
		for _, a := range answers[max(0, len(answers)-latest):] {
			s.t.Logf("%s, lately: %v", c.id, a)
		}
	}
}

// startAPI starts an API behind the front door.
func (s *sale) startAPI(env ...string) *rig.Process {
	s.t.Helper()
	p := s.site.StartAPI(env...)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apis = append(s.apis, p)
	return p
}

func (s *sale) runningAPIs() []*rig.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apis = slices.DeleteFunc(s.apis, (*rig.Process).Exited)
	return slices.Clone(s.apis)
}

// door picks an API that is running, as a load balancer would, or nil.
func (s *sale) door() *rig.API {
	apis := s.runningAPIs()
	if len(apis) == 0 {
		return nil
	}
	return apis[rand.N(len(apis))].API
}

func (s *sale) coupon(id string) *coupon {
	return s.coupons[slices.IndexFunc(s.coupons, func(c *coupon) bool { return c.id == id })]
}

// flow waits until the named coupons, or all, have each given out a few more units.
func (s *sale) flow(ids ...string) {
	s.t.Helper()
	const few = 6
	marks := make(map[*coupon]int64)
	for _, c := range s.coupons {
		if len(ids) == 0 || slices.Contains(ids, c.id) {
			marks[c] = c.served.Load() + few
		}
	}
	for c, mark := range marks {
		s.await(c.id+" is selling", func() bool { return c.served.Load() >= mark })
	}
}

func (s *sale) await(what string, done func() bool) {
	s.t.Helper()
	testbed.Eventually(s.t, what, done)
}

// awaitRefusal waits until the crowd is refused for that reason once more.
func (s *sale) awaitRefusal(reason string) {
	s.t.Helper()
	before := s.history.refusals(reason)
	s.await("a shopper is refused as "+reason, func() bool { return s.history.refusals(reason) > before })
}

// awaitCrash proves that a process has died at its crash point.
func (s *sale) awaitCrash(p *rig.Process, point string) {
	s.t.Helper()
	s.await("the crash at "+point, func() bool { return p.Crashed() && p.Exited() })
}

// stop ends a process in good order.
func (s *sale) stop(p *rig.Process) {
	s.t.Helper()
	p.Signal(syscall.SIGTERM)
	s.await("the process has stopped", p.Exited)
}

// admin sends an admin's request until it gets an answer, which must be a success.
func (s *sale) admin(method, path, body string) (a rig.Answer) {
	s.t.Helper()
	s.await(method+" "+path+" is answered", func() bool {
		a = s.door().Admin().Do(method, path, body)
		return !worthRetrying(a)
	})
	if a.Status != http.StatusOK {
		a.Want(http.StatusCreated)
	}
	return a
}

// count returns the one number that a query yields.
func (s *sale) count(query string, args ...any) (n int) {
	s.t.Helper()
	// After a restart of PostgreSQL the pool holds dead connections.
	s.await("PostgreSQL answers "+query, func() bool { return s.db.QueryRow(s.t.Context(), query, args...).Scan(&n) == nil })
	return n
}

func (s *sale) generation(id string) int {
	s.t.Helper()
	return s.count(`SELECT generation FROM layouts WHERE coupon_id = $1`, id)
}

// awaitReconcile proves that a coupon has left that generation behind, and sells again.
func (s *sale) awaitReconcile(id string, generation int) {
	s.t.Helper()
	s.await(id+" is reconciled", func() bool { return s.generation(id) > generation })
	s.flow()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
