package stock

import (
	"math/bits"
	"math/rand/v2"
	"reflect"
	"testing"
)

func TestSpanArithmeticAgreesWithSets(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	draw := func() (spans []Span, set uint64) {
		for range random.IntN(6) {
			s := Span{random.Int64N(50), random.Int64N(10)}
			spans, set = append(spans, s), set|(1<<s.Count-1)<<s.First
		}
		return Merge(spans), set
	}
	for range 2000 {
		a, inA := draw()
		b, inB := draw()
		for name, c := range map[string]struct {
			got  []Span
			want uint64
		}{"Merge": {a, inA}, "Subtract": {Subtract(a, b), inA &^ inB}, "Intersect": {Intersect(a, b), inA & inB}} {
			var covered uint64
			for unit := range int64(64) {
				if Covers(c.got, unit) {
					covered |= 1 << unit
				}
			}
			if covered != c.want || Units(c.got) != int64(bits.OnesCount64(c.want)) {
				t.Fatalf("%s of %v and %v is %v", name, a, b, c.got)
			}
		}
	}
}

func TestWinMakesTheEntryThatTheScriptQueued(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	offer := s.open("spring", 1, Span{7, 5})
	won, err := s.batcher.Claim(Request{Offer: offer, User: "ann", ID: 42, Key: DigestKey("k"), Address: 9})
	s.must(err)
	run, err := NewQueues(s.server.Client).Read(t.Context(), Shard{Coupon: "spring"}.Lane())
	s.must(err)
	queued, err := ParseEntry(run[0])
	s.must(err)
	made, err := ParseEntry(string(offer.Win("ann", won.Holder, 9).Entry()))
	s.must(err)
	if made.Raw, made.Sequence = queued.Raw, queued.Sequence; !reflect.DeepEqual(made, queued) {
		t.Errorf("made %+v, and the script %+v", made, queued)
	}
}

func TestShardThatGoesBackInTimeOnOneServerBreaks(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	offer, ctx, shard := s.open("spring", 1, Span{0, 5}), t.Context(), Shard{Coupon: "spring"}
	s.claim(offer, "ann")
	earlier := s.server.Client.Do(ctx, "dump", shard.Meta()).Val()
	s.claim(offer, "bob")
	s.must(s.server.Client.Do(ctx, "restore", shard.Meta(), 0, earlier, "replace").Err())
	if got := s.claim(offer, "eve"); got.Outcome != Unsound || s.state("spring").Intact(1) {
		t.Errorf("got %+v from %+v", got, s.state("spring"))
	}
}
