package stock

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestScriptAgreesWithAModel(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for seed := range uint64(40) {
		checkAgainstModel(s, rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("seed", seed))
	}
}

func checkAgainstModel(s *shop, r *rand.Rand, coupon string) {
	var spans []Span
	var free []int64
	for range 1 + r.IntN(200) {
		count := oneOf[int64](r, 1, 1, 1, 1, 1, 1, 2, oneOf[int64](r, 1, 3, 127, 128, 129))
		spans = append(spans, Span{int64(len(spans)) * 1000, count})
		for i := range count {
			free = append(free, spans[len(spans)-1].First+i)
		}
	}
	offer, c, held := s.open(coupon, 1+r.IntN(3), spans...), newCaller(s.server.Client, coupon), map[string][]LiveClaim{}
	var proposed, queued []QueuedClaim
	for range 20 {
		requests := make([]Request, oneOf(r, 1, 1, 2, 64, maxCallClaims))
		for i := range requests {
			requests[i] = Request{Offer: offer, Ticket: randomTicket(r)}
		}
		for i, got := range s.call(c, requests...) {
			ticket := requests[i].Ticket
			want := expect(requests[i], held[ticket.User], len(free))
			if want.Outcome == Won {
				want.LiveClaim.ClaimedAt = got.LiveClaim.ClaimedAt
				holder := want.LiveClaim
				holder.Unit = free[0]
				held[ticket.User] = append(held[ticket.User], holder)
				proposed, free = append(proposed, QueuedClaim{Ticket: ticket, Unit: free[0]}), free[1:]
			}
			if got != want {
				s.t.Fatalf("%s, request %d: got %+v, want %+v", coupon, i, got, want)
			}
		}
	}
	items := s.queued(coupon)
	for i, e := range items {
		if queued = append(queued, e.Claims...); e.Sequence != int64(i+1) || e.Encode() != e.Raw {
			s.t.Fatalf("%s: item %d is %+v, which Go writes as %q", coupon, i, e, e.Encode())
		}
	}
	if !reflect.DeepEqual(queued, proposed) {
		s.t.Fatalf("%s: queued %+v, want %+v", coupon, queued, proposed)
	}
	state := s.state(coupon)
	if state.Available != int64(len(free)) || state.Queued != int64(len(queued)) || state.Claimed != state.Queued || state.Sequence != int64(len(items)) {
		s.t.Fatalf("%s: state is %+v with %d free", coupon, state, len(free))
	}
}

func randomTicket(r *rand.Rand) Ticket {
	return Ticket{
		Flags: oneOf(r, 0, 0, 0, 0, 0, 0, Looks, Granted, Granted|Paid, Paid), User: fmt.Sprint(r.IntN(300)),
		Key: DigestKey(oneOf(r, "", "", "a", "b")), Address: oneOf(r, 0, r.Int64()), Order: oneOf(r, "", "order-é"),
	}
}

func expect(r Request, held []LiveClaim, free int) Answer {
	limited := !r.Flags.Has(Granted)
	if i := slices.IndexFunc(held, func(h LiveClaim) bool { return r.Key != "" && h.Key == r.Key }); i >= 0 {
		return Answer{Outcome: Repeat, LiveClaim: held[i]}
	}
	switch {
	case limited && r.Offer.Limit == 1 && len(held) > 0:
		return Answer{Outcome: Repeat, LiveClaim: held[0]}
	case limited && len(held) >= r.Offer.Limit:
		return Answer{Outcome: AtLimit}
	case free == 0:
		return Answer{Outcome: SoldOut}
	case r.Flags.Has(Looks):
		return Answer{Outcome: Looked}
	}
	return Answer{Outcome: Won, LiveClaim: LiveClaim{ID: r.ID, Key: r.Key}}
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
