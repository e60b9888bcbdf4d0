//go:build !race

package idgen

import (
	"testing"
)

func TestBulkOfABlockHoldsEachIDOnce(t *testing.T) {
	t.Parallel()
	b, seen := newBlock(firstPrefix), make([]bool, blockSize)
	for range blockSize {
		id, ok := b.deal()
		if !ok || id>>suffixBits != firstPrefix || seen[id%blockSize] {
			t.Fatalf("dealt %d, %v: outside the block, or a repeat", id, ok)
		}
		seen[id%blockSize] = true
	}
	if id, ok := b.deal(); ok {
		t.Errorf("a spent block dealt %d", id)
	}
}
