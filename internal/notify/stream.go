package notify

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// heartbeat stays well under the minute after which proxies close a silent connection.
	heartbeat = 15 * time.Second
	// maxLife makes a reader show its credentials again now and then.
	maxLife = time.Hour
)

// lifetime varies, so that streams which were opened together do not end together.
func lifetime() time.Duration { return maxLife - rand.N(maxLife/4) }

// Stream is one reader's events, in order and each once.
type Stream struct {
	all  *Streams
	user string
	life context.Context
	end  context.CancelFunc
	wake chan struct{}

	backlog []Event // guarded by all.mu
	missed  []Event // from the replay; they go first
	told    Cursor
}

// Next waits for events. If none come for a while, it returns one that has only
// an ID, which keeps the reader's place fresh. An error means that the stream is over.
func (s *Stream) Next() ([]Event, error) {
	select {
	case <-s.life.Done():
	case <-s.wake:
	case <-time.After(heartbeat):
	}
	waiting, upTo := s.take()
	// Only now: once a stream is dropped, upTo moves on without it.
	if err := s.life.Err(); err != nil {
		return nil, err
	}
	var events []Event
	for _, e := range waiting {
		if s.told.before(e.ID) {
			if err := s.reveal(&e); err != nil {
				return nil, err
			}
			events, s.told = append(events, e), e.ID
		}
	}
	if len(events) > 0 {
		return events, nil
	}
	if s.told.before(upTo) {
		s.told = upTo
	}
	return []Event{{ID: s.told}}, nil
}

// OnEnd calls fn once the stream is over, unless stop is called first.
func (s *Stream) OnEnd(fn func()) (stop func() bool) { return context.AfterFunc(s.life, fn) }

// Close ends the stream and gives up its room.
func (s *Stream) Close() {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	s.all.remove(s)
}

func (s *Stream) resume(from Cursor) (err error) {
	s.missed, err = s.all.replays.Get(s.life, resumption{s.user, from})
	if len(s.missed) == 0 || !s.missed[0].Reset {
		s.told = from
	}
	return err
}

// take returns the events that wait, and the place up to which there are no others.
func (s *Stream) take() (waiting []Event, upTo Cursor) {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	waiting, s.missed, s.backlog = slices.Concat(s.missed, s.backlog), nil, nil
	return waiting, beyond(s.all.heard)
}

// reveal adds what only the ledger knows of a claim: its code too, if that may be shown. The claim
// may have moved on since, so the event's own status has to allow it too.
func (s *Stream) reveal(e *Event) error {
	if e.Claim == nil || e.Claim.Status.Over() {
		return nil
	}
	recorded, err := s.all.claims.Get(s.life, e.Claim.ID)
	e.Claim = new(*e.Claim) // the user's other streams share the original
	e.Claim.ValidUntil = recorded.ValidUntil
	if e.Claim.Status.ShowsCode() {
		e.Claim.Code, e.Claim.Details = recorded.Code, recorded.Details
	}
	return err
}

func (s *Stream) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
