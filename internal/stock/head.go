package stock

import "doorbuster/internal/kit/wire"

// Phase is how far a shard is through a reconcile.
type Phase byte

// The phases, in their order. A shard that is missing has none.
const (
	Closed  Phase = 'c'
	Loading Phase = 'l' // the live claims are being loaded
	Filling Phase = 'f' // the first ops are giving the shard its terms and stock
	Open    Phase = 'o'
)

const (
	serverSize  = 8
	tokenSize   = 8
	versionSize = 8
)

// Head is a shard's phase, its counters and its lowest span, which shared.lua packs into one string.
type Head struct {
	Phase      Phase
	Generation int64
	Op         int64 // the last op applied
	Sequence   int64 // the number of the last queue item that the shard made
	Available  int64
	Claimed    int64
	Span       Span  // its lowest units, which are given out next
	Released   int64 // how often it has sent stock to another shard
	Arrived    int64 // how often stock has come from one
	SoldOut    bool  // it was told that every shard is empty
	Wanting    bool  // it was asked for a unit and had none
}

// ParseHead returns the zero Head for one that is missing or damaged.
func ParseHead(packed string) Head {
	r := wire.NewReader(packed)
	h := Head{Phase: Phase(r.Byte())}
	r.Fixed(serverSize) // the id of the server on which it was built
	r.Fixed(tokenSize)  // the token of the last reconcile that closed the shard
	h.Generation = r.Int(4)
	r.Fixed(versionSize) // the version of the shard's terms
	h.Op, h.Sequence, h.Available, h.Claimed, h.Span = r.Int(6), r.Int(6), r.Int(6), r.Int(6), readSpan(r)
	h.Released, h.Arrived, h.SoldOut, h.Wanting = r.Int(4), r.Int(4), r.Bool(), r.Bool()
	if r.Err() != nil || r.More() {
		return Head{}
	}
	return h
}

// Open reports whether the shard serves claims.
func (h Head) Open() bool { return h.Phase == Open }

// TakesOps reports whether the shard accepts the ops of a generation: it must be of that generation, and either open or being filled.
func (h Head) TakesOps(generation int64) bool {
	return h.Generation == generation && (h.Open() || h.Phase == Filling)
}
