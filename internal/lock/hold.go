package lock

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	renewalsPerLease = 3
	retriesPerLease  = 20
)

// errUnlocked ends the context of a hold that was given back.
var errUnlocked = fmt.Errorf("%w: the lock was unlocked", context.Canceled)

// holdKey finds, in a context, the hold through which a lock is re-entered.
type holdKey struct{ name string }

// Hold is one grant of a lock. Each re-entry is a Hold with a lease of its
// own, and the lock is free when all have ended. It is safe for concurrent use.
type Hold struct {
	*attempt
	token  int64
	parent context.Context // what ctx was made from
	ctx    context.Context // the hold's lifetime
	cancel context.CancelCauseFunc
	unlock func() error

	mu       sync.Mutex
	deadline time.Time
	ended    error
	expiry   *time.Timer
	watchdog *time.Timer // nil for a fixed lease, until it is checked for
}

func newHold(ctx context.Context, a *attempt, token int64) (*Hold, error) {
	if a.outer != nil && ctx == a.outer.ctx {
		ctx = a.outer.parent // a downgraded hold outlives the one that it came from
	}
	h := &Hold{attempt: a, token: token, parent: ctx, deadline: validUntil(a.sent, a.lease)}
	h.ctx, h.cancel = context.WithCancelCause(context.WithValue(ctx, holdKey{a.name}, h))
	h.unlock = sync.OnceValue(h.giveBack)

	h.mu.Lock()
	defer h.mu.Unlock()
	if !a.locker.track(h) {
		h.cancel(ErrClosed)
		return nil, ErrClosed
	}
	h.expiry = time.AfterFunc(time.Until(h.deadline), h.expire)
	if !a.fixed {
		h.watchdog = time.AfterFunc(time.Until(a.sent.Add(a.lease/renewalsPerLease)), h.renew)
	}
	return h, nil
}

// Context returns the context for the work that the hold protects. It ends with
// the one given to Lock, on Unlock, and with cause [ErrLost] before the lease
// can run out. Locking the same name with it re-enters.
func (h *Hold) Context() context.Context { return h.ctx }

// Token returns the fencing token. It is greater than that of every hold that
// this one had to follow, and a re-entry keeps it.
func (h *Hold) Token() int64 { return h.token }

// Unlock gives the hold back, even if its context has ended. It returns
// [ErrLost] if the hold did not last until now. After any other error the lease
// runs out by itself. Further calls repeat the first one's result.
func (h *Hold) Unlock() error { return h.unlock() }

func (h *Hold) giveBack() error {
	defer h.locker.begin()()
	err := h.err()
	h.end(errUnlocked)
	switch vote := h.release(context.Background()); {
	case err != nil:
	case vote.blocks(vote.count(lost)):
		err = ErrLost
	case !vote.heard():
		err = vote.unavailable()
	default:
		return nil
	}
	return fmt.Errorf("unlock %q: %w", h.name, err)
}

// err returns why the hold has ended, or nil. It reads the clock, since in a
// process that was paused the timer may not have fired yet.
func (h *Hold) err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !time.Now().Before(h.deadline) {
		h.endLocked(ErrLost)
	}
	return h.ended
}

// expire ends the hold unless a renewal has just moved its deadline.
func (h *Hold) expire() { _ = h.err() }

func (h *Hold) end(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endLocked(cause)
}

func (h *Hold) endLocked(cause error) {
	if h.ended != nil {
		return
	}
	h.ended = cause
	h.cancel(cause)
	h.expiry.Stop()
	if h.watchdog != nil {
		h.watchdog.Stop()
	}
	h.locker.forget(h)
}

func (h *Hold) renewIn(d time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.ended != nil:
	case h.watchdog == nil:
		h.watchdog = time.AfterFunc(d, h.renew)
	default:
		h.watchdog.Reset(d)
	}
}

// renew is one pass of the watchdog. A fixed lease is only checked for.
func (h *Hold) renew() {
	if h.err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), h.lease/renewalsPerLease)
	defer cancel()
	sent, lease := time.Now(), h.lease
	if h.fixed {
		lease = 0
	}
	switch vote := h.extend(ctx, lease, h.token); {
	case vote.blocks(vote.count(lost)):
		h.end(ErrLost)
	case h.fixed:
	case vote.won():
		h.prolong(validUntil(sent, lease))
		h.renewIn(time.Until(sent.Add(lease / renewalsPerLease)))
	case h.err() == nil:
		h.locker.config.Log.Warn("lock not renewed; trying again", "lock", h.name, "error", vote.unavailable())
		h.renewIn(lease / retriesPerLease)
	}
}

func (h *Hold) prolong(deadline time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended == nil && deadline.After(h.deadline) {
		h.deadline = deadline
		h.expiry.Reset(time.Until(deadline))
	}
}
