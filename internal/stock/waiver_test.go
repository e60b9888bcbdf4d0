package stock

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestWaiverLiftsOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	all, soon := Waiver{Pause: true, Window: true, Limit: true}, time.Now().Add(time.Hour).UnixMilli()
	for i, c := range []struct {
		terms Terms
		waive Waiver
		want  string // one user's outcomes for the keys a, b, b and c, with two units in stock
	}{
		{Terms{Paused: true}, Waiver{Window: true, Limit: true}, "PPPP"},
		{Terms{Paused: true}, Waiver{Pause: true}, "WHHH"},
		{Terms{StartsAt: soon}, Waiver{Pause: true, Limit: true}, "NNNN"},
		{Terms{StartsAt: soon}, Waiver{Window: true}, "WHHH"},
		{Terms{EndsAt: 2}, Waiver{Window: true}, "WHHH"},
		{Terms{EndsAt: Archived}, all, "EEEE"},
		{Terms{}, Waiver{Limit: true}, "WWHS"},
	} {
		coupon := fmt.Sprint("c", i)
		s.open(coupon, 1, Span{0, 2})
		c.terms.Generation, c.terms.Shards, c.terms.Limit = 1, 1, 1
		s.apply(coupon, Op{Kind: OpTerms, Terms: c.terms.Encode()})
		offer, err := s.shards.Offer(t.Context(), coupon)
		s.must(err)
		got := ""
		for _, key := range []string{"a", "b", "b", "c"} {
			answer, err := s.batcher.Claim(Request{Offer: offer, User: "ann", ID: s.lastID.Add(1), Key: key, Waive: c.waive})
			s.must(err)
			got += string(answer.Outcome)
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestRequestsWithOtherWaiversShareNeitherAUnitNorAWaiver(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	offer, arrivals := s.open("mixed", 1, Span{0, 9}), make(chan *waiter, 4)
	s.claim(offer, "ann")
	var waiting []*waiter
	for _, r := range []Request{{User: "ann", Waive: Waiver{Limit: true}}, {User: "ann"}, {User: "bob", Waive: Waiver{Pause: true}}, {User: "eve"}} {
		r.Offer, r.ID = offer.waiving(r.Waive), s.lastID.Add(1)
		w := &waiter{Request: r, shard: &r.Offer.shards[0], done: make(chan struct{}, 1)}
		waiting = append(waiting, w)
		arrivals <- w
	}
	newCaller(s.server.Client, "mixed").carry(<-arrivals, arrivals)

	var got []string
	for _, w := range waiting {
		got = append(got, fmt.Sprintf("%c%d", w.answer.Outcome, w.answer.Holder.Unit))
	}
	if !slices.Equal(got, []string{"W1", "H0", "W3", "W2"}) {
		t.Errorf("the outcomes and units are %v", got)
	}
}
