package stock

import "doorbuster/internal/kit/wire"

// Phase is how far a shard is through a reconcile.
type Phase byte

// The phases, in their order. A shard that is missing has none.
const (
	Closed  Phase = 'c'
	Loading Phase = 'l' // its holders
	Filling Phase = 'f' // from its first ops
	Open    Phase = 'o'
)

const (
	serverSize  = 8
	tokenSize   = 8
	versionSize = 8
)

// Head is a shard's own account of itself. shared.lua packs it.
type Head struct {
	Phase      Phase
	Generation int64
	Op         int64 // the last op applied
	Sequence   int64 // of its last queue item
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
	r.Fixed(tokenSize)  // of the reconcile that closed it last
	h.Generation = r.Int(4)
	r.Fixed(versionSize) // of its terms
	h.Op, h.Sequence, h.Available, h.Claimed, h.Span = r.Int(6), r.Int(6), r.Int(6), r.Int(6), readSpan(r)
	h.Released, h.Arrived, h.SoldOut, h.Wanting = r.Int(4), r.Int(4), r.Bool(), r.Bool()
	if r.Err() != nil || r.More() {
		return Head{}
	}
	return h
}

// Open reports whether the shard serves claims.
func (h Head) Open() bool { return h.Phase == Open }

// TakesOps reports whether the shard is of that generation and open, or on its way there.
func (h Head) TakesOps(generation int64) bool {
	return h.Generation == generation && (h.Open() || h.Phase == Filling)
}
