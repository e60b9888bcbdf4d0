package claim

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// lookUpTimeout is how long a look-up of claims may take before PostgreSQL counts as down.
	lookUpTimeout = time.Second
	// probeRest is the pause between look-ups while PostgreSQL is down.
	probeRest = 100 * time.Millisecond
)

// Waiters lets requests wait until the ledger has recorded their claims. When it hears that a lane was drained, it reads the claims of
// all the requests that waited for that drain in one query.
//
// It needs no worker: it drains a lane itself once claims have waited there for a moment.
type Waiters struct {
	WaitersConfig
	toLook, toWatch loop.Signal
	drains          *loop.Errands[stock.Lane]
	stop            context.CancelFunc
	running         sync.WaitGroup
	crowd           atomic.Int64

	mu     sync.Mutex
	lanes  [stock.Lanes]laneWaiters
	down   bool // the last look-up failed
	closed bool
}

// WaitersConfig names what Waiters work with.
type WaitersConfig struct {
	DB      store.Querier
	Drainer *ledger.Drainer
	Log     *slog.Logger
	Max     int64 // shoppers who may wait at once; further ones get a single look-up
}

type laneWaiters struct {
	waiting   []*waiter
	drainedTo time.Time // the time of the newest claim that is known to be drained
	moved     time.Time // when the lane was last drained, or when the waiting for it began
	owed      bool      // a claim was answered as pending, and the queue has not been empty since
}

type waiter struct {
	stock.LiveClaim
	until time.Time
	due   bool         // the ledger may have the claim by now, so the next look-up asks for it
	last  bool         // the current look-up began after until, so the wait ends with it
	claim ledger.Claim // zero unless a look-up found the claim in time
	done  chan struct{}
}

// NewWaiters starts two goroutines. The caller closes the Waiters.
func NewWaiters(config WaitersConfig) *Waiters {
	ws := &Waiters{WaitersConfig: config, toLook: loop.NewSignal(), toWatch: loop.NewSignal()}
	ws.drains = loop.NewErrands(stock.Lanes, ws.drain, "a lane could not be drained yet", config.Log)
	var ctx context.Context
	ctx, ws.stop = context.WithCancel(context.Background())
	for _, l := range []loop.Loop{
		{Name: "look claims up", Every: time.Hour, Wake: ws.toLook, Pass: ws.lookUp},
		{Name: "stand in for the worker", Every: time.Hour, Wake: ws.toWatch, Pass: ws.watch},
	} {
		ws.running.Go(func() { l.Run(ctx, config.Log) })
	}
	return ws
}

// Close ends every wait, so that the waiting shoppers get their claims as pending.
func (ws *Waiters) Close() {
	ws.stop()
	ws.running.Wait()
	ws.drains.Close()
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.closed = true
	ws.release(func(*waiter) bool { return true })
}

// Crowd returns the number of shoppers who wait for the ledger.
func (ws *Waiters) Crowd() int64 { return ws.crowd.Load() }

// LedgerDown reports whether the last look-up failed.
func (ws *Waiters) LedgerDown() bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.down
}

// HearDrained takes a message of stock.DrainedChannel.
func (ws *Waiters) HearDrained(message string) {
	lane, upTo, ok := stock.ParseDrained(message)
	if !ok {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	l := &ws.lanes[lane]
	if upTo.After(l.drainedTo) {
		l.drainedTo = upTo
	}
	l.moved = time.Now()
	ws.markDue(l, upTo)
}

func (ws *Waiters) markDue(l *laneWaiters, upTo time.Time) {
	marked := false
	for _, w := range l.waiting {
		if !w.ClaimedAt.After(upTo) {
			w.due, marked = true, true
		}
	}
	if marked {
		ws.toLook.Raise()
	}
}

// await returns a claim as the ledger has it, or the zero Claim if that takes longer than patience or PostgreSQL is down. With
// likelyRecorded, the claim is looked up at once instead of after the lane's next drain.
func (ws *Waiters) await(ctx context.Context, lane stock.Lane, lc stock.LiveClaim, likelyRecorded bool, patience time.Duration) ledger.Claim {
	w := &waiter{LiveClaim: lc, until: time.Now().Add(patience), due: likelyRecorded || patience == 0, done: make(chan struct{})}
	if !ws.join(lane, w) {
		return ledger.Claim{}
	}
	select {
	case <-w.done:
		return w.claim
	case <-ctx.Done():
		return ledger.Claim{}
	}
}

// awaitInCrowd is await for a shopper. At most Max shoppers wait at once. A further shopper is not refused, but gets only one look-up.
func (ws *Waiters) awaitInCrowd(ctx context.Context, lane stock.Lane, lc stock.LiveClaim, likelyRecorded bool) ledger.Claim {
	if ws.crowd.Add(1) > ws.Max {
		ws.crowd.Add(-1)
		return ws.await(ctx, lane, lc, likelyRecorded, 0)
	}
	defer ws.crowd.Add(-1)
	return ws.await(ctx, lane, lc, likelyRecorded, shopperPatience)
}

func (ws *Waiters) join(lane stock.Lane, w *waiter) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	l := &ws.lanes[lane]
	if ws.down || ws.closed {
		l.owed = true
		return false
	}
	if len(l.waiting) == 0 {
		l.moved = time.Now()
		ws.toWatch.Raise()
	}
	l.waiting = append(l.waiting, w)
	if w.due = w.due || !w.ClaimedAt.After(l.drainedTo); w.due {
		ws.toLook.Raise()
	}
	return true
}

// release ends the wait of each waiter for which over returns true. The caller holds the mutex.
func (ws *Waiters) release(over func(*waiter) bool) {
	for lane := range ws.lanes {
		l := &ws.lanes[lane]
		l.waiting = slices.DeleteFunc(l.waiting, func(w *waiter) bool {
			if !over(w) {
				return false
			}
			l.owed = l.owed || w.claim.ID == 0
			close(w.done)
			return true
		})
	}
}

// lookUp reads the claims that are due. While PostgreSQL is down nobody waits, but lookUp keeps sending an empty
// query to learn when the server is back.
func (ws *Waiters) lookUp(ctx context.Context) (more bool, err error) {
	due, wasDown := ws.takeDue(time.Now())
	if len(due) == 0 && !wasDown {
		return false, nil
	}
	ids := make([]int64, len(due))
	for i, w := range due {
		ids[i] = w.ID
	}
	query, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	claims, err := ledger.Find(query, ws.DB, ids)
	if err != nil && !wasDown {
		ws.Log.Warn("PostgreSQL does not answer, so winners are told that their claims are pending", "error", err)
	}

	down := err != nil
	ws.mu.Lock()
	for i, w := range due {
		w.claim = claims[i]
	}
	ws.down = down
	ws.release(func(w *waiter) bool { return down || w.claim.ID != 0 || w.last })
	ws.mu.Unlock()

	ws.toWatch.Raise()
	return down && loop.Sleep(ctx, probeRest), nil
}

func (ws *Waiters) takeDue(now time.Time) (due []*waiter, down bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for lane := range ws.lanes {
		for _, w := range ws.lanes[lane].waiting {
			if w.due {
				w.due, w.last, due = false, !w.until.After(now), append(due, w)
			}
		}
	}
	return due, ws.down
}
