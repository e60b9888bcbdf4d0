package stock

import (
	"cmp"
	"strings"

	"doorbuster/internal/kit/wire"
)

// Win is a claim that costs nothing and needs no payment, with all that its queue entry says of it.
type Win struct {
	QueuedClaim
	Shard      Shard
	Generation int64
	Millis     int64 // when it was made
	Limit      int
	Conditions *Conditions // shared with its offer; may be nil
	Shown      bool
	Fresh      bool // made just now, so that its unit is where the shard has got to
}

// WinOf returns what a holder tells of its claim. That leaves out the address, and
// takes the lowest limit that allows the slot.
func WinOf(shard Shard, generation int64, user string, h Holder) Win {
	return Win{
		QueuedClaim: QueuedClaim{ID: h.ID, Unit: h.Unit, Slot: h.Slot, User: user, Key: strings.Clone(h.Key)}, // or it would keep the whole reply
		Shard:       shard, Generation: generation, Millis: h.ClaimedAt.UnixMilli(), Limit: h.Slot + 1, Shown: h.Shown,
	}
}

// Win returns what the offer and a holder tell of a claim.
func (o *Offer) Win(user string, h Holder, address int64) Win {
	w := WinOf(ShardOf(o.Coupon, user, o.Shards), o.Generation, user, h)
	w.Address, w.Limit, w.Conditions = address, max(w.Limit, o.Limit), &o.Conditions
	return w
}

// Entry returns a queue entry with this claim alone.
func (w Win) Entry() []byte {
	c := *cmp.Or(w.Conditions, &Conditions{})
	b := wire.AppendInt(wire.AppendInt([]byte{entryFormat, byte(c.kind())}, 6, 0), 6, w.Millis)
	b = append(b, claimsHead(w.Shard, Terms{Generation: w.Generation, Limit: w.Limit, Counted: !w.Shown}, c)...)
	b = wire.AppendInt(wire.AppendInt(b, 1, int64(w.Slot)), 6, w.Unit)
	b = wire.AppendString(b, 1, w.User)
	return (&Request{ID: w.ID, Key: w.Key, Address: w.Address}).appendTicket(b)
}
