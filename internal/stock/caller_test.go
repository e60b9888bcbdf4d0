package stock

import "testing"

// An API reads the terms afresh for each stale answer, so after an edit or a
// rebuild its requests carry several copies of them.
func TestCopiesOfAnOfferInOneCallShareTheirStock(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	offer := s.open("c", 1, Span{0, 200})
	copied, err := s.shards.Offer(t.Context(), "c")
	s.must(err)

	answers := s.call(newCaller(s.server.Client, "c"),
		Request{Offer: offer, User: "ann"}, Request{Offer: copied, User: "bob"}, Request{Offer: copied, User: "ann"})
	for i, want := range []struct {
		outcome Outcome
		unit    int64
	}{{Won, 0}, {Won, 1}, {Holds, 0}} {
		if got := answers[i]; got.Outcome != want.outcome || got.Holder.Unit != want.unit {
			t.Errorf("request %d: want %c with unit %d, got %c with unit %d", i, want.outcome, want.unit, got.Outcome, got.Holder.Unit)
		}
	}
}
