package stock

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// roundOn returns a schedule whose round began an hour ago, and lasts beyond any test.
func roundOn(allowance int64, limit int) *Schedule {
	now := time.Now()
	return &Schedule{
		Rounds: Rounds{At: []string{"10:00"}, Units: 1}, Since: now.Add(time.Hour).UnixMilli(),
		Earlier: Round{Start: now.Add(-time.Hour).UnixMilli(), Allowance: allowance, Limit: limit},
	}
}

func TestFlagsLiftOnlyWhatTheyName(t *testing.T) {
	t.Parallel()
	s, soon := newShop(t), time.Now().Add(time.Hour).UnixMilli()
	for i, c := range []struct {
		terms Terms
		flags Flags
		want  string // one user's outcomes for the keys a, b, b and c, with two units in stock
	}{
		{Terms{}, 0, "WHHH"},
		{Terms{}, Paid, "WHHH"},
		{Terms{}, Looks, "KKKK"},
		{Terms{}, Granted, "WWHS"},
		{Terms{}, Granted | Paid, "WWHS"},
		{Terms{}, Granted | Looks, "KKKK"},
		{Terms{Limit: 2}, 0, "WWHL"},
		{Terms{Paused: true}, Paid, "PPPP"},
		{Terms{Paused: true}, Looks, "PPPP"},
		{Terms{Paused: true}, Granted, "WWHS"},
		{Terms{StartsAt: soon, Paused: true}, 0, "NNNN"},
		{Terms{StartsAt: soon}, Granted, "WWHS"},
		{Terms{EndsAt: 2, Paused: true}, 0, "EEEE"},
		{Terms{EndsAt: 2}, Granted, "WWHS"},
		{Terms{EndsAt: Archived}, Granted, "EEEE"},
		{Terms{SellBy: soon}, 0, "WHHH"},
		{Terms{SellBy: 2}, Granted, "XXXX"},
		{Terms{Limit: 9, Schedule: roundOn(1, 0)}, 0, "WSSS"},
		{Terms{Limit: 9, Schedule: roundOn(1, 0)}, Granted, "WSSS"},
		{Terms{Limit: 9, Schedule: roundOn(9, 1)}, 0, "WHHH"},
		{Terms{Limit: 9, Schedule: roundOn(9, 2)}, 0, "WWHL"},
		{Terms{Limit: 9, Schedule: roundOn(9, 1)}, Granted, "WWHS"},
	} {
		offer, got := s.openWith(fmt.Sprint("c", i), c.terms, Span{0, 2}), ""
		for _, key := range []string{"a", "b", "b", "c"} {
			got += outcomes(s.send(offer, Ticket{User: "ann", Key: key, Flags: c.flags}))
		}
		if got != c.want {
			t.Errorf("row %d, %+v: got %s", i, c, got)
		}
	}
}

func TestTicketsOfOneCallShareNeitherAUnitNorAFlag(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	offer := s.openWith("mixed", Terms{Paused: true}, Span{0, 9})
	var requests []Request
	for _, ticket := range []Ticket{{User: "ann", Flags: Granted}, {User: "ann"}, {User: "bob"}, {User: "ann", Flags: Granted}, {User: "eve", Flags: Looks}} {
		requests = append(requests, Request{Ticket: ticket, Offer: offer})
	}
	got := outcomes(s.call(newCaller(s.server.Client, "mixed"), requests...)...)
	if units := s.units("mixed"); got != "WHPWP" || !slices.Equal(units, []int64{0, 1}) {
		t.Errorf("the outcomes are %s, and the units %v", got, units)
	}
}

func TestClaimOfAnEarlierRoundDoesNotCountInThisOne(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	offer := s.openWith("rounds", Terms{Limit: 9, Schedule: roundOn(9, 1)}, Span{0, 9})
	s.apply("rounds", Adoption("ann", []LiveClaim{{ClaimedAt: time.UnixMilli(offer.Round.Start - 1), ID: 99}}))
	won, again := s.claim(offer, "ann"), s.claim(offer, "ann")
	if outcomes(won, again) != "WH" || again.LiveClaim != won.LiveClaim {
		t.Errorf("answered %+v, and then %+v", won, again)
	}
}

func TestTicketThatIsSentAgainWinsOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	offer, ticket := s.open("again", 5, Span{0, 9}), Ticket{ID: 7, User: "ann"}
	first := s.send(offer, ticket)
	if again := s.send(offer, ticket); first.Outcome != Won || again != first || len(s.units("again")) != 1 {
		t.Errorf("answered %+v and %+v, and queued %v", first, again, s.units("again"))
	}
}

func TestOnlyARealClaimDrawsStockToADryShard(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	offer, c := s.openWith("dry", Terms{Shards: 2}), newCaller(s.server.Client, "dry")
	for _, flags := range []Flags{Looks, 0} {
		got := outcomes(s.call(c, Request{Ticket: Ticket{User: "ann", Flags: flags}, Offer: offer})...)
		if state := s.state("dry"); got != "D" || state.Wanting != (flags == 0) {
			t.Errorf("flags %d gave %s, in state %+v", flags, got, state)
		}
	}
	s.apply("dry", Op{Kind: OpSoldOut})
	if got := outcomes(s.call(c, ask(offer, "ann"))...); got != "S" {
		t.Errorf("a shard that was told of the sell-out answers %s", got)
	}
}
