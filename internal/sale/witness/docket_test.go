package witness

import (
	"math/rand/v2"
	"slices"
	"testing"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

// sell has a shard give out units at a steady rate, of which this witness sees one in every share.
func sell(d *docket, first, perTick, share int64, from, to tick) (next int64, misses int) {
	random := rand.New(rand.NewPCG(1, 2))
	next = first
	for now := from; now < to; now++ {
		for range perTick {
			if random.Int64N(share) == 0 {
				urgent := d.pass(0, next, now)
				if !stock.Covers(d.marked, next) {
					misses++
				}
				d.wins[next] = heldWin{Win: stock.Win{QueuedClaim: stock.QueuedClaim{Unit: next}}}
				if urgent {
					d.marked, d.urgent = d.wanted(now), false
				}
			}
			next++
		}
	}
	return next, misses
}

func TestMarkRunsAboutTwoSecondsAheadOfDemand(t *testing.T) {
	for _, c := range []struct{ perTick, apis int64 }{{5, 1}, {5000, 1}, {5000, 8}} {
		d := &docket{wins: make(map[int64]heldWin)}
		next, _ := sell(d, 0, c.perTick, c.apis, 0, 6)
		next, misses := sell(d, next, c.perTick, c.apis, 6, 12)
		ahead := stock.Units(stock.Intersect(d.wanted(11), []stock.Span{{First: next, Count: 1 << 40}}))
		if misses > 0 || ahead < 3*c.perTick || ahead > 4*c.perTick+c.perTick/10 {
			t.Errorf("%+v: %d claims waited, and the mark is %d ahead", c, misses, ahead)
		}
	}
}

func TestIdleMarkHasTheUnrecordedUnitsAlone(t *testing.T) {
	for _, wins := range []int64{10, 2 * fewWins} {
		d := &docket{wins: make(map[int64]heldWin)}
		sell(d, 100, wins, 1, 0, 1)
		if got, want := d.wanted(idleTicks), []stock.Span{{First: 100, Count: wins}}; !slices.Equal(got, want) {
			t.Errorf("the mark is %v, want %v", got, want)
		}
		clear(d.wins)
		if got := d.wanted(idleTicks); len(got) > 0 {
			t.Errorf("with all recorded the mark is %v", got)
		}
	}
}

func TestMarkKeepsEveryWinInWhateverOrderUnitsCome(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	d := &docket{wins: make(map[int64]heldWin)}
	for id := range int64(4 * fewWins) {
		unit := id + random.Int64N(200) + 50_000*random.Int64N(3)
		d.pass(random.IntN(2), unit, tick(id/500))
		d.wins[id] = heldWin{Win: stock.Win{QueuedClaim: stock.QueuedClaim{Unit: unit}}}
		if id%97 > 0 {
			continue
		}
		mark := d.wanted(tick(id / 500))
		for _, win := range d.wins {
			if !stock.Covers(mark, win.Unit) {
				t.Fatalf("after %d wins the mark lacks unit %d", id, win.Unit)
			}
		}
	}
}

func TestFullWitnessRefusesClaims(t *testing.T) {
	var w Witness
	w.held.Store(maxHeld - 1)
	room := w.RequireRoom()
	w.held.Add(1)
	if full := w.RequireRoom(); room != nil || problem.ReasonOf(full) != problem.Overloaded {
		t.Errorf("got %v, and then %v", room, full)
	}
}
