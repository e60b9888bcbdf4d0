package report

import (
	"context"
	"slices"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

const maxSellOuts = 100

// Timeline is the course of a whole sale.
type Timeline struct {
	Series
	Rush     *Series   `json:"rush,omitzero" doc:"The sale up to its first sell-out, if that fits into shorter steps."`
	SellOuts []SellOut `json:"sell_outs" nullable:"false" doc:"Oldest first; the first 100."`
}

// Opening is what put units on sale.
type Opening string

// The openings.
const (
	Start   Opening = "start"
	Round   Opening = "round"
	Restock Opening = "restock"
)

// SellOut is the first moment after an opening at which claims had all that was on sale.
type SellOut struct {
	After     Opening   `json:"after" enum:"start,round,restock"`
	OpenedAt  time.Time `json:"opened_at"`
	SoldOutAt time.Time `json:"sold_out_at"`
	Seconds   float64   `json:"seconds" doc:"From the opening to the sell-out."`
	Claimed   int64     `json:"claimed" doc:"Units that were in claims then, those of earlier openings too."`
}

// Timeline returns the course of a coupon's sale.
func (r *Reporter) Timeline(ctx context.Context, id string) (Timeline, error) {
	c, err := coupon.Get(ctx, r.db, id)
	if err != nil {
		return Timeline{}, err
	}
	s, err := r.readSale(ctx, &c)
	if err != nil {
		return Timeline{}, err
	}
	return r.timeline(ctx, s)
}

func (r *Reporter) timeline(ctx context.Context, s sale) (Timeline, error) {
	p := newReplay(s)
	if len(s.batches) == 0 {
		return p.timeline(), nil
	}
	if err := ledger.EachFlow(ctx, r.db, s.batches, p.add); err != nil {
		return Timeline{}, err
	}
	return p.timeline(), nil
}

// replay goes through a sale again, flow by flow, in memory that does not grow with its claims.
type replay struct {
	sale
	series    Series
	rush      Series
	sellOuts  []SellOut
	left      []int64 // by batch, the units that no claim has
	begun     []bool  // by batch, whether a claim has had one of its units
	claimed   int64
	firstWin  time.Time
	round     stock.Round
	stockGone bool // the last sell-out emptied the batches, and not just a round
}

func newReplay(s sale) *replay {
	p := &replay{sale: s, series: newSeries(), sellOuts: []SellOut{}, begun: make([]bool, len(s.batches))}
	for _, b := range s.batches {
		p.left = append(p.left, b.Size-s.setAside(b))
	}
	return p
}

func (p *replay) timeline() Timeline {
	t := Timeline{Series: p.series, SellOuts: p.sellOuts}
	if len(p.rush.Steps) > 0 && p.rush.Seconds < t.Seconds {
		t.Rush = &p.rush
	}
	return t
}

func (p *replay) add(f ledger.Flow) {
	p.left[f.Batch] += f.Returned - f.Won - f.Expired
	p.claimed += f.Won - f.Returned
	if f.Won+f.Returned > 0 {
		p.series.add(f.At, f.Won, f.Returned)
	}
	if f.Won == 0 || len(p.sellOuts) == maxSellOuts {
		return
	}
	if p.firstWin.IsZero() {
		p.firstWin = f.At
	}
	p.begun[f.Batch] = true
	stockGone := p.left[f.Batch] <= 0 && !p.anyOnSale(f.At)
	if roundStart := p.roundStart(f.At); stockGone || !roundStart.IsZero() && p.claimed >= p.round.Allowance {
		p.sellOut(f.At, roundStart, stockGone)
	}
}

// anyOnSale reports whether a batch that was online at a time had a unit left.
func (p *replay) anyOnSale(at time.Time) bool {
	for i, b := range p.batches {
		if p.left[i] > 0 && (p.begun[i] || reached(b.OnlineAt, at)) && !reached(b.OfflineAt, at) {
			return true
		}
	}
	return false
}

// roundStart moves on to the round that was on at a time, and returns its start. That is zero without rounds, and for the rounds
// before an edit, which the coupon has forgotten.
func (p *replay) roundStart(at time.Time) time.Time {
	if p.coupon.Schedule != nil && at.UnixMilli() >= p.round.Next {
		p.round = p.coupon.Schedule.RoundAt(at.UnixMilli())
	}
	if p.round.Start == 0 || p.round.Start > at.UnixMilli() {
		return time.Time{}
	}
	return time.UnixMilli(p.round.Start)
}

// sellOut notes that nothing was left to claim at a time, unless only returned units have been sold since the last sell-out.
func (p *replay) sellOut(at, roundStart time.Time, stockGone bool) {
	after, opened := p.opening(at, roundStart)
	if opened.IsZero() {
		return
	}
	if len(p.sellOuts) == 0 {
		p.rush = Series{Seconds: p.series.Seconds, Steps: slices.Clone(p.series.Steps)}
	}
	if opened.After(at) { // claims have Redis's time, and batches PostgreSQL's
		opened = at
	}
	opened = opened.Truncate(time.Millisecond)
	p.stockGone = stockGone
	p.sellOuts = append(p.sellOuts, SellOut{
		After: after, OpenedAt: opened.UTC(), SoldOutAt: at.UTC(), Seconds: float64(at.UnixMilli()-opened.UnixMilli()) / 1000, Claimed: p.claimed,
	})
}

// opening returns what put on sale the units that were gone at a time, and when. The time is zero if nothing did since the last sell-out.
func (p *replay) opening(at, roundStart time.Time) (Opening, time.Time) {
	if len(p.sellOuts) == 0 {
		if !roundStart.IsZero() {
			return Round, later(roundStart, p.firstOnlineAfter(time.Time{}))
		}
		if reached(p.coupon.StartsAt, at) {
			return Start, later(*p.coupon.StartsAt, p.firstOnlineAfter(time.Time{}))
		}
		return Start, p.firstWin
	}
	last := p.sellOuts[len(p.sellOuts)-1].SoldOutAt
	if p.stockGone {
		if restocked := p.firstOnlineAfter(last); restocked.IsZero() || restocked.After(roundStart) {
			return Restock, restocked
		}
	}
	if roundStart.After(last) {
		return Round, roundStart
	}
	return "", time.Time{}
}

// firstOnlineAfter returns when the first of the batches that have had claims went online after a time, or zero.
func (p *replay) firstOnlineAfter(t time.Time) (first time.Time) {
	for i, b := range p.batches {
		if p.begun[i] && b.OnlineAt != nil && b.OnlineAt.After(t) && (first.IsZero() || b.OnlineAt.Before(first)) {
			first = *b.OnlineAt
		}
	}
	return first
}

func reached(moment *time.Time, now time.Time) bool { return moment != nil && !moment.After(now) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
