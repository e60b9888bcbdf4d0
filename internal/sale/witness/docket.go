package witness

import (
	"slices"
	"time"

	"doorbuster/internal/stock"
)

// tickLength is the rest between a witness's passes, and the unit in which it measures demand.
const tickLength = 500 * time.Millisecond

// tick counts periods of tickLength.
type tick int64

const (
	// A mark reaches as far ahead as the shard has moved in the last demandTicks, and
	// nowhere after idleTicks without a claim.
	demandTicks = 4
	idleTicks   = 3
	minAhead    = 4
	// fewWins is how many units a mark lists one by one. Beyond that it keeps all that were passed.
	fewWins = 1024
)

// docket is what a witness holds of one generation of a coupon.
type docket struct {
	coupon     string
	generation int64
	wins       map[int64]heldWin // by id

	trails  []trail      // by shard
	passed  []stock.Span // at least the units of the wins, and of those who wait
	marked  []stock.Span // PostgreSQL is sure to have these
	stored  bool         // it may have a row
	sent    tick         // when the last mark was
	urgent  bool         // the mark is running out, or was not accepted
	waiting int          // calls of Vouch
	refused bool         // PostgreSQL turned the last mark down
	ended   bool         // the generation is over
}

type heldWin struct {
	stock.Win
	since tick
}

// pass notes that a shard has given out a unit, and reports whether the mark now needs moving.
func (d *docket) pass(shard int, unit int64, now tick) bool {
	for len(d.trails) <= shard {
		d.trails = append(d.trails, trail{})
	}
	t := &d.trails[shard]
	span := t.move(unit, now)
	if n := len(d.passed); n > 0 && d.passed[n-1].First <= span.First && span.First <= d.passed[n-1].Last()+1 {
		d.passed[n-1].Count = max(d.passed[n-1].Last(), span.Last()) - d.passed[n-1].First + 1
	} else {
		d.passed = append(d.passed, span)
	}
	if d.urgent || stock.Covers(d.marked, t.last+t.ahead()/2) {
		return false
	}
	d.urgent = true
	return true
}

// wanted returns what the mark should be now.
func (d *docket) wanted(now tick) []stock.Span {
	if len(d.wins) <= fewWins && d.waiting == 0 {
		d.passed = d.passed[:0]
		for _, win := range d.wins {
			d.passed = append(d.passed, stock.Span{First: win.Unit, Count: 1})
		}
	}
	d.passed = stock.Merge(d.passed)
	spans := slices.Clone(d.passed)
	for i := range d.trails {
		t := &d.trails[i]
		t.age(now)
		if ahead := t.ahead(); ahead > 0 {
			spans = append(spans, stock.Span{First: t.last + 1, Count: ahead})
		}
	}
	return stock.Merge(spans)
}

// trail follows a shard through its units, which it gives out from the lowest up.
// The gaps between a witness's own units are the other APIs' share of the demand.
type trail struct {
	last  int64
	moved [demandTicks]int64 // in each tick, the latest first
	at    tick
}

// move returns the units that the shard must have passed to get to this one.
func (t *trail) move(unit int64, now tick) stock.Span {
	t.age(now)
	passed := stock.Span{First: unit, Count: 1}
	switch gap, reach := unit-t.last, t.ahead(); {
	case -reach < gap && gap <= 0: // overtaken by a later one, and counted with that
		return passed
	case 0 < gap && gap <= reach:
		passed = stock.Span{First: t.last + 1, Count: gap}
	}
	t.last = unit
	t.moved[0] += passed.Count
	return passed
}

func (t *trail) age(now tick) {
	for range min(now-t.at, demandTicks) {
		copy(t.moved[1:], t.moved[:])
		t.moved[0] = 0
	}
	t.at = max(t.at, now)
}

func (t *trail) ahead() (units int64) {
	if [idleTicks]int64(t.moved[:idleTicks]) == [idleTicks]int64{} {
		return 0
	}
	for _, n := range t.moved {
		units += n
	}
	return max(units, minAhead)
}
