package claim

import (
	"errors"
	"slices"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/sale/witness"
	"doorbuster/internal/stock"
)

// These end an attempt, but not its request.
var (
	errAgain = errors.New("try again at once")
	errSoon  = errors.New("try again shortly")
)

// These are the outcomes of a try that nothing has refused.
var (
	errOnlyTried = errors.New("a claim would have won")
	errTriedDry  = errors.New("a claim would have needed stock from another shard")
)

var (
	errChecking = witness.ErrEnded
	errMoving   = problem.New(problem.Unavailable, "this coupon's stock is being moved; send the same request again in a moment")
	errAtLimit  = problem.New(problem.LimitReached, "you have claimed this coupon as often as it allows")
	errEnded    = problem.New(problem.Ended, "this sale has ended")
)

var refusals = map[stock.Outcome]error{
	stock.AtLimit:    errAtLimit,
	stock.Ended:      errEnded,
	stock.NotStarted: problem.New(problem.NotStarted, "this sale has not started; the coupon's starts_at, or next_round_at, says when it does"),
	stock.Paused:     problem.New(problem.Paused, "this sale is paused; try again later"),
	stock.SoldOut:    problem.New(problem.SoldOut, "this coupon is sold out"),
	stock.QueueFull:  problem.New(problem.Overloaded, "too many claims are waiting to be recorded; send the same request again in a moment"),
	stock.Dry:        errSoon,
}

// refusalFor chooses between the script's refusal and the gate's, which may be nil.
func refusalFor(outcome stock.Outcome, fromGate error) error {
	switch {
	case outcome == stock.Looked, problem.ReasonOf(fromGate) == problem.EntryRequired:
		return fromGate
	case outcome == stock.Dry && errors.Is(fromGate, errOnlyTried):
		return errTriedDry
	case outcome == stock.Dry && fromGate != nil: // stock from another shard would not help
		return fromGate
	case outcome == stock.SoldOut && slices.Contains([]problem.Reason{problem.Forbidden, problem.LimitReached}, problem.ReasonOf(fromGate)):
		return fromGate
	default:
		return refusals[outcome]
	}
}
