package lock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"time"
)

const (
	maxPoll     = time.Second // the most that a missed wake-up costs
	missedPolls = 3           // after so many, a waiter loses its place
	maxSplitNap = 20 * time.Millisecond
	cleanupWait = time.Second // how long a failed acquire waits for its clean-up
)

// request is one call of Lock or its like.
type request struct {
	*spec
	mode     Mode
	owner    string
	outer    *Grant        // the grant that it re-enters, if any
	ticket   int64         // its place among the waiters, the same on every server
	patience time.Duration // how long that place is kept; zero takes none
}

func (m *Mutex) acquire(ctx context.Context, mode Mode, maxWait time.Duration) (*Grant, error) {
	defer m.locker.begin()()
	r, err := m.newRequest(ctx, mode, maxWait != 0)
	var g *Grant
	if err == nil {
		g, err = r.pursue(ctx, maxWait)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %q: %w", m.name, err)
	}
	return g, nil
}

func (m *Mutex) newRequest(ctx context.Context, mode Mode, waits bool) (*request, error) {
	if err := m.validate(); err != nil {
		return nil, err
	}
	if err := m.locker.check(ctx); err != nil {
		return nil, err
	}
	r := &request{spec: &m.spec, mode: mode, ticket: time.Now().UnixMicro()}
	if outer, ok := ctx.Value(grantKey{m.name}).(*Grant); ok && !errors.Is(outer.err(), errUnlocked) {
		r.outer, r.owner = outer, outer.owner
	} else {
		r.owner = rand.Text()
	}
	if waits {
		r.patience = m.locker.patience
	}
	return r, nil
}

// pursue makes attempts until one is granted or there is a reason to stop.
func (r *request) pursue(ctx context.Context, maxWait time.Duration) (*Grant, error) {
	w := waiter{request: r, maxWait: maxWait}
	defer w.stop()
	for {
		a := newAttempt(r)
		vote := a.send(ctx)
		g, err := a.conclude(ctx, vote)
		if err == nil {
			return g, nil
		}
		if errors.Is(err, ErrBusy) && maxWait != 0 {
			a.retract(ctx)
			err = w.sleep(ctx, vote)
			if err == nil {
				continue
			}
		}
		a.abandon(ctx, vote)
		return nil, w.explain(ctx, err)
	}
}

// conclude turns a vote into a grant, or into the reason why there is none.
func (a *attempt) conclude(ctx context.Context, vote tally) (*Grant, error) {
	switch {
	case vote.won():
	case !vote.heard():
		return nil, vote.unavailable()
	case vote.count(upgrade) > 0:
		return nil, ErrUpgrade
	case vote.count(lost) > 0:
		return nil, ErrLost
	default:
		return nil, ErrBusy
	}
	token, err := a.agreeOnToken(ctx, vote)
	if err != nil {
		return nil, err
	}
	if time.Now().After(validUntil(a.sent, a.lease)) {
		return nil, fmt.Errorf("%w: the answer took longer than the lease of %v", ErrUnavailable, a.lease)
	}
	if err := a.locker.check(ctx); err != nil {
		return nil, err
	}
	return newGrant(ctx, a, token)
}

// abandon removes all trace of a request, even though ctx may have ended.
func (a *attempt) abandon(ctx context.Context, vote tally) {
	if a.patience == 0 && vote.count(busy) == vote.size && !slices.ContainsFunc(vote.replies, reply.unsure) {
		return // a refused try leaves none
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.release(context.WithoutCancel(ctx))
	}()
	select {
	case <-done:
	case <-time.After(cleanupWait):
	}
}

// waiter is a request between its attempts.
type waiter struct {
	*request
	maxWait time.Duration
	timeout <-chan time.Time
	wake    chan struct{} // nil until it first has to wait
	done    chan struct{}
}

// sleep returns nil when another attempt is worth making.
func (w *waiter) sleep(ctx context.Context, vote tally) error {
	if w.wake == nil {
		w.listen()
		return nil // the lock may have been released just before
	}
	wake, nap := w.wake, w.patience/missedPolls
	for _, r := range vote.replies {
		if r.verdict == busy {
			nap = min(nap, time.Duration(r.number())*time.Millisecond)
		}
	}
	if vote.count(granted) > 0 {
		// Rivals who split a quorum would wake each other in step for ever.
		wake, nap = nil, mathrand.N(maxSplitNap)
	}
	select {
	case <-wake:
	case <-time.After(nap):
	case <-w.timeout:
		return ErrBusy
	case <-ctx.Done():
	case <-w.locker.closing:
	}
	return w.locker.check(ctx)
}

func (w *waiter) listen() {
	w.wake, w.done = make(chan struct{}, 1), make(chan struct{})
	if w.maxWait > 0 {
		w.timeout = time.After(w.maxWait)
	}
	for _, s := range w.locker.servers {
		released, stop := s.hub.Watch(wakeChannel, w.name)
		go func(wake, done chan struct{}) {
			defer stop()
			relay(released, wake, done)
		}(w.wake, w.done)
	}
}

func relay(from <-chan struct{}, to chan<- struct{}, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-from:
		}
		select {
		case to <- struct{}{}:
		default:
		}
	}
}

func (w *waiter) stop() {
	if w.done != nil {
		close(w.done)
	}
}

// explain prefers the end of ctx to whatever error that caused. A deadline
// that passes while others have the lock means "busy".
func (w *waiter) explain(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	if deadline, ok := ctx.Deadline(); ok && cause == nil && !time.Now().Before(deadline) {
		cause = context.DeadlineExceeded // a socket can notice before the context does
	}
	switch {
	case cause == nil:
		return err
	case w.wake != nil && errors.Is(cause, context.DeadlineExceeded):
		return fmt.Errorf("%w: %w", ErrBusy, cause)
	default:
		return cause
	}
}
