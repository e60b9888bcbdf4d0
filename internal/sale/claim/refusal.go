package claim

import (
	"errors"
	"slices"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/stock"
)

// These errors end one attempt, and tell allocate to make another.
var (
	errAgain = errors.New("try again at once")
	errSoon  = errors.New("try again shortly")
)

// Claimer.Try uses these errors to end a request that no rule has refused, without taking a unit.
var (
	errOnlyTried = errors.New("a claim would have won")
	errTriedDry  = errors.New("a claim would have needed stock from another shard")
)

var (
	errChecking  = problem.New(problem.Unavailable, "this coupon's stock is being checked against the ledger; send the same request again in a moment")
	errMoving    = problem.New(problem.Unavailable, "this coupon's stock is being moved; send the same request again in a moment")
	errLost      = problem.New(problem.Unavailable, "the claim was lost before it was confirmed; send the same request again")
	errAtLimit   = problem.New(problem.LimitReached, "you have claimed this coupon as often as it allows")
	errCancelled = problem.New(problem.LimitReached, "your claim was cancelled after its code had been shown, so it cannot be made again")
	errEnded     = problem.New(problem.Ended, "this sale has ended")
	errSoldOut   = problem.New(problem.SoldOut, "this coupon is sold out")
)

// refusals maps each outcome with which the script refuses a request to the error that the caller gets.
var refusals = map[stock.Outcome]error{
	stock.AtLimit:    errAtLimit,
	stock.Ended:      errEnded,
	stock.NotStarted: problem.New(problem.NotStarted, "this sale has not started; the coupon's starts_at, or next_round_at, says when it does"),
	stock.Paused:     problem.New(problem.Paused, "this sale is paused; try again later"),
	stock.SoldOut:    errSoldOut,
	stock.QueueFull:  problem.New(problem.Overloaded, "too many claims are waiting to be recorded; send the same request again in a moment"),
}

// rejections maps the ledger's final reasons for rejecting a claim to the error that the caller gets. After a reason that is not
// listed, a new attempt may win.
var rejections = map[string]error{
	ledger.ReasonNoPoints:   gate.ErrNoPoints,
	ledger.ReasonCapReached: gate.ErrCapReached,
	ledger.ReasonAtLimit:    problem.New(problem.LimitReached, "you have claimed as often as this coupon, or its group, allows"),
	ledger.ReasonNoUnits:    errSoldOut,
}

// refusalFor chooses between the script's refusal and the gate's, which may be nil.
func refusalFor(outcome stock.Outcome, fromGate error) error {
	switch {
	case outcome == stock.Looked, problem.ReasonOf(fromGate) == problem.EntryRequired, gate.RefusesGuests(fromGate):
		return fromGate
	case outcome == stock.Dry && errors.Is(fromGate, errOnlyTried):
		return errTriedDry
	case outcome == stock.Dry: // the gate has refused, so stock from another shard would not help
		return fromGate
	case outcome == stock.SoldOut && slices.Contains([]problem.Reason{problem.Forbidden, problem.LimitReached}, problem.ReasonOf(fromGate)):
		return fromGate
	default:
		return refusals[outcome]
	}
}
