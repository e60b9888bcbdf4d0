package stock

import (
	"fmt"

	"doorbuster/internal/kit/wire"
)

// runCodes is the most codes in one member of a shard's stock. A member per
// code would cost 128 bytes each; packed, a 16-character code costs about 21.
const runCodes = 64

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
