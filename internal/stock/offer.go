package stock

import (
	"encoding/json"
	"fmt"
	"sync/atomic"

	"doorbuster/internal/kit/wire"
)

// Offer is one version of a coupon's terms, ready for the batcher.
type Offer struct {
	Terms
	Coupon string
	Round  Round // the current round; zero if the coupon has no rounds

	version string
	rules   []byte
	shards  []offerShard
}

// offerShard holds the keys and arguments that are the same in every call for one shard of an offer.
type offerShard struct {
	lane Lane
	name string
	item []byte // the constant part of its queue items
	seen *seen

	head, terms, stock, holders string // its keys
}

// seen is the latest op and sequence that the script has reported to this process for a shard. Each call sends them back, so that the
// script notices a shard that has lost writes.
type seen struct{ op, sequence atomic.Int64 }

// parseOffer decodes a shard's terms into an offer, with the round that is on at now, in Unix milliseconds.
func parseOffer(coupon, encoded string, now int64) (*Offer, error) {
	o := &Offer{Coupon: coupon, version: encoded[:min(versionSize, len(encoded))]}
	if err := json.Unmarshal([]byte(encoded[len(o.version):]), &o.Terms); err != nil {
		return nil, fmt.Errorf("read the terms of %s: %w", coupon, err)
	}
	if o.Schedule != nil {
		o.Round = o.Schedule.RoundAt(now)
		if o.Round.Start == 0 {
			o.StartsAt = o.Round.Next
		}
	}
	o.rules = o.packRules()
	for _, shard := range ShardsOf(coupon, o.Shards) {
		item := Item{Kind: Claims, Shard: shard, Generation: o.Generation, Conditions: o.conditions()}
		o.shards = append(o.shards, offerShard{
			lane: shard.Lane(), name: shard.String(), item: item.appendConstant(nil), seen: new(seen),
			head: shard.Head(), terms: shard.terms(), stock: shard.Stock(), holders: shard.Holders(),
		})
	}
	return o, nil
}

// packRules returns the terms that the script enforces.
func (o *Offer) packRules() []byte {
	b := wire.AppendBool([]byte(o.version), o.Paused)
	b = wire.AppendInt(b, 6, o.StartsAt)
	b = wire.AppendInt(b, 6, o.EndsAt)
	b = wire.AppendInt(b, 1, int64(o.Limit))
	b = wire.AppendInt(b, 1, int64(o.Shards))
	var early int64
	if o.EarlyAccess != nil {
		early = o.EarlyAccess.StartsAt.UnixMilli()
	}
	if o.Schedule != nil || o.SellBy > 0 || early > 0 {
		for _, n := range []int64{o.Round.Start, o.Round.Next, o.Round.Allowance, int64(o.Round.Limit), o.SellBy, early} {
			b = wire.AppendInt(b, 6, n)
		}
	}
	return b
}

func (o *Offer) conditions() Conditions {
	c := Conditions{
		Limit: o.Limit, PointsCost: o.PointsCost, HoldSeconds: o.HoldSeconds, ValidForSeconds: o.ValidForSeconds, Group: o.Group, Round: o.Round,
	}
	if o.PerIPLimit != nil {
		c.PerIPLimit = *o.PerIPLimit
	}
	return c
}

// LaneOf returns the lane through which a user's claims go.
func (o *Offer) LaneOf(user string) Lane { return o.shardOf(user).lane }

func (o *Offer) shardOf(user string) *offerShard {
	return &o.shards[ShardOf(o.Coupon, user, o.Shards).Index]
}

// succeeding returns o after giving it the earlier offer's seen, if both are of the same generation. An edit of the terms thus does
// not interrupt the check for lost writes.
func (o *Offer) succeeding(earlier *Offer) *Offer {
	if o.Generation == earlier.Generation {
		for i := range min(len(o.shards), len(earlier.shards)) {
			o.shards[i].seen = earlier.shards[i].seen
		}
	}
	return o
}
