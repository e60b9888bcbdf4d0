package idgen

import (
	"context"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/fleet"
	"doorbuster/internal/kit/problem"
)

// MaxCount is the most ids that one call returns.
const MaxCount = 10_000

const maxNamespaces = 256 // in memory, at some 45 kB each

var namespacePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

var (
	errClosed  = problem.New(problem.Unavailable, "this instance is shutting down; ask again").After(time.Second)
	errCrowded = problem.New(problem.Overloaded,
		"ids of %d other namespaces are being issued right now; ask again shortly", maxNamespaces).After(time.Second)
)

// Issuer hands out both kinds of id in namespaces that its callers name. It is
// safe for concurrent use.
type Issuer struct {
	db     *pgxpool.Pool
	member *fleet.Member
	log    *slog.Logger
	calls  sync.WaitGroup

	mu         sync.Mutex
	namespaces map[string]*namespace // nil once closed
}

type namespace struct {
	callers  int // guarded by Issuer.mu, as is lastUsed
	lastUsed time.Time

	turn     chan struct{} // a mutex for the generators, which a caller can give up on
	shuffled *Shuffled     // nil until it is needed
	ordered  ordered
}

// NewIssuer returns an Issuer whose ordered ids follow member's slot.
func NewIssuer(db *pgxpool.Pool, member *fleet.Member, log *slog.Logger) *Issuer {
	return &Issuer{db: db, member: member, log: log, namespaces: make(map[string]*namespace)}
}

// Shuffled returns count ids as described at [Shuffled].
func (i *Issuer) Shuffled(ctx context.Context, name string, count int) ([]int64, error) {
	return i.issue(ctx, name, count, func(n *namespace) (ids []int64, err error) {
		if n.shuffled == nil {
			n.shuffled, err = NewShuffled(ctx, i.db, name, i.log)
			if err != nil {
				return nil, err
			}
		}
		ids = make([]int64, count)
		for k := range ids {
			ids[k], err = n.shuffled.Next()
			if err != nil {
				return nil, err
			}
		}
		return ids, nil
	})
}

// Ordered returns count rising ids, greater than after and than every ordered id
// that this Issuer has returned in the namespace. after is zero, or an id from
// any instance; one that none can have issued yet is [problem.Invalid].
func (i *Issuer) Ordered(ctx context.Context, name string, count int, after int64) ([]int64, error) {
	if after < 0 {
		return nil, problem.New(problem.Invalid, "after cannot be negative; pass the highest id that you were given, or leave it out")
	}
	return i.issue(ctx, name, count, func(n *namespace) ([]int64, error) {
		return n.ordered.issue(ctx, i.member.Slot(), count, after)
	})
}

// Close waits for the calls under way and refuses later ones.
func (i *Issuer) Close() {
	i.mu.Lock()
	namespaces := i.namespaces
	i.namespaces = nil
	i.mu.Unlock()
	i.calls.Wait()
	for _, n := range namespaces {
		n.close()
	}
}

// issue checks a request and runs generate with the namespace to itself.
func (i *Issuer) issue(ctx context.Context, name string, count int, generate func(*namespace) ([]int64, error)) ([]int64, error) {
	if !namespacePattern.MatchString(name) {
		return nil, problem.New(problem.Invalid, "a namespace is 1 to 64 of A-Z, a-z, 0-9, - and _")
	}
	if count < 1 || count > MaxCount {
		return nil, problem.New(problem.Invalid, "count is %d; it must be from 1 to %d", count, MaxCount)
	}
	n, err := i.enter(name)
	if err != nil {
		return nil, err
	}
	defer i.leave(n)
	select {
	case n.turn <- struct{}{}:
		defer func() { <-n.turn }()
		return generate(n)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// enter returns a namespace that stays in memory until leave.
func (i *Issuer) enter(name string) (*namespace, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.namespaces == nil {
		return nil, errClosed
	}
	n := i.namespaces[name]
	if n == nil {
		if len(i.namespaces) == maxNamespaces && !i.evictIdlest() {
			return nil, errCrowded
		}
		n = &namespace{turn: make(chan struct{}, 1), ordered: ordered{db: i.db, namespace: name}}
		i.namespaces[name] = n
	}
	n.callers++
	n.lastUsed = time.Now()
	i.calls.Add(1)
	return n, nil
}

func (i *Issuer) leave(n *namespace) {
	i.mu.Lock()
	defer i.mu.Unlock()
	n.callers--
	i.calls.Done()
}

// evictIdlest forgets a namespace that nobody is using, if there is one. The
// ids that it had reserved are never issued.
func (i *Issuer) evictIdlest() bool {
	var idlest string
	for name, n := range i.namespaces {
		if n.callers == 0 && (idlest == "" || n.lastUsed.Before(i.namespaces[idlest].lastUsed)) {
			idlest = name
		}
	}
	if idlest == "" {
		return false
	}
	i.namespaces[idlest].close()
	delete(i.namespaces, idlest)
	return true
}

func (n *namespace) close() {
	if n.shuffled != nil {
		n.shuffled.Close()
	}
}
