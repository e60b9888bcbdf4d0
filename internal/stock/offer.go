package stock

import (
	"fmt"
	"math"
	"sync/atomic"

	"doorbuster/internal/kit/wire"
)

// Offer is one version of a coupon's terms, ready for the batcher.
type Offer struct {
	Terms
	Coupon     string
	Conditions Conditions // with the round that is on

	version string
	rules   []byte
	shards  []offerShard
}

// offerShard is what every call for one shard of an offer repeats.
type offerShard struct {
	lane      Lane
	keys      []string
	name      string
	entryHead []byte
	sequence  *atomic.Int64 // the highest that the script has told of; a shard with less has gone back in time
}

// parseOffer returns the offer that holds at a time.
func parseOffer(coupon, encoded string, now int64) (*Offer, error) {
	terms, err := decodeTerms(encoded)
	if err != nil {
		return nil, fmt.Errorf("read the terms of %s: %w", coupon, err)
	}
	var round Round
	if terms.Schedule != nil {
		round = terms.Schedule.RoundAt(now)
		if round.Start == 0 {
			terms.StartsAt = round.Next
		}
	}
	return newOffer(coupon, termsVersion([]byte(encoded)), terms, round), nil
}

func newOffer(coupon, version string, terms Terms, round Round) *Offer {
	o := &Offer{Terms: terms, Coupon: coupon, version: version}
	o.Conditions = Conditions{Group: o.Group, ValidFor: o.ValidForSeconds, Round: round, Expiring: o.Detailed}
	o.rules = wire.AppendBool(o.rules, o.Paused)
	o.rules = wire.AppendInt(o.rules, 6, o.StartsAt)
	o.rules = wire.AppendInt(o.rules, 6, o.EndsAt)
	o.rules = wire.AppendInt(o.rules, 1, int64(o.Limit))
	o.rules = wire.AppendBool(o.rules, o.showsCode())
	o.rules = wire.AppendInt(o.rules, 1, int64(o.Shards))
	if o.Conditions.kind() == conditional {
		for _, n := range []int64{round.Start, round.Next, round.Allowance, int64(round.Limit), o.SellBy} {
			o.rules = wire.AppendInt(o.rules, 6, n)
		}
	}
	for _, shard := range ShardsOf(coupon, o.Shards) {
		o.shards = append(o.shards, offerShard{shard.Lane(), shard.keys(), shard.String(), claimsHead(shard, terms, o.Conditions), new(atomic.Int64)})
	}
	return o
}

// Waiver says which of a coupon's terms do not apply to one request. Nothing
// waives the want of stock, in a round too, or the end of an archived coupon.
type Waiver struct {
	Pause  bool
	Window bool // starts_at and ends_at
	Limit  bool // only an idempotency key then marks a repeat
	Price  bool // in points
	Hold   bool // it needs no payment
	Reveal bool // the code waits for the ledger, and the caller looks there for the outcome
}

// waiving keeps the version, by which the script knows that the rest is current.
func (o *Offer) waiving(w Waiver) *Offer {
	terms, round := o.Terms, o.Conditions.Round
	if w.Pause {
		terms.Paused = false
	}
	if w.Window && terms.EndsAt != Archived {
		terms.StartsAt, terms.EndsAt = 0, 0
	}
	if w.Price {
		terms.PointsCost = 0
	}
	if w.Hold {
		terms.HoldSeconds = 0
	}
	terms.Confirmed = terms.Confirmed || w.Reveal
	if w.Limit {
		terms.Limit, round.Limit = math.MaxUint8, 0 // the most that an entry can say
	}
	return newOffer(o.Coupon, o.version, terms, round).succeeding(o)
}

// succeeding keeps what an earlier offer of the same generation has seen of the shards.
func (o *Offer) succeeding(earlier *Offer) *Offer {
	if o.Generation == earlier.Generation {
		for i := range min(len(o.shards), len(earlier.shards)) {
			o.shards[i].sequence = earlier.shards[i].sequence
		}
	}
	return o
}
