package lock

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

const (
	historyClients = 4
	shortLease     = 60 * time.Millisecond
	clockSlack     = 2 * time.Millisecond // Redis rounds to milliseconds
	enoughOfEach   = 10
)

type scenario struct {
	servers int
	readers bool
	waits   bool
}

func TestHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]scenario{
		"mutex":               {servers: 1},
		"read-write":          {servers: 1, readers: true},
		"read-write, waiting": {servers: 1, readers: true, waits: true},
		"quorum":              {servers: 3, readers: true, waits: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			operations := record(t, s).checkable()
			if result := porcupine.CheckOperationsTimeout(lockModel, operations, time.Minute); result != porcupine.Ok {
				for _, op := range operations {
					t.Logf("%d..%d %+v", op.Call, op.Return, op.Input)
				}
				t.Fatalf("the check of %d operations gave %s", len(operations), result)
			}
		})
	}
}

// history is what the clients of one lock saw.
type history struct {
	scenario
	t      *testing.T
	origin time.Time
	ids    atomic.Int64

	expiries, reentries, lostReplies atomic.Int64

	mu         sync.Mutex
	operations []porcupine.Operation
	obscured   []porcupine.Operation // when the lock may be busy with no grant to show for it
}

// record runs the clients until enough of everything has happened.
func record(t *testing.T, s scenario) *history {
	h := &history{scenario: s, t: t, origin: time.Now()}
	db := testbed.Postgres(t)
	var servers []*testbed.RedisServer
	for range s.servers {
		server := testbed.Redis(t)
		check(t, acquireScript.Load(t.Context(), server.Client).Err())
		check(t, releaseScript.Load(t.Context(), server.Client).Err())
		servers = append(servers, server)
	}
	var (
		clients sync.WaitGroup
		enough  atomic.Bool
	)
	defer clients.Wait()
	defer enough.Store(true)
	for seed := range uint64(historyClients) {
		c := h.newClient(db, servers, seed)
		clients.Go(func() {
			for !enough.Load() {
				c.visit(t.Context(), 0, 0)
				time.Sleep(time.Duration(c.random.IntN(8)) * time.Millisecond)
			}
		})
	}
	testbed.Eventually(t, "the history has enough of everything", func() bool {
		return min(h.expiries.Load(), h.reentries.Load(), h.lostReplies.Load()) >= enoughOfEach
	})
	return h
}

func (h *history) now() int64 { return int64(time.Since(h.origin)) }

func (h *history) add(to *[]porcupine.Operation, e event, from, until int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*to = append(*to, porcupine.Operation{Input: e, Call: from, Return: until})
}

// checkable leaves out the refusals that the model cannot judge: those of a
// quorum, whose votes can split, and those that met a waiter or a slow call.
func (h *history) checkable() []porcupine.Operation {
	return slices.DeleteFunc(h.operations, func(op porcupine.Operation) bool {
		overlaps := func(o porcupine.Operation) bool { return o.Call <= op.Return && op.Call <= o.Return }
		return as[event](op.Input).refusal != nil && (h.servers > 1 || slices.ContainsFunc(h.obscured, overlaps))
	})
}

type historyClient struct {
	*history
	locker *Locker
	proxy  *testbed.FaultProxy // before one of the servers
	random *rand.Rand
	armed  int
}

func (h *history) newClient(db *testbed.Database, servers []*testbed.RedisServer, seed uint64) *historyClient {
	var quorum []*store.Redis
	for _, s := range servers {
		quorum = append(quorum, s.Client)
	}
	faulty := int(seed) % len(servers)
	proxy := testbed.Proxy(h.t, servers[faulty].Addr)
	quorum[faulty] = connect(h.t, store.RedisConfig{URL: "redis://" + proxy.Addr})
	config := Config{Quorum: quorum}
	if len(servers) == 1 {
		config = Config{Redis: quorum[0]}
	}
	locker := openLocker(h.t, db, config)
	if len(servers) > 1 {
		locker.patience = shortLease // a slow server can enlist a waiter that has left
	}
	return &historyClient{history: h, locker: locker, proxy: proxy, random: rand.New(rand.NewPCG(seed, 1))}
}

func (c *historyClient) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func (c *historyClient) perhapsLoseReply(s script) {
	if c.oneIn(5) && c.proxy.Faults() == c.armed {
		c.proxy.LoseReply(s.Hash())
		c.armed++
		c.lostReplies.Add(1)
	}
}

// visit asks for a grant, perhaps re-enters, and then unlocks or walks away.
func (c *historyClient) visit(ctx context.Context, owner, depth int) {
	e := event{grant: modelHold{id: int(c.ids.Add(1)), owner: owner, mode: Write}, reentry: depth > 0}
	if depth == 0 {
		e.grant.owner = e.grant.id
	}
	if c.readers && c.oneIn(2) {
		e.grant.mode = Read
	}
	lease := forever
	if c.oneIn(5) {
		lease = shortLease
	}
	asked := c.now()
	grant := c.ask(ctx, &e, lease)
	if grant == nil {
		return
	}
	earliest, latest := asked+int64(lease-clockSlack), c.now()+int64(lease+clockSlack)
	if c.servers > 1 {
		latest = math.MaxInt64 // a slow server's lease starts later
	}
	if depth < 2 && c.oneIn(3) {
		if lease == shortLease && c.oneIn(3) {
			time.Sleep(lease)
		}
		c.visit(context.WithoutCancel(grant.Context()), e.grant.owner, depth+1) // Redis must judge, not the context
	}
	e.end = true
	if lease == shortLease && !c.oneIn(4) {
		c.expiries.Add(1)
		c.add(&c.operations, e, earliest, latest)
		return
	}
	c.perhapsLoseReply(releaseScript)
	unlocking := c.now()
	if err := grant.Unlock(); err != nil && lease == forever {
		c.t.Errorf("a grant that cannot expire gave %v", err)
	}
	c.add(&c.operations, e, min(earliest, unlocking), min(latest, c.now()))
}

func (c *historyClient) ask(ctx context.Context, e *event, lease time.Duration) *Grant {
	var wait time.Duration
	if c.waits && c.oneIn(3) {
		wait = 20 * time.Millisecond
	}
	rw := c.locker.RWMutex("a", FixedLease(lease), MaxWait(wait))
	c.perhapsLoseReply(acquireScript)
	asked := c.now()
	grant, err := map[Mode]acquirer{Read: rw.RLock, Write: rw.Lock}[e.grant.mode](ctx)
	answered := c.now()

	tooSlow := errors.Is(err, ErrUnavailable) && lease == shortLease
	// In a call that outlasts its lease, a grant whose reply was lost can come and go unseen.
	if wait > 0 || tooSlow || answered-asked >= int64(lease-clockSlack) {
		c.add(&c.obscured, *e, asked, answered)
	}
	e.refusal = err
	if err == nil {
		e.grant.token = grant.Token()
		if e.reentry {
			c.reentries.Add(1)
		}
	}
	if !tooSlow {
		c.add(&c.operations, *e, asked, answered)
	}
	return grant
}
