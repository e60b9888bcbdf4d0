package claim

import (
	"context"
	"testing"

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

func TestTheLedgersWordDecidesTheAnswer(t *testing.T) {
	h := stock.Holder{ID: 7, Code: "A-1"}
	for _, c := range []struct {
		change  ledger.Change
		code    string
		refusal problem.Reason
	}{
		{ledger.Change{Status: ledger.Confirmed}, "A-1", ""},
		{ledger.Change{Status: ledger.Held}, "", ""},
		{ledger.Change{Status: ledger.Rejected, Reason: ledger.ReasonNoPoints}, "", problem.InsufficientPoints},
		{ledger.Change{Status: ledger.Rejected, Reason: ledger.ReasonAtLimit}, "", problem.LimitReached},
		{ledger.Change{Status: ledger.Rejected, Reason: ledger.ReasonLost}, "", problem.Unavailable},
	} {
		w := new(Waiters).expect(h.ID)
		w.outcome <- c.change
		got, err := new(Allocator).await(t.Context(), w, &stock.Offer{Coupon: "spring"}, "ann", h)
		if got.Code != c.code || problem.ReasonOf(err) != c.refusal || got.Unanswered {
			t.Errorf("%+v gave %+v, %v", c.change, got, err)
		}
	}
}

func TestNoCodeWithoutTheLedgersWord(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	h := stock.Holder{ID: 7, Code: "A-1"}
	got, err := new(Allocator).await(ctx, new(Waiters).expect(h.ID), &stock.Offer{Coupon: "spring"}, "ann", h)
	if err != nil || !got.Unanswered || got.Code != "" || got.Status != ledger.Pending {
		t.Errorf("got %+v, %v", got, err)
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
