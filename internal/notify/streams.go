package notify

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store"
)

const (
	// maxPerUser is reached by tabs, or by connections that died unnoticed. The oldest makes room.
	maxPerUser = 16
	// maxBacklog is how many events may wait for one reader.
	maxBacklog  = 256
	loadTimeout = 5 * time.Second
)

var (
	errFull     = problem.New(problem.Overloaded, "this server has all the event streams it can hold; try again in a moment")
	errStopping = problem.New(problem.Unavailable, "this server is stopping; open the stream again")

	streamsOpen = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "doorbuster_event_streams", Help: "Event streams that are open.",
	})
	streamsDropped = promauto.NewCounter(prometheus.CounterOpts{
		Name: "doorbuster_event_streams_dropped_total", Help: "Event streams that were ended because their reader fell behind.",
	})
)

// Streams hands the feed's events to the streams that are open on this instance.
type Streams struct {
	limit   int
	claims  *gather.Loader[int64, ledger.Claim]
	replays *gather.Loader[resumption, []Event]

	mu      sync.Mutex
	heard   int64 // the position of the last row
	byUser  map[string][]*Stream
	count   int
	stopped bool
}

// NewStreams returns room for limit streams. Hear must be given every later row of the feed.
func NewStreams(ctx context.Context, db store.Querier, limit int) (*Streams, error) {
	head, err := feed.Head(ctx, db)
	if err != nil {
		return nil, err
	}
	return &Streams{
		limit: limit, heard: head, byUser: make(map[string][]*Stream),
		claims: gather.New(loadTimeout, func(ctx context.Context, ids []int64) ([]ledger.Claim, error) {
			return ledger.Find(ctx, db, ids)
		}),
		replays: gather.New(loadTimeout, func(ctx context.Context, streams []resumption) ([][]Event, error) {
			return replay(ctx, db, streams)
		}),
	}, nil
}

// Hear passes on a row of the feed. It never waits for a reader.
func (all *Streams) Hear(row feed.Row) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.heard = row.Position
	if all.count == 0 {
		return
	}
	var slow []*Stream
	for streams, e := range eventsIn(row, all.byUser) {
		for _, s := range streams {
			if len(s.backlog) == maxBacklog {
				slow = append(slow, s)
			} else {
				s.backlog = append(s.backlog, e)
				s.signal()
			}
		}
	}
	for _, s := range slow {
		if all.remove(s) {
			streamsDropped.Inc()
		}
	}
}

// Place returns how far this instance has heard the feed. All that comes before it is committed.
func (all *Streams) Place() Cursor {
	all.mu.Lock()
	defer all.mu.Unlock()
	return beyond(all.heard)
}

// Open starts a stream of a user's events: those after from, or if that is zero,
// those from now on. It ends with ctx at the latest. Close it when done.
func (all *Streams) Open(ctx context.Context, user string, from Cursor) (*Stream, error) {
	s := &Stream{all: all, user: user, wake: make(chan struct{}, 1)}
	s.life, s.end = context.WithTimeout(ctx, lifetime())
	// Joining comes before the replay, so that each event is in one or both.
	err := all.join(s)
	if err == nil && from != (Cursor{}) {
		err = s.resume(from)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.signal() // the reader learns its place at once
	return s, nil
}

// Stop ends every stream and takes no more.
func (all *Streams) Stop() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.stopped = true
	for _, streams := range all.byUser {
		for _, s := range streams {
			s.end()
		}
	}
}

func (all *Streams) join(s *Stream) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if theirs := all.byUser[s.user]; len(theirs) == maxPerUser {
		all.remove(theirs[0])
	}
	switch {
	case all.stopped:
		return errStopping
	case all.count >= all.limit:
		return errFull
	}
	all.byUser[s.user] = append(all.byUser[s.user], s)
	all.count++
	streamsOpen.Inc()
	return nil
}

// remove ends a stream, and reports whether it was still there. The caller holds mu.
func (all *Streams) remove(s *Stream) bool {
	s.end()
	theirs := all.byUser[s.user]
	i := slices.Index(theirs, s)
	if i < 0 {
		return false
	}
	all.byUser[s.user] = slices.Delete(theirs, i, i+1)
	if len(theirs) == 1 {
		delete(all.byUser, s.user)
	}
	all.count--
	streamsOpen.Dec()
	return true
}
