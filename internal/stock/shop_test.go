package stock

import (
	"strings"
	"sync/atomic"
	"testing"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const roomyQueue = 1 << 20

// shop drives one-shard coupons by hand, as the reconciler and the ops would.
type shop struct {
	t       *testing.T
	server  *testbed.RedisServer
	shards  Shards
	queues  Queues
	batcher *Batcher
	lastOp  map[string]int64
	lastID  atomic.Int64
}

func newShop(t *testing.T) *shop { return shopOn(t, testbed.Redis(t)) }

// shopOn empties the server, so that the inputs of a fuzz target can share one.
func shopOn(t *testing.T, server *testbed.RedisServer) *shop {
	s := &shop{t: t, server: server, lastOp: map[string]int64{}}
	s.must(server.FlushAll(t.Context()).Err())
	s.use(s.server.Client, roomyQueue)
	return s
}

// use has the shop work through another client, or with another bound on its queues.
func (s *shop) use(rdb *store.Redis, queueLimit int) {
	s.shards, s.queues, s.batcher = NewShards(rdb), NewQueues(rdb), NewBatcher(rdb, queueLimit, testbed.Logger(s.t))
	s.t.Cleanup(s.batcher.Close)
}

// userWithout returns a client that may do everything but what an ACL rule takes away.
func (s *shop) userWithout(name, rule string) *store.Redis {
	s.t.Helper()
	s.must(s.server.Client.Do(s.t.Context(), "acl", "setuser", name, "on", ">pw", "~*", "&*", "+@all", rule).Err())
	limited, err := store.OpenRedis(store.RedisConfig{URL: strings.Replace(s.server.URL, "//", "//"+name+":pw@", 1)})
	s.must(err)
	s.t.Cleanup(func() { limited.Close() })
	return limited
}

func (s *shop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) open(coupon string, limit int, spans ...Span) *Offer {
	s.t.Helper()
	return s.openWith(coupon, Terms{Limit: limit}, spans...)
}

// openWith builds a shard in three ops.
func (s *shop) openWith(coupon string, terms Terms, spans ...Span) *Offer {
	s.t.Helper()
	rebuild, first := s.shards.NewRebuild(), ShardsOf(coupon, 1)
	s.must(rebuild.Close(s.t.Context(), first))
	s.must(rebuild.Reset(s.t.Context(), first))
	s.must(rebuild.Begin(s.t.Context(), first, 1))
	s.lastOp[coupon] = 0
	s.setTerms(coupon, terms)
	if len(spans) > 0 {
		s.apply(coupon, Op{Kind: OpAdd, Spans: spans})
	} else {
		s.apply(coupon, Op{Kind: OpRestock})
	}
	s.apply(coupon, Op{Kind: OpOpen})
	return s.offer(coupon)
}

func (s *shop) setTerms(coupon string, terms Terms) {
	s.t.Helper()
	terms.Generation, terms.Shards, terms.Limit = 1, max(terms.Shards, 1), max(terms.Limit, 1)
	s.apply(coupon, Op{Kind: OpTerms, Terms: &terms})
}

func (s *shop) offer(coupon string) *Offer {
	s.t.Helper()
	offer, err := s.shards.Offer(s.t.Context(), coupon)
	s.must(err)
	return offer
}

func (s *shop) apply(coupon string, op Op) {
	s.t.Helper()
	s.lastOp[coupon]++
	s.must(s.shards.Apply(s.t.Context(), Shard{Coupon: coupon}, 1, s.lastOp[coupon], op))
}

func (s *shop) claim(offer *Offer, user string) Answer { return s.send(offer, Ticket{User: user}) }

// send gives a ticket an id unless it has one.
func (s *shop) send(offer *Offer, ticket Ticket) Answer {
	if ticket.ID == 0 {
		ticket.ID = s.lastID.Add(1)
	}
	answer, err := s.batcher.Claim(Request{Ticket: ticket, Offer: offer})
	if err != nil {
		s.t.Error(err)
	}
	return answer
}

func (s *shop) state(coupon string) State {
	s.t.Helper()
	states, err := s.shards.Inspect(s.t.Context(), ShardsOf(coupon, 1))
	s.must(err)
	return states[0]
}

// queued returns the items of a coupon's first shard.
func (s *shop) queued(coupon string) (items []Item) {
	s.t.Helper()
	shard := Shard{Coupon: coupon}
	for _, raw := range s.server.LRange(s.t.Context(), shard.Lane().Queue(), 0, -1).Val() {
		e, err := ParseItem(raw)
		s.must(err)
		if e.Shard == shard {
			items = append(items, e)
		}
	}
	return items
}

// units returns the units of a coupon's queued claims, in their order.
func (s *shop) units(coupon string) (units []int64) {
	s.t.Helper()
	for _, e := range s.queued(coupon) {
		for _, c := range e.Claims {
			units = append(units, c.Unit)
		}
	}
	return units
}

// snapshot returns a function that puts keys back as they are now.
func (s *shop) snapshot(keys ...string) (restore func()) {
	ctx, rdb, dumps := s.t.Context(), s.server.Client, map[string]string{}
	for _, key := range keys {
		if dump, err := rdb.Do(ctx, "dump", key).Text(); err == nil {
			dumps[key] = dump
		}
	}
	return func() {
		s.must(rdb.Del(ctx, keys...).Err())
		for key, dump := range dumps {
			s.must(rdb.Do(ctx, "restore", key, 0, dump).Err())
		}
	}
}

func ask(offer *Offer, user string) Request { return Request{Ticket: Ticket{User: user}, Offer: offer} }

// load makes requests a caller's next call, and gives each an id.
func (s *shop) load(c *caller, requests ...Request) []*waiter {
	c.sections, c.size = nil, 0
	waiting := make([]*waiter, len(requests))
	for i := range requests {
		requests[i].ID = s.lastID.Add(1)
		waiting[i] = &waiter{Request: requests[i], shard: &requests[i].Offer.shards[0]}
		c.add(waiting[i])
	}
	return waiting
}

// call puts requests through the script in exactly one call.
func (s *shop) call(c *caller, requests ...Request) (answers []Answer) {
	s.t.Helper()
	waiting := s.load(c, requests...)
	s.must(c.call())
	for _, w := range waiting {
		answers = append(answers, w.answer)
	}
	return answers
}

func newCaller(rdb *store.Redis, coupon string) *caller {
	lane := Shard{Coupon: coupon}.Lane()
	return &caller{rdb: rdb, queueLimit: roomyQueue, lane: lane, lastCall: lane.Key("call:" + coupon)}
}

func outcomes(answers ...Answer) (letters string) {
	for _, a := range answers {
		letters += string(a.Outcome)
	}
	return letters
}
