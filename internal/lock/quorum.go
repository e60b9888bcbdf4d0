package lock

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// stragglerWait is how long a split vote waits for the rest once a majority
// has answered.
const stragglerWait = 50 * time.Millisecond

// tally is the replies to one call so far. A single server is a quorum of one.
type tally struct {
	size    int
	replies []reply
}

func (t tally) majority() int { return t.size/2 + 1 }

func (t tally) count(v verdict) int {
	n := 0
	for _, r := range t.replies {
		if r.verdict == v {
			n++
		}
	}
	return n
}

func (t tally) failures() int { return t.count("") }
func (t tally) answers() int  { return len(t.replies) - t.failures() }
func (t tally) won() bool     { return t.count(granted) >= t.majority() }

// blocks reports whether n servers leave too few others for a majority.
func (t tally) blocks(n int) bool { return t.size-n < t.majority() }

func (t tally) refused() bool { return t.blocks(t.answers() - t.count(granted)) }

// heard reports whether enough servers answered for the outcome to mean something.
func (t tally) heard() bool { return t.answers() >= t.majority() || t.refused() }

func (t tally) decided() bool {
	return t.won() || t.refused() || t.blocks(t.failures()) || len(t.replies) == t.size
}

// unavailable is the error for a call that got too few answers.
func (t tally) unavailable() error {
	causes := []error{}
	for _, r := range t.replies {
		causes = append(causes, r.err)
	}
	if cause := errors.Join(causes...); cause != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, cause)
	}
	return ErrUnavailable
}

// poll calls every server at once, and returns as soon as the outcome is known
// or ctx ends. Calls still under way run on, within their client's timeouts.
// Unless it is patient, it gives up on the last servers of a split vote.
func (l *Locker) poll(ctx context.Context, patient bool, call func(context.Context, int, *server) reply) tally {
	t := tally{size: len(l.servers)}
	if t.size == 1 {
		t.replies = []reply{call(ctx, 0, l.servers[0])}
		return t
	}
	replies := make(chan reply, t.size)
	for i, s := range l.servers {
		go func() { replies <- call(context.WithoutCancel(ctx), i, s) }()
	}
	var enough <-chan time.Time
	for !t.decided() {
		select {
		case r := <-replies:
			t.replies = append(t.replies, r)
			if !patient && enough == nil && t.answers() >= t.majority() {
				enough = time.After(stragglerWait)
			}
		case <-enough:
			return t
		case <-ctx.Done():
			return t
		}
	}
	return t
}
