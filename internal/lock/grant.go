package lock

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	renewalsPerLease = 3
	retriesPerLease  = 20
)

// errUnlocked ends the context of a grant that was given back.
var errUnlocked = fmt.Errorf("%w: the lock was unlocked", context.Canceled)

// grantKey finds, in a context, the grant through which a lock is re-entered.
type grantKey struct{ name string }

// Grant is one grant of a lock. Each re-entry is a Grant with a lease of its
// own, and the lock is free when all have ended. It is safe for concurrent use.
type Grant struct {
	*attempt
	token    *atomic.Int64   // shared with its re-entries
	fencedAt atomic.Int64    // the fence that has shut it out, if any
	parent   context.Context // what ctx was made from
	ctx      context.Context // the grant's lifetime
	cancel   context.CancelCauseFunc
	unlock   func() error

	mu       sync.Mutex
	deadline time.Time
	ended    error
	expiry   *time.Timer
	watchdog *time.Timer // nil for a fixed lease, until it is checked for
}

func newGrant(ctx context.Context, a *attempt, token int64) (*Grant, error) {
	if a.outer != nil && ctx == a.outer.ctx {
		ctx = a.outer.parent // a downgraded grant outlives the one that it came from
	}
	g := &Grant{attempt: a, token: new(atomic.Int64), parent: ctx, deadline: validUntil(a.sent, a.lease)}
	g.token.Store(token)
	if a.outer != nil {
		g.token = a.outer.token
	}
	g.ctx, g.cancel = context.WithCancelCause(context.WithValue(ctx, grantKey{a.name}, g))
	g.unlock = sync.OnceValue(g.giveBack)

	g.mu.Lock()
	defer g.mu.Unlock()
	if !a.locker.track(g) {
		g.cancel(ErrClosed)
		return nil, ErrClosed
	}
	g.expiry = time.AfterFunc(time.Until(g.deadline), g.expire)
	if !a.fixed {
		g.watchdog = time.AfterFunc(time.Until(a.sent.Add(a.lease/renewalsPerLease)), g.renew)
	}
	return g, nil
}

// Context returns the context for the work that the grant protects. It ends with
// the one given to Lock, on Unlock, and with cause [ErrLost] before the lease
// can run out. Locking the same name with it re-enters.
func (g *Grant) Context() context.Context { return g.ctx }

// Token returns the fencing token. It is greater than that of every grant that
// this one had to follow, and a re-entry shares it. [Grant.Fence] raises it.
func (g *Grant) Token() int64 { return g.token.Load() }

// Unlock gives the grant back, even if its context has ended. It returns
// [ErrLost] if the grant did not last until now. After any other error the lease
// runs out by itself. Further calls repeat the first one's result.
func (g *Grant) Unlock() error { return g.unlock() }

func (g *Grant) giveBack() error {
	defer g.locker.begin()()
	err := g.err()
	g.end(errUnlocked)
	if fence := g.fencedAt.Load(); fence > 0 {
		// If Redis still has this grant, its counter has gone back. This moves it on, so that the next grant passes.
		g.extend(context.Background(), 0, fence)
	}
	switch vote := g.release(context.Background()); {
	case err != nil:
	case vote.blocks(vote.count(lost)):
		err = ErrLost
	case !vote.heard():
		err = vote.unavailable()
	default:
		return nil
	}
	return fmt.Errorf("unlock %q: %w", g.name, err)
}

// err returns why the grant has ended, or nil. It reads the clock, since in a
// process that was paused the timer may not have fired yet.
func (g *Grant) err() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !time.Now().Before(g.deadline) {
		g.endLocked(ErrLost)
	}
	return g.ended
}

// expire ends the grant unless a renewal has just moved its deadline.
func (g *Grant) expire() { _ = g.err() }

func (g *Grant) end(cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.endLocked(cause)
}

func (g *Grant) endLocked(cause error) {
	if g.ended != nil {
		return
	}
	g.ended = cause
	g.cancel(cause)
	g.expiry.Stop()
	if g.watchdog != nil {
		g.watchdog.Stop()
	}
	g.locker.forget(g)
}

func (g *Grant) renewIn(d time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.ended != nil:
	case g.watchdog == nil:
		g.watchdog = time.AfterFunc(d, g.renew)
	default:
		g.watchdog.Reset(d)
	}
}

// renew is one pass of the watchdog. A fixed lease is only checked for.
func (g *Grant) renew() {
	if g.err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), g.lease/renewalsPerLease)
	defer cancel()
	sent, lease := time.Now(), g.lease
	if g.fixed {
		lease = 0
	}
	switch vote := g.extend(ctx, lease, g.Token()); {
	case vote.blocks(vote.count(lost)):
		g.end(ErrLost)
	case g.fixed:
	case vote.won():
		g.prolong(validUntil(sent, lease))
		g.renewIn(time.Until(sent.Add(lease / renewalsPerLease)))
	case g.err() == nil:
		g.locker.config.Log.Warn("lock not renewed; trying again", "lock", g.name, "error", vote.unavailable())
		g.renewIn(lease / retriesPerLease)
	}
}

func (g *Grant) prolong(deadline time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended == nil && deadline.After(g.deadline) {
		g.deadline = deadline
		g.expiry.Reset(time.Until(deadline))
	}
}
