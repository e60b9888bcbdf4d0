// Package witness keeps every acknowledged claim in two places, after the
// witnesses of CURP (Park and Ousterhout, NSDI 2019).
//
// An API holds each claim that it acknowledges until it hears that the ledger has
// it. If Redis may have lost some, a reconcile calls the roll, and each witness
// hands in what it holds. In case a witness is lost too, PostgreSQL has its marks:
// the units that it has shown or is about to show. Those are then set aside.
package witness

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
)

const (
	// lease is how long a witness relies on its marks after a report. Nobody removes
	// them sooner without ending their generation.
	lease = 5 * time.Second
	// maxHeld bounds the claims in one witness, at about 250 bytes each.
	maxHeld = 2_000_000
)

var (
	// ErrEnded means that a win's generation is over, so that it must not be acknowledged.
	ErrEnded = problem.New(problem.Unavailable, "this coupon's stock is being checked against the ledger; send the same request again in a moment")
	// ErrUnmarked means that a strict witness could not get its mark to PostgreSQL.
	ErrUnmarked = errors.New("the unit is beyond the mark")

	errFull = problem.New(problem.Overloaded, "too many claims are waiting to be recorded; send the same request again in a moment")
)

var (
	heldClaims = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "doorbuster_witnessed_claims", Help: "Claims that this API has acknowledged and not yet seen in the ledger.",
	})
	unmarkedClaims = promauto.NewCounter(prometheus.CounterOpts{
		Name: "doorbuster_unmarked_claims_total", Help: "Claims acknowledged beyond the mark, because PostgreSQL was out of reach.",
	})
)

// Config names what a Witness works with.
type Config struct {
	ID      string        // of the instance
	DB      *pgxpool.Pool // of its own, with a connection for each loop
	Shards  stock.Shards
	Drainer *ledger.Drainer
	Repair  func(coupon string) // asks for a reconcile, and does not wait
	Strict  bool                // acknowledge nothing beyond the marks
}

// Witness is one API's memory of the claims that it has acknowledged. The caller
// runs its Reports and Reviews, and passes it the feed.
type Witness struct {
	Config
	started   time.Time
	reportDue loop.Signal
	held      atomic.Int64

	mu          sync.Mutex
	dockets     map[string][]*docket // by coupon
	leasedUntil time.Time
	cutOff      bool          // the last report failed
	unmarked    int64         // wins acknowledged beyond the marks
	reported    chan struct{} // closed when the next report is over
	answered    int64         // the last roll call that was acted on

	last report // that was sent
}

// Join registers a witness.
func Join(ctx context.Context, config Config) (*Witness, error) {
	w := &Witness{
		Config: config, started: time.Now(), reportDue: loop.NewSignal(),
		dockets: make(map[string][]*docket), reported: make(chan struct{}),
	}
	return w, w.send(ctx, w.prepare())
}

// RequireRoom refuses a claim that the witness could not hold.
func (w *Witness) RequireRoom() error {
	if w.held.Load() >= maxHeld {
		return errFull
	}
	return nil
}

// Vouch returns nil once a win may be acknowledged. It waits for PostgreSQL only if
// demand has run ahead of the mark.
func (w *Witness) Vouch(ctx context.Context, win stock.Win) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	d := w.docketOf(win.Shard.Coupon, win.Generation)
	switch {
	case d.ended:
	case !win.Fresh:
		d.passed = append(d.passed, stock.Span{First: win.Unit, Count: 1})
	case d.pass(win.Shard.Index, win.Unit, w.tick(now)):
		w.reportDue.Raise()
	}
	for ; ; now = time.Now() {
		marked := now.Before(w.leasedUntil) && stock.Covers(d.marked, win.Unit)
		switch {
		case d.ended, d.refused && !marked:
			return ErrEnded
		case marked:
			w.hold(d, win, now)
			return nil
		case w.cutOff && w.Strict:
			return ErrUnmarked
		case w.cutOff:
			w.unmarked++
			unmarkedClaims.Inc()
			w.hold(d, win, now)
			return nil
		}
		if err := w.awaitReport(ctx, d); err != nil {
			return err
		}
	}
}

func (w *Witness) hold(d *docket, win stock.Win, now time.Time) {
	before := len(d.wins)
	d.wins[win.ID] = heldWin{win, w.tick(now)}
	w.held.Add(int64(len(d.wins) - before))
}

// awaitReport lets go of the lock while it waits.
func (w *Witness) awaitReport(ctx context.Context, d *docket) error {
	reported := w.reported
	d.urgent = true
	d.waiting++
	w.reportDue.Raise()
	w.mu.Unlock()
	select {
	case <-reported:
	case <-ctx.Done():
	}
	w.mu.Lock()
	d.waiting--
	return ctx.Err()
}

// Hear lets go of the claims that a row of the feed shows to be recorded.
func (w *Witness) Hear(row feed.Row) {
	if w.held.Load() == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for change := range ledger.Changes(row) {
		if change.Reason == ledger.ReasonLost {
			continue
		}
		for _, d := range w.dockets[change.Coupon] {
			w.release(d, change.ID)
		}
	}
}

func (w *Witness) release(d *docket, id int64) {
	before := len(d.wins)
	delete(d.wins, id)
	w.held.Add(int64(len(d.wins) - before))
}

func (w *Witness) docketOf(coupon string, generation int64) *docket {
	for _, d := range w.dockets[coupon] {
		if d.generation == generation {
			return d
		}
	}
	d := &docket{coupon: coupon, generation: generation, wins: make(map[int64]heldWin)}
	w.dockets[coupon] = append(w.dockets[coupon], d)
	return d
}

// all returns the dockets, for a caller who holds the lock.
func (w *Witness) all() (all []*docket) {
	for _, dockets := range w.dockets {
		all = append(all, dockets...)
	}
	return all
}

func (w *Witness) tick(now time.Time) tick { return tick(now.Sub(w.started) / tickLength) }
