package lock

import (
	"errors"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
)

// event is an operation in a history: a call that asked for a hold, or the end
// of one, by unlock or by expiry.
type event struct {
	end     bool
	hold    modelHold
	reentry bool
	refusal error
}

type modelHold struct {
	id, owner int
	mode      Mode
	token     int64
}

// modelLock is a reentrant read-write lock with fencing tokens. It shares
// nothing with the scripts.
type modelLock struct {
	holds               []modelHold // ordered by id
	lastWrite, lastSeen int64
}

var lockModel = porcupine.Model{
	Init: func() any { return modelLock{} },
	Step: func(state, input, _ any) (bool, any) {
		return as[modelLock](state).step(as[event](input))
	},
	Equal: func(a, b any) bool {
		x, y := as[modelLock](a), as[modelLock](b)
		return slices.Equal(x.holds, y.holds) && x.lastWrite == y.lastWrite && x.lastSeen == y.lastSeen
	},
}

func as[T any](value any) T { return value.(T) } //nolint:forcetypeassert // porcupine hands back what it was given

func (m modelLock) has(match func(modelHold) bool) bool { return slices.ContainsFunc(m.holds, match) }

func (m modelLock) step(e event) (bool, modelLock) {
	if e.end {
		held := slices.Contains(m.holds, e.hold)
		m.holds = slices.DeleteFunc(slices.Clone(m.holds), func(h modelHold) bool { return h == e.hold })
		return held, m
	}
	if want := m.refusal(e); want != nil || e.refusal != nil {
		return errors.Is(e.refusal, want), m
	}
	if !m.tokenFits(e) {
		return false, m
	}
	m.holds = append(slices.Clone(m.holds), e.hold)
	slices.SortFunc(m.holds, func(a, b modelHold) int { return a.id - b.id })
	m.lastSeen = max(m.lastSeen, e.hold.token)
	if e.hold.mode == Write {
		m.lastWrite = e.hold.token
	}
	return true, m
}

func (m modelLock) refusal(e event) error {
	owns := func(h modelHold) bool { return h.owner == e.hold.owner }
	switch {
	case !e.reentry && m.has(func(h modelHold) bool { return h.mode == Write || e.hold.mode == Write }):
		return ErrBusy
	case e.reentry && !m.has(owns):
		return ErrLost
	case e.reentry && e.hold.mode == Write && !m.has(func(h modelHold) bool { return owns(h) && h.mode == Write }):
		return ErrUpgrade
	}
	return nil
}

func (m modelLock) tokenFits(e event) bool {
	switch {
	case e.reentry:
		return m.has(func(h modelHold) bool { return h.owner == e.hold.owner && h.token == e.hold.token })
	case e.hold.mode == Write:
		return e.hold.token > m.lastSeen
	default:
		return e.hold.token > m.lastWrite
	}
}

func TestModelRejectsBrokenHistories(t *testing.T) {
	t.Parallel()
	writer, reader := modelHold{1, 1, Write, 5}, modelHold{1, 1, Read, 5}
	for name, events := range map[string][]event{
		"two writers":            {{hold: writer}, {hold: modelHold{2, 2, Write, 6}}},
		"reader beside a writer": {{hold: writer}, {hold: modelHold{2, 2, Read, 6}}},
		"upgrade":                {{hold: reader}, {hold: modelHold{2, 1, Write, 5}, reentry: true}},
		"token goes back":        {{hold: writer}, {hold: writer, end: true}, {hold: modelHold{2, 2, Write, 4}}},
		"token changes":          {{hold: writer}, {hold: modelHold{2, 1, Write, 6}, reentry: true}},
		"busy though free":       {{hold: writer}, {hold: writer, end: true}, {hold: modelHold{2, 2, Read, 0}, refusal: ErrBusy}},
	} {
		var history []porcupine.Operation
		for i, e := range events {
			history = append(history, porcupine.Operation{Input: e, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		if !porcupine.CheckOperations(lockModel, history[:len(history)-1]) || porcupine.CheckOperations(lockModel, history) {
			t.Errorf("%s: want the last event, and only that, to be rejected", name)
		}
	}
}
