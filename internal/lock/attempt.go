package lock

import (
	"context"
	"crypto/rand"
	"time"
)

// attempt is one try for a grant on every server. Each has an id of its own, so
// that a late release of one cannot undo the next.
type attempt struct {
	*request
	id      string
	sent    time.Time
	ballots []ballot // by server
}

// ballot is one server's reply to an attempt, which may come after the vote.
type ballot struct {
	reply
	cast chan struct{}
}

func newAttempt(r *request) *attempt {
	a := &attempt{request: r, id: rand.Text(), sent: time.Now(), ballots: make([]ballot, len(r.locker.servers))}
	for i := range a.ballots {
		a.ballots[i].cast = make(chan struct{})
	}
	return a
}

func (a *attempt) send(ctx context.Context) tally {
	// A re-entry has no rival to split the vote, and no second try.
	return a.locker.poll(ctx, a.outer != nil, func(ctx context.Context, i int, s *server) reply {
		b := &a.ballots[i]
		defer close(b.cast)
		b.reply = s.acquire(ctx, a.request, a.id)
		return b.reply
	})
}

// agreeOnToken returns the highest token of a won vote, once a majority counts
// from there. Any later majority overlaps that one, and so draws a higher token.
func (a *attempt) agreeOnToken(ctx context.Context, vote tally) (int64, error) {
	var token int64
	agreed := 0
	for _, r := range vote.replies {
		switch n := r.number(); {
		case r.verdict != granted:
		case n > token:
			token, agreed = n, 1
		case n == token:
			agreed++
		}
	}
	if agreed >= vote.majority() {
		return token, nil
	}
	if second := a.extend(ctx, a.lease, token); !second.won() {
		return 0, second.unavailable()
	}
	return token, nil
}

func (a *attempt) extend(ctx context.Context, lease time.Duration, token int64) tally {
	return a.locker.poll(ctx, true, func(ctx context.Context, i int, s *server) reply {
		<-a.ballots[i].cast
		return s.renew(ctx, a.name, a.id, lease, token)
	})
}

// release removes the grant, and the owner's place among the waiters, from every server.
func (a *attempt) release(ctx context.Context) tally {
	return a.locker.poll(ctx, false, func(ctx context.Context, i int, s *server) reply {
		answer := a.releaseOn(ctx, i, s, a.owner)
		if answer.verdict == lost && answer.resent {
			answer.verdict = granted // by the first copy, as far as anyone can tell
		}
		return answer
	})
}

// retract undoes a failed attempt wherever it may have taken hold, and keeps
// the owner's place among the waiters.
func (a *attempt) retract(ctx context.Context) {
	a.locker.poll(ctx, false, func(ctx context.Context, i int, s *server) reply {
		b := &a.ballots[i]
		<-b.cast
		if b.verdict == granted || b.unsure() {
			return a.releaseOn(ctx, i, s, "")
		}
		return reply{verdict: granted}
	})
}

func (a *attempt) releaseOn(ctx context.Context, i int, s *server, waiter string) reply {
	b := &a.ballots[i]
	var bar time.Duration
	<-b.cast
	if b.unsure() {
		bar = barTime
	}
	return s.release(ctx, a.name, a.id, waiter, bar)
}

// validUntil is when a lease asked for at sent can no longer be relied on. The
// margin is for clocks that drift and timers that fire late.
func validUntil(sent time.Time, lease time.Duration) time.Time {
	return sent.Add(lease - lease/10 - 2*time.Millisecond)
}
