// Package lock owns the distributed locks: a reentrant mutex and a read-write
// lock, kept on one Redis deployment or on a quorum of independent servers.
//
// A grant is a lease. Its context is cancelled before the lease can run out, and
// waiters are served in order of arrival. Since a process can be paused and
// Redis can lose data, a lease alone protects nothing: every grant also has a
// token that only grows, which [Grant.Fence] and [Grant.Guard] enforce in
// PostgreSQL.
package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

const (
	defaultLease = 30 * time.Second
	minLease     = 10 * time.Millisecond
	minQuorum    = 3
)

// The ways in which locking fails. Test for them with [errors.Is].
var (
	ErrBusy        = problem.New(problem.Busy, "another operation holds the lock; try again when it has finished")
	ErrLost        = problem.New(problem.Unavailable, "the lock was lost before the operation finished; try again")
	ErrUnavailable = problem.New(problem.Unavailable, "too few lock servers answered; try again")
	ErrUpgrade     = errors.New("a read grant cannot become a write grant; unlock it first")
	ErrClosed      = errors.New("the locker is closed")
)

// Config says where locks are kept.
type Config struct {
	Redis    *store.Redis
	Quorum   []*store.Redis      // independent servers to use instead of Redis
	DB       *pgxpool.Pool       // for fences and token epochs
	Lease    time.Duration       // of a watched grant; default 30 s
	Replicas int                 // how many of each server's replicas must confirm a grant
	Log      *slog.Logger        // default slog.Default()
	OnWait   func(time.Duration) // told how long each Lock or RLock took, granted or not
}

func (c Config) validate() error {
	switch {
	case c.Redis == nil && len(c.Quorum) == 0:
		return errors.New("lock: set Redis or Quorum")
	case len(c.Quorum) > 0 && len(c.Quorum) < minQuorum:
		return fmt.Errorf("lock: Quorum needs %d servers or more to outlive one, and has %d", minQuorum, len(c.Quorum))
	case c.DB == nil:
		return errors.New("lock: set DB")
	case c.Lease < minLease:
		return fmt.Errorf("lock: Lease must be %v or more, and is %v", minLease, c.Lease)
	case c.Replicas < 0:
		return fmt.Errorf("lock: Replicas must be 0 or more, and is %d", c.Replicas)
	}
	return nil
}

// Locker makes locks. One serves a whole process.
type Locker struct {
	config   Config
	servers  []*server
	patience time.Duration // how long a waiter keeps its place without asking again
	closing  chan struct{}
	tasks    sync.WaitGroup // what Close waits for before it hangs up

	mu     sync.Mutex
	grants map[*Grant]struct{} // nil once closed
}

// New returns a Locker. The servers need not be up yet.
func New(config Config) (*Locker, error) {
	config.Lease = cmp.Or(config.Lease, defaultLease)
	config.Log = cmp.Or(config.Log, slog.Default())
	if err := config.validate(); err != nil {
		return nil, err
	}
	clients := config.Quorum
	if len(clients) == 0 {
		clients = []*store.Redis{config.Redis}
	}
	l := &Locker{
		config:   config,
		patience: min(config.Lease, missedPolls*maxPoll),
		closing:  make(chan struct{}),
		grants:   make(map[*Grant]struct{}),
	}
	for _, client := range clients {
		s, err := openServer(client, config)
		if err != nil {
			return nil, errors.Join(err, l.Close())
		}
		l.servers = append(l.servers, s)
		doubt, _ := s.hub.Watch(forcedChannel, "") // ends with the hub
		l.tasks.Go(func() { l.recheckOn(doubt) })
	}
	return l, nil
}

// Close turns waiters away, cancels the remaining grants with [ErrLost] and
// gives them back. The clients in the Config stay open.
func (l *Locker) Close() error {
	l.mu.Lock()
	grants := l.grants
	l.grants = nil
	l.mu.Unlock()
	if grants == nil {
		return nil
	}
	close(l.closing)

	var unlocking sync.WaitGroup
	for g := range grants {
		g.end(ErrLost)
		unlocking.Go(func() { _ = g.Unlock() }) // its holder gets the error
	}
	unlocking.Wait()
	l.tasks.Wait()

	var err error
	for _, s := range l.servers {
		err = errors.Join(err, s.close())
	}
	return err
}

// recheckOn verifies every grant whenever a lock was forced or the connection
// was broken, so that a holder need not wait for its next renewal to learn.
func (l *Locker) recheckOn(doubt <-chan struct{}) {
	for {
		select {
		case <-l.closing:
			return
		case <-doubt:
		}
		l.mu.Lock()
		grants := slices.Collect(maps.Keys(l.grants))
		l.mu.Unlock()
		for _, g := range grants {
			g.renewIn(0)
		}
	}
}

// begin makes Close wait for a call, unless it has started already.
func (l *Locker) begin() (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grants == nil {
		return func() {}
	}
	l.tasks.Add(1)
	return l.tasks.Done
}

// track reports false if the locker is closed.
func (l *Locker) track(g *Grant) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grants != nil {
		l.grants[g] = struct{}{}
	}
	return l.grants != nil
}

func (l *Locker) forget(g *Grant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.grants, g)
}

// check says why no call should be made for ctx, if there is a reason.
func (l *Locker) check(ctx context.Context) error {
	select {
	case <-l.closing:
		return ErrClosed
	default:
		return context.Cause(ctx)
	}
}
