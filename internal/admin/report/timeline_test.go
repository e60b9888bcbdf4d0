package report

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

var opens = time.Date(2027, 3, 1, 10, 0, 0, 0, time.UTC)

func at(second int) time.Time { return opens.Add(time.Duration(second) * time.Second) }

func online(size int64, second int) coupon.Batch {
	return coupon.Batch{Size: size, OnlineAt: new(at(second))}
}

func won(second, batch int, units int64) ledger.Flow {
	return ledger.Flow{At: at(second), Batch: batch, Won: units}
}

func returned(second int, units int64) ledger.Flow {
	return ledger.Flow{At: at(second), Returned: units}
}

func TestSellOutsAreTimedFromTheirOpenings(t *testing.T) {
	starting := coupon.Coupon{Definition: coupon.Definition{StartsAt: &opens}}
	rounds := stock.Rounds{At: []string{"10:00", "10:01", "10:02"}, Units: 2}
	inRounds := coupon.Coupon{Schedule: &stock.Schedule{Rounds: rounds, Since: opens.UnixMilli()}}
	roundsSetLater := coupon.Coupon{Schedule: &stock.Schedule{Rounds: rounds, Since: at(30).UnixMilli(), Earlier: stock.Round{Allowance: 1}}}
	withdrawn := online(5, -9)
	withdrawn.OfflineAt = new(at(3))
	type (
		batches = []coupon.Batch
		flows   = []ledger.Flow
	)
	for name, c := range map[string]struct {
		coupon  coupon.Coupon
		batches batches
		flows   flows
		want    []string
	}{
		"from the start":         {starting, batches{online(3, -9)}, flows{won(1, 0, 2), won(4, 0, 1)}, []string{"start 0+4"}},
		"with a unit left":       {starting, batches{online(3, -9)}, flows{won(1, 0, 2)}, nil},
		"from the first claim":   {coupon.Coupon{}, batches{online(3, -9)}, flows{won(1, 0, 2), won(4, 0, 1)}, []string{"start 1+3"}},
		"from stock that's late": {starting, batches{online(1, 5)}, flows{won(7, 0, 1)}, []string{"start 5+2"}},
		"over two batches":       {starting, batches{online(1, -9), online(1, -8)}, flows{won(1, 0, 1), won(2, 1, 1)}, []string{"start 0+2"}},
		"beside one held back":   {starting, batches{online(1, -9), {Size: 9}}, flows{won(1, 0, 1)}, []string{"start 0+1"}},
		"beside one withdrawn":   {starting, batches{withdrawn, online(1, -8)}, flows{won(1, 0, 1), won(4, 1, 1)}, []string{"start 0+4"}},
		"withdrawn is not sold":  {starting, batches{withdrawn}, flows{won(1, 0, 4)}, nil},
		"restocked after":        {starting, batches{online(1, -9), online(1, 50)}, flows{won(1, 0, 1), won(53, 1, 1)}, []string{"start 0+1", "restock 50+3"}},
		"restocked before":       {starting, batches{online(2, -9), online(1, 2)}, flows{won(1, 0, 1), won(3, 0, 1), won(5, 1, 1)}, []string{"start 0+5"}},
		"a hold returns before":  {starting, batches{online(2, -9)}, flows{won(1, 0, 1), returned(2, 1), won(3, 0, 1), won(6, 0, 1)}, []string{"start 0+6"}},
		"a hold returns after":   {starting, batches{online(1, -9)}, flows{won(1, 0, 1), returned(60, 1), won(61, 0, 1)}, []string{"start 0+1"}},
		"codes expire before":    {starting, batches{online(3, -9)}, flows{{At: at(1), Expired: 2}, won(2, 0, 1)}, []string{"start 0+2"}},
		"codes expire after":     {starting, batches{online(3, -9)}, flows{won(1, 0, 1), {At: at(2), Expired: 2}}, nil},
		"in rounds that carry over": {
			inRounds, batches{online(9, -9)}, flows{won(1, 0, 2), returned(5, 1), won(6, 0, 1), won(61, 0, 1), won(122, 0, 3)},
			[]string{"round 0+1", "round 120+2"},
		},
		"in rounds that run dry": {
			inRounds, batches{online(3, -9), online(3, 130)}, flows{won(1, 0, 2), won(63, 0, 1), returned(121, 1), won(122, 0, 1), won(134, 1, 3)},
			[]string{"round 0+1", "round 60+3", "restock 130+4"},
		},
		"in rounds that were set in mid-sale": {roundsSetLater, batches{online(9, -9)}, flows{won(1, 0, 1), won(62, 0, 2)}, []string{"round 60+2"}},
	} {
		p := newReplay(sale{coupon: &c.coupon, batches: c.batches})
		for _, f := range c.flows {
			p.add(f)
		}
		var got []string
		for _, s := range p.timeline().SellOuts {
			got = append(got, fmt.Sprintf("%s %g+%g", s.After, s.OpenedAt.Sub(opens).Seconds(), s.Seconds))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestALongSaleIsBoundedAndKeepsItsRush(t *testing.T) {
	for last, want := range map[int]int64{599: 1, 600: 10, 7000: 60, 86400: 600, 20 * 365 * 86400: 16 * 86400} {
		p := newReplay(sale{coupon: &coupon.Coupon{}, batches: []coupon.Batch{online(5, -9)}})
		for _, f := range []ledger.Flow{won(0, 0, 3), won(2, 0, 2), returned(last, 1)} {
			p.add(f)
		}
		got := p.timeline()
		var sum Step
		for _, step := range got.Steps {
			sum = Step{Won: sum.Won + step.Won, Returned: sum.Returned + step.Returned, Claimed: step.Claimed}
		}
		if got.Seconds != want || len(got.Steps) > maxSteps || sum != (Step{Won: 5, Returned: 1, Claimed: 4}) {
			t.Errorf("over %d s: %d steps of %d s, which add up to %+v", last, len(got.Steps), got.Seconds, sum)
		}
		rush := []Step{{At: at(0), Won: 3, Claimed: 3}, {At: at(1), Claimed: 3}, {At: at(2), Won: 2, Claimed: 5}}
		if (got.Rush == nil) != (want == 1) || got.Rush != nil && !slices.Equal(got.Rush.Steps, rush) {
			t.Errorf("over %d s: the rush is %+v", last, got.Rush)
		}
	}
}

func TestTakingsCountTheStoresThatAreLeftOut(t *testing.T) {
	var takings Takings
	for i := range maxStores + 2 {
		takings.add(ledger.Receipts{Currency: "EUR", Store: fmt.Sprint(i), Orders: 1, Redeemed: 3, Undone: 1})
	}
	if len(takings.ByStore) != maxStores || takings.LeftOut != 2 || takings.ByCurrency[0].Amount != 2*(maxStores+2) {
		t.Errorf("%d stores and %d left out, which took %+v", len(takings.ByStore), takings.LeftOut, takings.ByCurrency)
	}
}
