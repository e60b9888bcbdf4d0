package stock

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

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

func newShop(t *testing.T, config BatcherConfig) *shop {
	server := testbed.Redis(t)
	s := &shop{t: t, server: server, shards: NewShards(server.Client), queues: NewQueues(server.Client), lastOp: map[string]int64{}}
	s.batcher = NewBatcher(server.Client, config, testbed.Logger(t))
	t.Cleanup(s.batcher.Close)
	return s
}

func (s *shop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) open(coupon string, limit int, spans ...Span) *Offer {
	s.t.Helper()
	rebuild, first := s.shards.NewRebuild(), ShardsOf(coupon, 1)
	s.must(rebuild.Close(s.t.Context(), first))
	s.must(rebuild.Reset(s.t.Context(), first))
	s.must(rebuild.Begin(s.t.Context(), first, 1))
	s.lastOp[coupon] = 0
	s.apply(coupon, Op{Kind: OpTerms, Terms: Terms{Generation: 1, Shards: 1, Limit: limit}.Encode()})
	s.apply(coupon, Op{Kind: OpAdd, Spans: spans})
	s.apply(coupon, Op{Kind: OpOpen})
	offer, err := s.shards.Offer(s.t.Context(), coupon)
	s.must(err)
	return offer
}

// codeOf gives codes of many lengths, past what one length byte holds.
func codeOf(unit int64) string { return fmt.Sprint(unit, strings.Repeat("é", int(unit*37%150))) }

func (s *shop) apply(coupon string, op Op) {
	s.t.Helper()
	var codes []string
	for _, span := range op.Spans {
		for unit := span.First; unit <= span.Last() && op.Kind == OpAdd; unit++ {
			codes = append(codes, codeOf(unit))
		}
	}
	s.lastOp[coupon]++
	s.must(s.shards.Apply(s.t.Context(), Shard{Coupon: coupon}, 1, s.lastOp[coupon], op, codes))
}

func (s *shop) claim(offer *Offer, user string) Answer {
	answer, err := s.batcher.Claim(Request{Offer: offer, User: user, ID: s.lastID.Add(1)})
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

// call puts requests through the script in exactly one call.
func (s *shop) call(c *caller, requests ...Request) []Answer {
	c.groups, c.size = nil, 0
	waiting := make([]*waiter, len(requests))
	for i, r := range requests {
		r.ID = s.lastID.Add(1)
		waiting[i] = &waiter{Request: r, shard: &r.Offer.shards[0]}
		c.add(waiting[i])
	}
	s.must(c.call())
	answers := make([]Answer, len(requests))
	for i, w := range waiting {
		answers[i] = w.answer
	}
	return answers
}

func newCaller(rdb *store.Redis, coupon string) *caller {
	lane := Shard{Coupon: coupon}.Lane()
	return &caller{rdb: rdb, config: BatcherConfig{QueueLimit: DefaultQueueLimit}, lane: lane, lastCall: lane.Key("call:" + coupon)}
}

func TestOneCallServesManyCouponsAndQueuesEachClaim(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	var offers []*Offer
	for i := range 48 {
		offers = append(offers, s.open(fmt.Sprint("c", i), 1, Span{0, 20}))
	}
	var won sync.Map
	var crowd sync.WaitGroup
	for i := range 48 * 25 {
		crowd.Go(func() {
			if a := s.claim(offers[i%48], fmt.Sprint(i)); a.Outcome == Won {
				won.Store(a.Holder.ID, fmt.Sprint(offers[i%48].Coupon, " ", i, " ", a.Holder.Unit))
			}
		})
	}
	crowd.Wait()

	queued := 0
	for lane := range Lane(Lanes) {
		for _, raw := range s.server.LRange(t.Context(), lane.Queue(), 0, -1).Val() {
			e, err := ParseEntry(raw)
			s.must(err)
			for _, c := range e.Claims {
				if told, _ := won.LoadAndDelete(c.ID); told != fmt.Sprint(e.Shard.Coupon, " ", c.User, " ", c.Unit) {
					t.Fatalf("queued %+v for %s, and told %v", c, e.Shard, told)
				}
				queued++
			}
		}
	}
	if queued != 48*20 {
		t.Errorf("%d claims are queued", queued)
	}
}

func TestStalledSendTakesNothingAfterItsResendWasAnswered(t *testing.T) {
	t.Parallel()
	for _, overtaken := range []bool{false, true} {
		s := newShop(t, BatcherConfig{})
		offer := s.open("late", 1)
		proxy := testbed.Proxy(t, s.server.Addr)
		impatient, err := store.OpenRedis(store.RedisConfig{URL: strings.Replace(s.server.URL, s.server.Addr, proxy.Addr, 1) + "?read_timeout=700ms"})
		s.must(err)
		defer impatient.Close()
		c := newCaller(impatient, "late")
		s.call(c, Request{Offer: offer, User: "loads-the-script"})

		deliver := proxy.Stall("unlucky")
		if a := s.call(c, Request{Offer: offer, User: "unlucky"})[0]; a.Outcome != SoldOut || proxy.Faults() != 1 {
			t.Fatalf("the resend gave %+v after %d faults", a, proxy.Faults())
		}
		if overtaken {
			s.call(c, Request{Offer: offer, User: "next"})
		}
		s.apply("late", Op{Kind: OpAdd, Spans: []Span{{0, 1}}})
		deliver()
		if state := s.state("late"); state.Available != 1 {
			t.Errorf("overtaken %t: the stalled send took a unit: %+v", overtaken, state)
		}
	}
}

func TestShardServesNothingUnlessItIsSound(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	ctx, rdb := t.Context(), s.server.Client
	for name, harm := range map[string]func(Shard){
		"wiped":     func(shard Shard) { rdb.Del(ctx, shard.Meta()) },
		"emptied":   func(shard Shard) { rdb.Del(ctx, shard.Stock()) },
		"closed":    func(shard Shard) { s.must(s.shards.NewRebuild().Close(ctx, []Shard{shard})) },
		"elsewhere": func(shard Shard) { rdb.HSet(ctx, shard.Meta(), "replid", strings.Repeat("0", 40)) },
	} {
		offer := s.open(name, 1, Span{0, 5})
		harm(Shard{Coupon: name})
		if a, state := s.claim(offer, "ann"), s.state(name); a.Outcome != Unsound || state.Open() || state.Queued > 0 {
			t.Errorf("%s: answered %+v in state %+v", name, a, state)
		}
	}
}

func TestStaleTermsAreAnsweredWithTheNewOnes(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	old := s.open("edit", 1, Span{0, 5})
	s.apply("edit", Op{Kind: OpTerms, Terms: Terms{Generation: 1, Shards: 1, Limit: 1, StartsAt: time.Now().Add(time.Hour).UnixMilli()}.Encode()})
	s.must(s.server.ScriptFlush(t.Context()).Err())
	stale := s.claim(old, "ann")
	if stale.Outcome != Stale || s.claim(stale.Offer, "ann").Outcome != NotStarted {
		t.Errorf("answered %+v", stale)
	}
}

func TestQueueIsBoundedAndTrimmedByItsBytes(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{QueueLimit: 2})
	ctx, offer, lane := t.Context(), s.open("bound", 1, Span{0, 9}), Shard{Coupon: "bound"}.Lane()
	outcomes := func(users ...string) (got string) {
		for _, user := range users {
			got += string(s.claim(offer, user).Outcome)
		}
		return got
	}
	if got := outcomes("a", "b", "c", "a"); got != "WWOH" {
		t.Fatalf("outcomes are %s", got)
	}
	run, err := s.queues.Read(ctx, lane)
	s.must(err)
	head, err := ParseEntry(run[0])
	s.must(err)
	for range 2 { // the second is a resend
		s.must(s.queues.Remove(ctx, lane, []Entry{head}))
	}
	if got := outcomes("c", "d"); got != "WO" || s.state("bound").Queued != 2 {
		t.Errorf("outcomes are %s, in state %+v", got, s.state("bound"))
	}
}

func TestOpsApplyOnceAndInOrder(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	shard, add := Shard{Coupon: "ops"}, Op{Kind: OpAdd, Counted: true, Spans: []Span{{50_000, 1_000_000}}}
	offer := s.open("ops", 2, Span{0, 4096})
	for _, c := range []struct {
		generation, number int64
		want               error
	}{{1, 5, ErrUnsound}, {2, 4, ErrUnsound}, {1, 4, nil}, {1, 4, nil}} {
		if err := s.shards.Apply(t.Context(), shard, c.generation, c.number, add, nil); !errors.Is(err, c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
	s.lastOp["ops"] = 4
	for _, first := range []int64{4096, 8192} { // more runs than one step removes
		s.apply("ops", Op{Kind: OpAdd, Spans: []Span{{first, 4096}}})
	}
	first, second := s.claim(offer, "ann").Holder, s.claim(offer, "ann").Holder
	s.apply("ops", Op{Kind: OpRemove, Spans: []Span{{0, 3 * 4096}}})
	s.apply("ops", Op{Kind: OpFree, Frees: []Freed{{"ann", first.ID}, {"ann", first.ID}, {"nobody", second.ID}}})

	again := s.claim(offer, "ann").Holder
	if state := s.state("ops"); again.Slot != 0 || again.Unit != 50_000 || again.Code != "" || state.Available != 999_999 || state.Claimed != 2 {
		t.Errorf("got %+v in state %+v", again, state)
	}
}

func TestReleaseMovesStockOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	offer, seen := s.open("give", 1, Span{0, 100}), s.state("give")
	for _, want := range []int64{70, 0} { // the second is a resend
		if sent, err := s.shards.Release(t.Context(), Shard{Coupon: "give"}, seen, 3, 70); sent != want || err != nil {
			t.Fatalf("sent %d, want %d: %v", sent, want, err)
		}
	}
	e, err := ParseEntry(s.server.Client.LIndex(t.Context(), Shard{Coupon: "give"}.Lane().Queue(), 0).Val())
	s.must(err)
	if next := s.claim(offer, "ann").Holder; e.Receiver != 3 || !slices.Equal(e.Spans, []Span{{0, 64}, {64, 6}}) || next.Code != codeOf(70) {
		t.Errorf("released %+v, and then gave %+v", e, next)
	}
}

func TestOvertakenRebuildCanDoNothingMore(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	slow, shards := s.shards.NewRebuild(), ShardsOf("race", 1)
	s.must(slow.Close(t.Context(), shards))
	offer := s.open("race", 1, Span{0, 1})
	s.must(s.shards.NewRebuild().Close(t.Context(), shards))
	for _, err := range []error{slow.Reset(t.Context(), shards), slow.Drop(t.Context(), shards), slow.Begin(t.Context(), shards, 9)} {
		if !errors.Is(err, ErrOvertaken) {
			t.Errorf("got %v", err)
		}
	}
	if state := s.state(offer.Coupon); state.Available != 1 {
		t.Errorf("state is %+v", state)
	}
}

// Stored keys depend on these, so they must never change.
func TestPlacementIsFixed(t *testing.T) {
	t.Parallel()
	if got := ShardOf("spring", "user-1", 8).Holders(); got != "doorbuster:{4ba}:spring:7:holders" {
		t.Errorf("the key is %s", got)
	}
	node, sixteenths := testbed.Redis(t, "--cluster-enabled", "yes"), make(map[int64]bool)
	for lane := range Lane(Lanes) {
		sixteenths[node.ClusterKeySlot(t.Context(), lane.Queue()).Val()/1024] = true
	}
	if len(sixteenths) != Lanes {
		t.Errorf("the lanes cover only these sixteenths of the slots: %v", sixteenths)
	}
}

func TestTwoCopiesOfAnOfferInOneCallShareNoUnit(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	offer := s.open("spring", 1, Span{First: 0, Count: 2})
	twin, err := s.shards.Offer(t.Context(), "spring")
	s.must(err)

	answers := s.call(newCaller(s.server.Client, "spring"), Request{Offer: offer, User: "a"}, Request{Offer: twin, User: "b"})
	if answers[0].Holder.Unit == answers[1].Holder.Unit || s.state("spring").Available != 0 {
		t.Errorf("answers %+v leave %+v", answers, s.state("spring"))
	}
}
