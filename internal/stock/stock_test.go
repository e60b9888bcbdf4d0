package stock

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestOneCallServesManyCouponsAndQueuesEachClaim(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	var offers []*Offer
	for i := range 48 {
		offers = append(offers, s.open(fmt.Sprint("c", i), 1, Span{0, 20}))
	}
	var won sync.Map
	var crowd sync.WaitGroup
	for i := range 48 * 25 {
		crowd.Go(func() {
			if a := s.claim(offers[i%48], fmt.Sprint(i)); a.Outcome == Won {
				won.Store(a.LiveClaim.ID, fmt.Sprint(offers[i%48].Coupon, " ", i, " ", a.LiveClaim.ClaimedAt))
			}
		})
	}
	crowd.Wait()

	queued := 0
	for lane := range Lane(Lanes) {
		for _, raw := range s.server.LRange(t.Context(), lane.Queue(), 0, -1).Val() {
			e, err := ParseItem(raw)
			s.must(err)
			for _, c := range e.Claims {
				if told, _ := won.LoadAndDelete(c.ID); told != fmt.Sprint(e.Shard.Coupon, " ", c.User, " ", e.At) {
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
		s := newShop(t)
		offer := s.open("late", 1)
		proxy := testbed.Proxy(t, s.server.Addr)
		impatient, err := store.OpenRedis(store.RedisConfig{URL: strings.Replace(s.server.URL, s.server.Addr, proxy.Addr, 1) + "?read_timeout=700ms"})
		s.must(err)
		defer impatient.Close()
		c := newCaller(impatient, "late")
		s.call(c, ask(offer, "loads-the-script"))

		deliver := proxy.Stall("unlucky")
		if a := s.call(c, ask(offer, "unlucky"))[0]; a.Outcome != SoldOut || proxy.Faults() != 1 {
			t.Fatalf("the resend gave %+v after %d faults", a, proxy.Faults())
		}
		if overtaken {
			s.call(c, ask(offer, "next"))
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
	s := newShop(t)
	ctx, rdb := t.Context(), s.server.Client
	for name, harm := range map[string]func(Shard){
		"wiped":     func(shard Shard) { rdb.Del(ctx, shard.Head()) },
		"emptied":   func(shard Shard) { rdb.Del(ctx, shard.Stock()) },
		"closed":    func(shard Shard) { s.must(s.shards.NewRebuild().Close(ctx, []Shard{shard})) },
		"elsewhere": func(shard Shard) { s.server.SetRange(ctx, shard.Head(), 1, strings.Repeat("0", serverSize)) },
		"damaged":   func(shard Shard) { s.server.Append(ctx, shard.Head(), "!") },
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
	s := newShop(t)
	old := s.open("edit", 1, Span{0, 5})
	s.setTerms("edit", Terms{StartsAt: time.Now().Add(time.Hour).UnixMilli()})
	s.must(s.server.ScriptFlush(t.Context()).Err())
	stale := s.claim(old, "ann")
	if stale.Outcome != Stale || s.claim(stale.Offer, "ann").Outcome != NotStarted {
		t.Errorf("answered %+v", stale)
	}
}

func TestQueueIsBoundedAndTrimmedByItsBytes(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.use(s.server.Client, 2)
	ctx, offer, lane := t.Context(), s.open("bound", 1, Span{0, 9}), Shard{Coupon: "bound"}.Lane()
	claimAll := func(users ...string) (got string) {
		for _, user := range users {
			got += string(s.claim(offer, user).Outcome)
		}
		return got
	}
	if got := claimAll("a", "b", "c", "a"); got != "WWOH" {
		t.Fatalf("outcomes are %s", got)
	}
	run, err := s.queues.Read(ctx, lane)
	s.must(err)
	head, err := ParseItem(run[0])
	s.must(err)
	for range 2 { // the second is a resend
		s.must(s.queues.Remove(ctx, lane, []Item{head}))
	}
	if got := claimAll("c", "d"); got != "WO" || s.state("bound").Queued != 2 {
		t.Errorf("outcomes are %s, in state %+v", got, s.state("bound"))
	}
}

func TestOpsApplyOnceAndInOrder(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	shard, add := Shard{Coupon: "ops"}, Op{Kind: OpAdd, Spans: []Span{{50_000, 1_000_000}}}
	offer := s.open("ops", 2, Span{0, 4096})
	for _, c := range []struct {
		generation, number int64
		want               error
	}{{1, 5, ErrUnsound}, {2, 4, ErrUnsound}, {1, 4, nil}, {1, 4, nil}} {
		if err := s.shards.Apply(t.Context(), shard, c.generation, c.number, add); !errors.Is(err, c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
	s.lastOp["ops"] = 4
	var crumbs []Span // more than one step removes
	for i := range int64(300) {
		crumbs = append(crumbs, Span{5000 + 2*i, 1})
	}
	s.apply("ops", Op{Kind: OpAdd, Spans: crumbs})
	first, second := s.claim(offer, "ann").LiveClaim, s.claim(offer, "ann").LiveClaim
	s.apply("ops", Op{Kind: OpRemove, Spans: []Span{{0, 3 * 4096}}})
	s.apply("ops", Op{Kind: OpFree, Frees: []Freed{{"ann", first.ID}, {"ann", first.ID}, {"nobody", second.ID}}})

	got := outcomes(s.claim(offer, "ann"), s.claim(offer, "ann"))
	state, units := s.state("ops"), s.units("ops")
	if got != "WL" || !slices.Equal(units, []int64{0, 1, 50_000}) || state.Available != 999_999 || state.Claimed != 2 {
		t.Errorf("got %s and the units %v, in state %+v", got, units, state)
	}
}

func TestUnitThatComesBackIsGivenOutNext(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	offer := s.open("back", 1, Span{0, 5})
	s.claim(offer, "ann")
	s.claim(offer, "bob")
	s.apply("back", Op{Kind: OpAdd, Spans: []Span{{0, 1}}})
	s.call(newCaller(s.server.Client, "back"), ask(offer, "cy"), ask(offer, "di"))
	if units := s.units("back"); !slices.Equal(units, []int64{0, 1, 0, 2}) {
		t.Errorf("the units are %v", units)
	}
}

func TestAdoptedHoldersCountOnceAndAreFound(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	offer, holders := s.open("alias", 2, Span{0, 5}), []LiveClaim{{goldenTime, 7, "k", 20}, {goldenTime, 8, "", 21}}
	for range 2 {
		s.apply("alias", Adoption("ann", holders))
	}
	if a, state := s.claim(offer, "ann"), s.state("alias"); a.Outcome != AtLimit || state.Claimed != 2 {
		t.Errorf("answered %+v in state %+v", a, state)
	}
	shard := Shard{Coupon: "alias"}
	found, err := s.shards.FindClaims(t.Context(), []Shard{{Coupon: "other"}, shard}, []string{"bob", "ann"})
	if err != nil || found[0] != nil || !slices.Equal(found[1], []FoundClaim{{holders[0], shard}, {holders[1], shard}}) {
		t.Errorf("found %+v: %v", found, err)
	}
}

func TestShardsAreNotEmptyWhileStockIsOnItsWay(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.open("donor", 1, Span{0, 1})
	offer, shards := s.open("receiver", 1), []Shard{{Coupon: "donor"}, {Coupon: "receiver"}}
	want := func(when string, want bool) {
		t.Helper()
		if empty, err := s.shards.Empty(t.Context(), shards); empty != want || err != nil {
			t.Errorf("%s: empty is %t: %v", when, empty, err)
		}
	}
	want("with stock", false)
	_, err := s.shards.Release(t.Context(), shards[0], s.state("donor"), 1, 1)
	s.must(err)
	want("once it is released", false)
	s.apply("receiver", Op{Kind: OpAdd, Spans: []Span{{0, 1}}})
	s.apply("receiver", Op{Kind: OpArrive})
	want("once it has arrived", false)
	s.claim(offer, "ann")
	want("once it is claimed", true)
	s.must(s.shards.NewRebuild().Close(t.Context(), shards[:1]))
	want("during a reconcile", false)
}

func TestReleaseMovesStockOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	offer, seen := s.open("give", 1, Span{0, 64}, Span{64, 36}), s.state("give")
	for _, want := range []int64{70, 0} { // the second is a resend
		if sent, err := s.shards.Release(t.Context(), Shard{Coupon: "give"}, seen, 3, 70); sent != want || err != nil {
			t.Fatalf("sent %d, want %d: %v", sent, want, err)
		}
	}
	s.claim(offer, "ann")
	e, next := s.queued("give")[0], s.units("give")
	if e.Receiver != 3 || e.Number != 1 || !slices.Equal(e.Spans, []Span{{0, 64}, {64, 6}}) || !slices.Equal(next, []int64{70}) {
		t.Errorf("released %+v, and then gave %+v", e, next)
	}
}

func TestOvertakenRebuildCanDoNothingMore(t *testing.T) {
	t.Parallel()
	s := newShop(t)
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
	s := newShop(t)
	offer := s.open("spring", 1, Span{First: 0, Count: 2})
	s.call(newCaller(s.server.Client, "spring"), ask(offer, "a"), ask(s.offer("spring"), "b"))
	if units := s.units("spring"); !slices.Equal(units, []int64{0, 1}) || s.state("spring").Available != 0 {
		t.Errorf("the units %v leave %+v", units, s.state("spring"))
	}
}
