package stock

import (
	"cmp"
	"slices"
	"sort"

	"doorbuster/internal/kit/wire"
)

// Span is a range of unit numbers. A span that is on sale never reaches over two batches.
type Span struct {
	First int64 `json:"first"`
	Count int64 `json:"count"`
}

// Last returns the span's highest unit.
func (s Span) Last() int64 { return s.First + s.Count - 1 }

func (s Span) end() int64 { return s.First + s.Count }

// Units returns the number of units in spans.
func Units(spans []Span) (n int64) {
	for _, s := range spans {
		n += s.Count
	}
	return n
}

// Bounds returns the first and the last unit of each span, as two columns for SQL.
func Bounds(spans []Span) (firsts, lasts []int64) {
	firsts, lasts = make([]int64, len(spans)), make([]int64, len(spans))
	for i, s := range spans {
		firsts[i], lasts[i] = s.First, s.Last()
	}
	return firsts, lasts
}

// Cut splits spans after their first n units.
func Cut(spans []Span, n int64) (head, tail []Span) {
	for i, s := range spans {
		if n == 0 {
			return spans[:i:i], spans[i:]
		}
		if s.Count > n {
			return append(spans[:i:i], Span{s.First, n}), append([]Span{{s.First + n, s.Count - n}}, spans[i+1:]...)
		}
		n -= s.Count
	}
	return spans, nil
}

// Merge returns the units of spans in order and in as few spans as possible. The
// functions below need spans that are in order and do not overlap.
func Merge(spans []Span) (merged []Span) {
	for _, s := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.First, b.First) }) {
		if n := len(merged); n > 0 && s.First <= merged[n-1].end() {
			merged[n-1].Count = max(merged[n-1].Count, s.end()-merged[n-1].First)
		} else if s.Count > 0 {
			merged = append(merged, s)
		}
	}
	return merged
}

// Covers reports whether a unit is in one of the spans.
func Covers(spans []Span, unit int64) bool {
	i := sort.Search(len(spans), func(i int) bool { return unit < spans[i].end() })
	return i < len(spans) && spans[i].First <= unit
}

// Subtract returns the parts of spans that lie outside others.
func Subtract(spans, others []Span) (rest []Span) {
	for _, s := range spans {
		for len(others) > 0 && others[0].end() <= s.First {
			others = others[1:]
		}
		from := s.First
		for _, other := range others {
			if other.First >= s.end() {
				break
			}
			if other.First > from {
				rest = append(rest, Span{from, other.First - from})
			}
			from = other.end()
		}
		if from < s.end() {
			rest = append(rest, Span{from, s.end() - from})
		}
	}
	return rest
}

// Intersect returns the parts of spans that lie within others.
func Intersect(spans, others []Span) []Span { return Subtract(spans, Subtract(spans, others)) }

func (s Span) appendTo(b []byte) []byte {
	return wire.AppendInt(wire.AppendInt(b, 6, s.First), 6, s.Count)
}

func readSpan(r *wire.Reader) Span { return Span{First: r.Int(6), Count: r.Int(6)} }

// ParseSpan reads one member of a shard's stock.
func ParseSpan(member string) (span Span, ok bool) {
	r := wire.NewReader(member)
	span = readSpan(r)
	return span, r.Err() == nil && !r.More() && span.Count > 0
}
