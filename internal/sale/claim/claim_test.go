package claim

import (
	"slices"
	"testing"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

func TestWhichRefusalIsTold(t *testing.T) {
	for _, c := range []struct {
		script     stock.Outcome
		gate, want problem.Reason
	}{
		{stock.SoldOut, "", problem.SoldOut},
		{stock.QueueFull, "", problem.Overloaded},
		{stock.Looked, problem.NotEligible, problem.NotEligible},
		{stock.Dry, problem.CapReached, problem.CapReached},
		{stock.SoldOut, problem.InsufficientPoints, problem.SoldOut},
		{stock.SoldOut, problem.Forbidden, problem.Forbidden},
		{stock.AtLimit, problem.CapReached, problem.LimitReached},
		{stock.NotStarted, problem.NotEligible, problem.NotStarted},
		{stock.Paused, problem.Forbidden, problem.Paused},
		{stock.Ended, problem.Forbidden, problem.Ended},
	} {
		var fromGate error
		if c.gate != "" {
			fromGate = problem.New(c.gate, "no")
		}
		if got := refusalFor(c.script, fromGate); problem.ReasonOf(got) != c.want {
			t.Errorf("%c with %q from the gate: got %v, want %s", c.script, c.gate, got, c.want)
		}
	}
}

func TestWhichClaimsARequestRepeats(t *testing.T) {
	own := []ledger.Claim{{ID: 1, ClaimedAt: time.UnixMilli(99)}, {ID: 2, ClaimedAt: time.UnixMilli(100), Key: []byte("k")}}
	for _, c := range []struct {
		name, key         string
		flags             stock.Flags
		limit, roundLimit int
		want              []int64
	}{
		{name: "its key", key: "k", limit: 5, want: []int64{2}},
		{name: "another key", key: "other", limit: 5},
		{name: "no key", limit: 5},
		{name: "a limit of one", limit: 1, want: []int64{1, 2}},
		{name: "one in a round", limit: 5, roundLimit: 1, want: []int64{2}},
		{name: "two in a round", limit: 5, roundLimit: 2},
		{name: "a grant", flags: stock.Granted, limit: 1},
		{name: "a grant's key", key: "k", flags: stock.Granted, limit: 1, want: []int64{2}},
	} {
		var got []int64
		r := &request{Allocation: Allocation{Flags: c.flags}, digest: c.key}
		for _, repeated := range repeatedBy(r, own, c.limit, stock.Round{Start: 100, Limit: c.roundLimit}) {
			got = append(got, repeated.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: it repeats %v", c.name, got)
		}
	}
}

func TestRepeatReturnsOnlyAClaimThatStands(t *testing.T) {
	for status, stands := range map[ledger.Status]bool{ledger.Held: true, ledger.Confirmed: true, ledger.Redeemed: true, ledger.Cancelled: false} {
		got, err := repeatOf(ledger.Claim{ID: 7, Status: status})
		if got.Repeat != stands || (problem.ReasonOf(err) == problem.LimitReached) == stands {
			t.Errorf("%s gave %+v, %v", status, got, err)
		}
	}
}
