package stock

import (
	"fmt"

	"doorbuster/internal/kit/wire"
)

// runCodes is the most codes in one member of a shard's stock. A member per
// code would cost 128 bytes each; packed, a 16-character code costs about 21.
const runCodes = 64

// Span is a range of unit numbers within one batch.
type Span struct {
	First int64 `json:"first"`
	Count int64 `json:"count"`
}

// Last returns the span's highest unit.
func (s Span) Last() int64 { return s.First + s.Count - 1 }

// Units returns the number of units in spans.
func Units(spans []Span) (n int64) {
	for _, s := range spans {
		n += s.Count
	}
	return n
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

// Run is a span with its codes, one per unit, or with none if it is counted.
type Run struct {
	Span
	Codes []string
}

// Runs pairs spans with their codes, which come in the spans' order. Counted
// spans have none.
func Runs(spans []Span, codes []string) []Run {
	var runs []Run
	for _, s := range spans {
		if codes == nil {
			runs = append(runs, Run{Span: s})
			continue
		}
		for first := s.First; first <= s.Last(); first += runCodes {
			n := min(runCodes, s.Last()-first+1)
			runs, codes = append(runs, Run{Span{first, n}, codes[:n]}), codes[n:]
		}
	}
	return runs
}

func (r Run) encode() []byte {
	b := wire.AppendInt(wire.AppendInt(nil, 6, r.First), 6, r.Count)
	for _, code := range r.Codes {
		b = wire.AppendString(b, 2, code)
	}
	return b
}

func readSpan(r *wire.Reader) Span { return Span{First: r.Int(6), Count: r.Int(6)} }

// ParseRun reads one member of a shard's stock.
func ParseRun(member string) (Run, error) {
	r := wire.NewReader(member)
	run := Run{Span: readSpan(r)}
	for r.More() {
		run.Codes = append(run.Codes, r.Text(2))
	}
	if err := r.Err(); err != nil {
		return Run{}, fmt.Errorf("read a run: %w", err)
	}
	return run, nil
}
