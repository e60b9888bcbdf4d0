package stock

import (
	"math/bits"
	"math/rand/v2"
	"testing"
)

func TestSpanArithmeticAgreesWithSets(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	draw := func() (spans []Span, set uint64) {
		for range random.IntN(6) {
			s := Span{random.Int64N(50), random.Int64N(10)}
			spans, set = append(spans, s), set|(1<<s.Count-1)<<s.First
		}
		return Merge(spans), set
	}
	for range 2000 {
		a, inA := draw()
		b, inB := draw()
		for name, c := range map[string]struct {
			got  []Span
			want uint64
		}{"Merge": {a, inA}, "Subtract": {Subtract(a, b), inA &^ inB}, "Intersect": {Intersect(a, b), inA & inB}} {
			var covered uint64
			for unit := range int64(64) {
				if Covers(c.got, unit) {
					covered |= 1 << unit
				}
			}
			if covered != c.want || Units(c.got) != int64(bits.OnesCount64(c.want)) {
				t.Fatalf("%s of %v and %v is %v", name, a, b, c.got)
			}
		}
	}
}
