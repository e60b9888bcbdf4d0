package era

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/stock"
)

const (
	// WatchEvery is the rest between a Watch's passes.
	WatchEvery  = time.Second
	passTimeout = 5 * time.Second
	// redisPatience keeps a Redis that is down from delaying checkout.
	redisPatience = 200 * time.Millisecond
)

// Watch compares the database with Redis for one process, and begins eras. Any number may run.
type Watch struct {
	db     *pgxpool.Pool
	shards stock.Shards
	log    *slog.Logger
	notes  *gather.Loader[struct{}, struct{}]

	turn   sync.Mutex // serialises the passes, so that no older status replaces a newer one
	status atomic.Pointer[Status]

	memory sync.Mutex
	seen   map[int64]int64 // the latest position of each era, which Redis may miss or forget
}

// NewWatch returns a watch that takes the installation to be running, until its first pass.
func NewWatch(db *pgxpool.Pool, shards stock.Shards, log *slog.Logger) *Watch {
	w := &Watch{db: db, shards: shards, log: log, seen: make(map[int64]int64)}
	w.notes = gather.Shared(passTimeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, w.note(ctx) })
	w.status.Store(&Status{State: Running})
	return w
}

// Status returns what the last pass has found.
func (w *Watch) Status() Status { return *w.status.Load() }

// Note records the ledger's current mark in this process and, if Redis answers, in Redis. The loss of anything that was committed
// before the call would then be noticed. If Note fails, such a commit may be lost already.
func (w *Watch) Note(ctx context.Context) error {
	_, err := w.notes.Get(ctx, struct{}{})
	return err
}

func (w *Watch) note(ctx context.Context) error {
	mark, err := readMark(ctx, w.db)
	if err != nil {
		return err
	}
	w.remember(mark)
	ctx, cancel := context.WithTimeout(ctx, redisPatience)
	defer cancel()
	if err := w.shards.WriteMark(ctx, mark, 0); errors.Is(err, stock.ErrSuperseded) {
		return ErrUnchecked
	}
	return nil // if Redis did not answer, the next pass writes the mark
}

func (w *Watch) remember(m stock.Mark) {
	w.memory.Lock()
	defer w.memory.Unlock()
	w.seen[m.Era] = max(w.seen[m.Era], m.Position)
}

func (w *Watch) recall() map[int64]int64 {
	w.memory.Lock()
	defer w.memory.Unlock()
	return maps.Clone(w.seen)
}

// Pass begins an era if one is due, and renews the marks.
func (w *Watch) Pass(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	w.turn.Lock()
	defer w.turn.Unlock()
	for {
		begun, err := w.look(ctx)
		if !begun && !errors.Is(err, errOvertaken) {
			return false, err
		}
	}
}

// look compares the database with Redis once. It begins a new era if one is needed, and otherwise takes the
// current era's status and renews the marks.
func (w *Watch) look(ctx context.Context) (begun bool, err error) {
	c, err := compare(ctx, w.db, w.shards, w.recall())
	if err != nil {
		return false, err
	}
	cause := c.Trouble()
	switch newServer := c.ledger.Server != c.server; {
	case cause != "" && (newServer || c.State != Stopped):
		err = c.stop(ctx, w.db, cause)
	case newServer:
		err = c.goOn(ctx, w.db)
	default:
		w.learn(c.Status)
		return false, w.renewMarks(ctx, c)
	}
	return err == nil, err
}

func (w *Watch) learn(status Status) {
	switch was := w.status.Swap(&status); {
	case was.State == status.State:
	case status.State == Stopped:
		w.log.Error("PostgreSQL may have gone back in time, so sales, checkout and ids are stopped until `doorbuster resume`",
			"cause", status.Cause, "lost_after", status.LostAfter)
	default:
		w.log.Info("the installation was resumed", "state", status.State)
	}
}

// renewMarks writes the current mark to the first lane, to show that this PostgreSQL server is in use, and to each
// lane whose mark is of another era or another Redis server. While the installation is stopped it writes nothing,
// because a resume needs the marks to tell what was lost.
func (w *Watch) renewMarks(ctx context.Context, c *Comparison) error {
	if c.State == Stopped {
		return nil
	}
	w.remember(c.ledger)
	var lanes []stock.Lane
	for lane, m := range c.marks {
		if lane == 0 || m.Era != c.ledger.Era || !m.SeemsCurrent() {
			lanes = append(lanes, stock.Lane(lane))
		}
	}
	return w.shards.WriteMark(ctx, c.ledger, lanes...)
}

// Close adds an empty row to the feed, and writes the new mark. Any copy of the database that was made while this process ran then
// lacks a change, and cannot pass as the original even if nothing was sold since.
func (w *Watch) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if _, err := w.db.Exec(ctx, `INSERT INTO feed (topic, payload) SELECT 'progress', '' WHERE require_era(false)`); err == nil {
		_ = w.note(ctx) // the process is ending, perhaps because a server has gone
	}
}
