package lock

import (
	"errors"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
)

// event is an operation in a history: a call that asked for a grant, or the end
// of one, by unlock or by expiry.
type event struct {
	end     bool
	grant   modelHold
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
	grants              []modelHold // ordered by id
	lastWrite, lastSeen int64
}

var lockModel = porcupine.Model{
	Init: func() any { return modelLock{} },
	Step: func(state, input, _ any) (bool, any) {
		return as[modelLock](state).step(as[event](input))
	},
	Equal: func(a, b any) bool {
		x, y := as[modelLock](a), as[modelLock](b)
		return slices.Equal(x.grants, y.grants) && x.lastWrite == y.lastWrite && x.lastSeen == y.lastSeen
	},
}

func as[T any](value any) T { return value.(T) } //nolint:forcetypeassert // porcupine hands back what it was given

func (m modelLock) has(match func(modelHold) bool) bool { return slices.ContainsFunc(m.grants, match) }

func (m modelLock) step(e event) (bool, modelLock) {
	if e.end {
		held := slices.Contains(m.grants, e.grant)
		m.grants = slices.DeleteFunc(slices.Clone(m.grants), func(h modelHold) bool { return h == e.grant })
		return held, m
	}
	if want := m.refusal(e); want != nil || e.refusal != nil {
		return errors.Is(e.refusal, want), m
	}
	if !m.tokenFits(e) {
		return false, m
	}
	m.grants = append(slices.Clone(m.grants), e.grant)
	slices.SortFunc(m.grants, func(a, b modelHold) int { return a.id - b.id })
	m.lastSeen = max(m.lastSeen, e.grant.token)
	if e.grant.mode == Write {
		m.lastWrite = e.grant.token
	}
	return true, m
}

func (m modelLock) refusal(e event) error {
	owns := func(h modelHold) bool { return h.owner == e.grant.owner }
	switch {
	case !e.reentry && m.has(func(h modelHold) bool { return h.mode == Write || e.grant.mode == Write }):
		return ErrBusy
	case e.reentry && !m.has(owns):
		return ErrLost
	case e.reentry && e.grant.mode == Write && !m.has(func(h modelHold) bool { return owns(h) && h.mode == Write }):
		return ErrUpgrade
	}
	return nil
}

func (m modelLock) tokenFits(e event) bool {
	switch {
	case e.reentry:
		return m.has(func(h modelHold) bool { return h.owner == e.grant.owner && h.token == e.grant.token })
	case e.grant.mode == Write:
		return e.grant.token > m.lastSeen
	default:
		return e.grant.token > m.lastWrite
	}
}

func TestModelRejectsBrokenHistories(t *testing.T) {
	t.Parallel()
	writer, reader := modelHold{1, 1, Write, 5}, modelHold{1, 1, Read, 5}
	for name, events := range map[string][]event{
		"two writers":            {{grant: writer}, {grant: modelHold{2, 2, Write, 6}}},
		"reader beside a writer": {{grant: writer}, {grant: modelHold{2, 2, Read, 6}}},
		"upgrade":                {{grant: reader}, {grant: modelHold{2, 1, Write, 5}, reentry: true}},
		"token goes back":        {{grant: writer}, {grant: writer, end: true}, {grant: modelHold{2, 2, Write, 4}}},
		"token changes":          {{grant: writer}, {grant: modelHold{2, 1, Write, 6}, reentry: true}},
		"busy though free":       {{grant: writer}, {grant: writer, end: true}, {grant: modelHold{2, 2, Read, 0}, refusal: ErrBusy}},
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
