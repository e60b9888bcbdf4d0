package stock

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestScriptAgreesWithAModel(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	for seed := range uint64(40) {
		checkAgainstModel(s, rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("seed", seed))
	}
}

func checkAgainstModel(s *shop, r *rand.Rand, coupon string) {
	var spans []Span
	var free []int64
	for range 1 + r.IntN(12) {
		count := oneOf[int64](r, 1, 1, 1, 2, 63, 64, 65, 130)
		spans = append(spans, Span{int64(len(spans)) * 1000, count})
		for i := range count {
			free = append(free, spans[len(spans)-1].First+i)
		}
	}
	limit := 1 + r.IntN(3)
	offer, c, held := s.open(coupon, limit, spans...), newCaller(s.server.Client, coupon), map[string][]Holder{}
	lone := r.IntN(70) // these cut the runs into short ones
	for round := range lone + 4 {
		requests := make([]Request, 1)
		if round >= lone {
			requests = make([]Request, oneOf(r, 1, 2, 64, 65, 200))
		}
		for i := range requests {
			requests[i] = Request{
				Offer: offer, User: fmt.Sprint(r.IntN(300)), LookOnly: r.IntN(10) == 0,
				Key: DigestKey(oneOf(r, "", "", "a", "b")),
			}
		}
		for i, got := range s.call(c, requests...) {
			want := expect(requests[i], held[requests[i].User], free)
			if want.Outcome == Won {
				want.Holder.ID, want.Holder.ClaimedAt = got.Holder.ID, got.Holder.ClaimedAt
				held[requests[i].User], free = append(held[requests[i].User], want.Holder), free[1:]
			}
			if got != want {
				s.t.Fatalf("%s, request %d: got %+v, want %+v", coupon, i, got, want)
			}
		}
	}
	if state := s.state(coupon); state.Available != int64(len(free)) || state.Queued != Units(spans)-state.Available || state.Claimed != state.Queued {
		s.t.Fatalf("%s: state is %+v with %d free", coupon, state, len(free))
	}
}

func expect(r Request, held []Holder, free []int64) Answer {
	if i := slices.IndexFunc(held, func(h Holder) bool { return r.Offer.Limit == 1 || r.Key != "" && h.Key == r.Key }); i >= 0 {
		return Answer{Outcome: Repeat, Holder: held[i]}
	}
	switch {
	case len(held) == r.Offer.Limit:
		return Answer{Outcome: AtLimit}
	case len(free) == 0:
		return Answer{Outcome: SoldOut}
	case r.LookOnly:
		return Answer{Outcome: Looked}
	}
	return Answer{Outcome: Won, Holder: Holder{Unit: free[0], Slot: len(held), Shown: true, Key: r.Key, Code: codeOf(free[0])}}
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
