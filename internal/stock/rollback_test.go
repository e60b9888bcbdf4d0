package stock

import "testing"

// Older keys are put back on the same server, so its id does not tell.
func TestScriptClosesAShardThatIsBehindWhatItsCallerHasSeen(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	for name, goOn := range map[string]func(*Offer) *Offer{
		"an item": func(offer *Offer) *Offer {
			s.claim(offer, "ann")
			return offer
		},
		"an op": func(offer *Offer) *Offer {
			s.apply(offer.Coupon, Op{Kind: OpRemove, Spans: []Span{{0, 5}}})
			s.claim(offer, "ann")
			return offer
		},
		"a pause": func(offer *Offer) *Offer {
			s.setTerms(offer.Coupon, Terms{Paused: true})
			paused := s.claim(offer, "ann").Offer
			s.claim(paused, "ann")
			return paused
		},
		"an item under earlier terms": func(offer *Offer) *Offer {
			s.claim(offer, "ann")
			s.setTerms(offer.Coupon, Terms{Limit: 2})
			return s.claim(offer, "ann").Offer
		},
	} {
		offer := s.open(name, 1, Span{0, 5})
		restore := s.snapshot(Shard{Coupon: name}.allKeys()...)
		offer = goOn(offer)
		queued, unaware := len(s.queued(name)), s.offer(name)
		restore()

		got := outcomes(s.claim(offer, "bob"), s.claim(unaware, "bob"))
		if state := s.state(name); got != "UU" || state.Phase != Closed || len(s.queued(name)) != queued {
			t.Errorf("behind by %s: answered %s in state %+v", name, got, state)
		}
	}
}

func TestNewGenerationIsNotTakenForAShardThatIsBehind(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	ctx, old, shards := t.Context(), s.open("anew", 1, Span{0, 5}), ShardsOf("anew", 1)
	s.claim(old, "ann")
	rebuild := s.shards.NewRebuild()
	s.must(rebuild.Close(ctx, shards))
	s.must(rebuild.Reset(ctx, shards))
	s.must(rebuild.Load(ctx, shards[0], "ann", []LiveClaim{{ClaimedAt: goldenTime, ID: 1}}))
	s.must(rebuild.Begin(ctx, shards, 2))
	for i, op := range []Op{{Kind: OpTerms, Terms: &Terms{Generation: 2, Shards: 1, Limit: 1}}, {Kind: OpOpen}} {
		s.must(s.shards.Apply(ctx, shards[0], 2, int64(i+1), op))
	}
	stale := s.claim(old, "ann")
	if stale.Outcome != Stale {
		t.Fatalf("answered %+v", stale)
	}
	if got, state := outcomes(s.claim(stale.Offer, "ann")), s.state("anew"); got != "H" || !state.Open() || state.Claimed != 1 {
		t.Errorf("answered %s in state %+v", got, state)
	}
}

// Only a shard that does not read as open is ever reconciled.
func TestShardWhoseTermsAreLostOrOlderIsNotOpen(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.open("lost", 1, Span{0, 5})
	s.must(s.server.Client.Del(t.Context(), Shard{Coupon: "lost"}.terms()).Err())

	s.open("older", 1, Span{0, 5})
	restore := s.snapshot(Shard{Coupon: "older"}.terms())
	s.setTerms("older", Terms{Limit: 2})
	restore()

	for _, coupon := range []string{"lost", "older"} {
		if state := s.state(coupon); state.Open() {
			t.Errorf("%s: the state is %+v", coupon, state)
		}
	}
}
