package line

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/lock"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// busyRest is the rest between a Server's passes while some line is being served.
	busyRest  = 200 * time.Millisecond
	maxServed = 8 // lines at once, in one process
	// lease is how long a line stands still after its server has died.
	lease = 3 * time.Second
)

// ServerConfig names what a Server works with besides.
type ServerConfig struct {
	Config
	Redis     *store.Redis
	Locker    *lock.Locker
	Allocator *claim.Allocator
	Gate      *gate.Gate
	Log       *slog.Logger
}

// Server draws lines and serves them. Any number may run: the lock only saves them
// from repeating each other's work, which the entries' claim ids make harmless.
type Server struct {
	ServerConfig
	*loop.Errands[string]
}

// NewServer returns a server, which the caller closes.
func NewServer(config ServerConfig) *Server {
	s := &Server{ServerConfig: config}
	s.Errands = loop.NewErrands(maxServed, s.serve, "a line could not be served yet", config.Log)
	return s
}

// Pass starts serving the lines that have something to do.
func (s *Server) Pass(ctx context.Context) (more bool, err error) {
	lines, err := entry.ListDue(ctx, s.DB)
	var shards []stock.Shard
	for _, due := range lines {
		if due.AtOnce {
			s.Ask(due.Coupon)
		} else {
			shards = append(shards, stock.ShardsOf(due.Coupon, due.Shards)...)
		}
	}
	if err != nil {
		return false, err
	}
	states, err := stock.NewShards(s.Redis).Inspect(ctx, shards)
	for i, state := range states {
		if state.Available > 0 || !state.Open() {
			s.Ask(shards[i].Coupon)
		}
	}
	return len(lines) > 0 && loop.Sleep(ctx, busyRest), err
}

// serve goes on until the line has nothing to do, or for a second if other lines are waiting.
func (s *Server) serve(ctx context.Context, id string) error {
	grant, err := s.Locker.Mutex("line:"+id, lock.WatchedLease(lease), lock.MaxWait(busyRest), lock.Label("serve")).Lock(ctx)
	if problem.ReasonOf(err) == problem.Busy {
		return nil
	}
	if err != nil {
		return err
	}
	defer grant.Unlock() //nolint:errcheck // nothing depends on the lock having lasted
	for began, more := time.Now(), true; more && (time.Since(began) < time.Second || s.Waiting() <= maxServed); {
		more, err = s.step(grant.Context(), id)
		feed.Announce(ctx, s.Redis)
		if errors.Is(err, entry.ErrNoLine) {
			return nil
		}
		if err != nil && !errors.Is(err, entry.ErrMoved) {
			return err
		}
	}
	return nil
}

// step does the next bounded piece of a line's work, and reports whether there may be more.
func (s *Server) step(ctx context.Context, id string) (more bool, err error) {
	l, err := entry.ReadLine(ctx, s.DB, id)
	if err != nil {
		return false, err
	}
	if !l.Active {
		return false, s.Reconciler.Sync(ctx, id) // a waiting list's stock is first come again
	}
	if l.Drawn == nil {
		return entry.Shuffle(ctx, s.DB, id)
	}
	head, err := l.Head(ctx, s.DB)
	if err != nil {
		return false, err
	}
	t := &turn{Server: s, line: l, head: head}
	if l.Calling { // the last turn broke off
		if err := t.resume(ctx); err != nil {
			return true, err
		}
	}
	switch l.Coupon.StateAt(l.Now, 1) {
	case coupon.Ended:
		return true, t.lose(ctx)
	case coupon.Open:
		return t.take(ctx)
	default:
		return false, nil
	}
}
