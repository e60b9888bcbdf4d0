package model

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"doorbuster/e2e/rig"
)

// An outcome is the status of a success, or the reason of a refusal.
type outcome string

const (
	ok        outcome = "200"
	created   outcome = "201"
	noContent outcome = "204"
	askAgain  outcome = "ask again"
)

func outcomeOf(a rig.Answer) outcome {
	switch {
	case a.Status == http.StatusAccepted, a.Status == http.StatusServiceUnavailable, a.Status == http.StatusTooManyRequests:
		return askAgain
	case a.Status >= http.StatusBadRequest:
		return outcome(a.Reason())
	default:
		return outcome(strconv.Itoa(a.Status))
	}
}

func (o outcome) succeeded() bool { return strings.HasPrefix(string(o), "2") }

// A verdict says what an answer must be.
type verdict struct {
	anyOf []outcome
	// check, if set, looks further. It runs once the model has learnt the product's choices.
	check func(rig.Answer) error
}

func answers(anyOf ...outcome) verdict { return verdict{anyOf: anyOf} }

// shows is a success whose body has the fields of what want returns.
func shows[T comparable](o outcome, want func() T) verdict {
	return verdict{[]outcome{o}, func(a rig.Answer) error { return same("the body", rig.As[T](a), want()) }}
}

func (v verdict) String() string { return strings.Trim(fmt.Sprint(v.anyOf), "[]") }

// allows takes a 200 for a 201 after a resend, since the send that got a 503 may have done the work.
func (v verdict) allows(got outcome, resent bool) bool {
	return slices.Contains(v.anyOf, got) || resent && got == ok && slices.Contains(v.anyOf, created)
}

// refusals says which reasons apply. The manual gives them no order, so the product may answer with any.
type refusals map[outcome]bool

func (r refusals) and(more refusals) refusals {
	for reason, applies := range more {
		r[reason] = r[reason] || applies
	}
	return r
}

func (r refusals) apply() bool { return len(r.verdict().anyOf) > 0 }

func (r refusals) verdict() (v verdict) {
	for reason, applies := range r {
		if applies {
			v.anyOf = append(v.anyOf, reason)
		}
	}
	slices.Sort(v.anyOf)
	return v
}

func same[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
	return nil
}

func sameList[T comparable](what string, got, want []T) error {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return same(what, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
	return nil
}
