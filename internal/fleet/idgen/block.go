package idgen

import (
	"crypto/rand"
	"encoding/binary"
	"sync/atomic"
)

const (
	halfBits   = 11
	halfMask   = 1<<halfBits - 1
	suffixBits = 2 * halfBits
	blockSize  = 1 << suffixBits
	rounds     = 10 // as in NIST's FF1, a cipher for domains this small
)

// A block deals out the ids of one prefix in a secret order, without storing
// them: the nth suffix is n sent through a Feistel network. That is a
// permutation whatever its round functions are, and here they are tables of
// random bytes, so there is no seed to recover.
type block struct {
	prefix int64
	dealt  atomic.Uint64
	tables [rounds][2 << halfBits]byte // two bytes for each value of a half
}

func newBlock(prefix int64) *block {
	b := &block{prefix: prefix}
	for i := range b.tables {
		rand.Read(b.tables[i][:]) // documented never to fail
	}
	return b
}

// deal returns the next id, or false if the block is spent.
func (b *block) deal() (int64, bool) {
	n := b.dealt.Add(1) - 1
	if n >= blockSize {
		return 0, false
	}
	left, right := uint16(n>>halfBits&halfMask), uint16(n&halfMask)
	for i := range b.tables {
		left, right = right, (left^binary.LittleEndian.Uint16(b.tables[i][2*right:]))&halfMask
	}
	return b.prefix<<suffixBits | int64(left)<<halfBits | int64(right), true
}
