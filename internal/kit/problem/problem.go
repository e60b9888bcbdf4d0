// Package problem defines refusals: errors whose text is meant for the caller,
// each with a stable reason. Any other error is a fault, and its text is kept
// from callers.
package problem

import (
	"cmp"
	"errors"
	"time"
)

// Reason is the stable, machine-readable cause of a refusal.
type Reason string

// The reasons that callers can see.
const (
	Invalid            Reason = "invalid"
	Unauthenticated    Reason = "unauthenticated"
	Forbidden          Reason = "forbidden"
	NotEligible        Reason = "not_eligible"
	NotFound           Reason = "not_found"
	NotStarted         Reason = "not_started"
	Ended              Reason = "ended"
	Paused             Reason = "paused"
	SoldOut            Reason = "sold_out"
	TooFewLeft         Reason = "too_few_left"
	EntryRequired      Reason = "entry_required"
	LimitReached       Reason = "limit_reached"
	CapReached         Reason = "cap_reached"
	InsufficientPoints Reason = "insufficient_points"
	PriceChanged       Reason = "price_changed"
	AlreadyEntered     Reason = "already_entered"
	AlreadyExists      Reason = "already_exists"
	AlreadyRedeemed    Reason = "already_redeemed"
	Reserved           Reason = "reserved"
	Expired            Reason = "expired"
	WrongState         Reason = "wrong_state"
	RefReused          Reason = "ref_reused"
	Busy               Reason = "busy"
	Stale              Reason = "stale"
	TooLarge           Reason = "too_large"
	RateLimited        Reason = "rate_limited"
	Overloaded         Reason = "overloaded"
	Unavailable        Reason = "unavailable"
)

// Error is a refusal.
type Error struct {
	Reason     Reason
	Detail     string        // what went wrong and what to do about it
	RetryAfter time.Duration // zero leaves the choice to the edge
	Remaining  int64         // with TooFewLeft, the units that are on sale
	PointsCost *int64        // with PriceChanged, the price that is in force
	Code       string        // for staff, if the reason says too little
	Field      string        // the input that is at fault
	Sentence   Sentence      // the detail, in parts
	Values     *Values       // for staff, and nil for most refusals
}

// New returns a refusal whose detail is formatted as by [Say]. An input is at fault
// if the detail begins with it, or if it is the first that the detail of invalid input names.
func New(reason Reason, format string, args ...any) *Error {
	s := Say(format, args...)
	e := &Error{Reason: reason, Detail: s.String(), Sentence: s}
	if reason == Invalid || len(s) > 0 && s[0].Input != "" {
		e.Field = s.firstInput()
	}
	return e
}

// First returns the first refusal among the results of some checks, or nil. All of them have run, so none may have an effect.
func First(results ...error) error { return cmp.Or(results...) }

// After returns a copy of e that asks the caller to wait for d.
func (e *Error) After(d time.Duration) *Error {
	later := *e
	later.RetryAfter = d
	return &later
}

// Coded returns a copy of e with a code and a field, which may be empty.
func (e *Error) Coded(code, field string) *Error {
	coded := *e
	coded.Code, coded.Field = code, field
	return &coded
}

func (e *Error) Error() string { return e.Detail }

// ReasonOf returns the reason of the refusal in err's chain, or "" for nil and
// for a fault.
func ReasonOf(err error) Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return ""
}
