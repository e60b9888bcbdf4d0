package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/tracing"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// maxDrains bounds the lanes that one process drains at once, and so its share of the pool.
	maxDrains    = 4
	drainTimeout = 30 * time.Second
	stalledAfter = 5 * time.Second
	// busyRest is how long a worker leaves a lane to the one that is draining it.
	busyRest = 25 * time.Millisecond
	// A transaction costs about as much as a hundred rows. So after a run of fewer
	// than smallRun claims for which nobody was waiting, the next may gather a while.
	smallRun   = 1000
	gatherRest = 40 * time.Millisecond
)

var errLaneBusy = errors.New("another process is draining the lane, or has locked what its entries need")

var (
	drained = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "doorbuster_drained_claims_total", Help: "Claims recorded in the ledger, by their status or the reason for their rejection.",
	}, []string{"result"})
	drainSeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "doorbuster_drain_seconds", Help: "Time taken to record one run of queue entries.",
	})
)

// Drainer moves queue entries into the ledger. Any number may run.
type Drainer struct {
	db        *pgxpool.Pool
	queues    stock.Queues
	traces    store.Traces
	publisher *Publisher
	log       *slog.Logger
	turns     chan struct{}
	unjam     rate.Sometimes
}

// NewDrainer returns a drainer.
func NewDrainer(db *pgxpool.Pool, rdb *store.Redis, log *slog.Logger) *Drainer {
	return &Drainer{
		db: db, queues: stock.NewQueues(rdb), traces: store.Traces{Redis: rdb}, log: log,
		publisher: NewPublisher(db, rdb, log),
		turns:     make(chan struct{}, maxDrains),
		unjam:     rate.Sometimes{Interval: time.Second},
	}
}

// Pass drains one run of a lane's entries, and reports whether it found any.
func (d *Drainer) Pass(ctx context.Context, lane stock.Lane) (more bool, err error) {
	run, err := d.drain(ctx, lane)
	if errors.Is(err, errLaneBusy) {
		return loop.Sleep(ctx, busyRest), nil
	}
	if err == nil && unhurried(run) {
		loop.Sleep(ctx, gatherRest)
	}
	return len(run) > 0, err
}

func unhurried(run []stock.Entry) bool {
	claims := 0
	for i := range run {
		if !run[i].Shown {
			return false
		}
		claims += len(run[i].Claims)
	}
	return 0 < claims && claims < smallRun
}

// drain returns the run of entries that it found.
func (d *Drainer) drain(ctx context.Context, lane stock.Lane) ([]stock.Entry, error) {
	select {
	case d.turns <- struct{}{}:
		defer func() { <-d.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()

	run, err := d.queues.Read(ctx, lane)
	if err != nil || len(run) == 0 {
		return nil, err
	}
	entries := make([]stock.Entry, len(run))
	for i, raw := range run {
		entries[i], _ = stock.ParseEntry(raw) // an unreadable one names no coupon, and is buried for that
	}
	crashpoint.Reach("drain.read")
	span := tracing.Share("drain", d.traces.Find(ctx, func() []int64 { return claimsIn(entries) }))
	err = d.commitOrSplit(ctx, source{lane: lane}, entries)
	span.End(err)
	if err != nil {
		if errors.Is(err, errLaneBusy) {
			d.unjam.Do(func() { d.endStalledDrain(ctx) })
		}
		return entries, err
	}
	return entries, d.queues.Remove(ctx, lane, entries)
}

func claimsIn(entries []stock.Entry) (ids []int64) {
	for i := range entries {
		for _, c := range entries[i].Claims {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// endStalledDrain ends the session of a process that froze in the middle of a
// COPY, in whatever lane. No timeout of PostgreSQL's interrupts that wait.
func (d *Drainer) endStalledDrain(ctx context.Context) {
	ended, err := d.db.Exec(ctx, `
		SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND classid = $1 AND granted AND datname = current_database()
			AND wait_event = 'ClientRead' AND state_change < now() - $2::interval`, store.AdvisoryLane, stalledAfter)
	if err != nil || ended.RowsAffected() > 0 {
		d.log.Warn("looked for stalled drains", "ended", ended.RowsAffected(), "error", err)
	}
}

// commitOrSplit records entries. If PostgreSQL refuses their values it halves
// them, until the entry at fault stands alone and can be buried.
func (d *Drainer) commitOrSplit(ctx context.Context, from source, entries []stock.Entry) error {
	err := d.commit(ctx, from, entries)
	if !store.IsBadData(err) {
		return err
	}
	if half := len(entries) / 2; half > 0 {
		if err := d.commitOrSplit(ctx, from, entries[:half]); err != nil {
			return err
		}
		return d.commitOrSplit(ctx, from, entries[half:])
	}
	d.log.Error("a queue entry became a dead letter", "lane", int(from.lane), "error", err)
	return bury(ctx, d.db, from.lane, entries[0].Raw, err.Error())
}

// commit records entries in one transaction, then passes on what follows from them.
func (d *Drainer) commit(ctx context.Context, from source, entries []stock.Entry) error {
	timer := prometheus.NewTimer(drainSeconds)
	r, err := d.transact(ctx, from, entries, false)
	if store.SQLState(err) == store.UniqueViolation {
		r, err = d.transact(ctx, from, entries, true)
	}
	if err != nil {
		return err
	}
	timer.ObserveDuration()
	crashpoint.Reach("drain.committed")
	if r.dead > 0 {
		d.log.Error("queue entries became dead letters", "lane", int(from.lane), "entries", r.dead)
	}
	d.publisher.Publish(ctx, Effect{Moved: len(r.arrivals), Restocked: r.touched()})
	count(r.arrivals)
	return nil
}

func (d *Drainer) transact(ctx context.Context, from source, entries []stock.Entry, careful bool) (r *recording, err error) {
	err = store.Tx(ctx, d.db, func(tx pgx.Tx) error {
		// A drain that is blocked gives up its turn, so that it holds up no other lane.
		const begin = store.BeImpatient + `, pg_try_advisory_xact_lock($1, $2)`
		var ours bool
		if err := tx.QueryRow(ctx, begin, store.AdvisoryLane, int(from.lane)).Scan(nil, &ours); err != nil {
			return fmt.Errorf("lock lane %d: %w", from.lane, err)
		}
		if !ours && from.closed == nil { // a closed coupon need not wait for the others of its lane
			return errLaneBusy
		}
		r = &recording{tx: tx, source: from, careful: careful}
		if err := r.record(ctx, entries); err != nil {
			return err
		}
		crashpoint.Reach("drain.recorded")
		return nil
	})
	if store.SQLState(err) == store.LockNotAvailable {
		err = errLaneBusy
	}
	return r, err
}

func count(arrivals []arrival) {
	results := make(map[string]float64, 1)
	for i := range arrivals {
		results[cmp.Or(arrivals[i].reason, string(arrivals[i].status))]++
	}
	for result, n := range results {
		drained.WithLabelValues(result).Add(n)
	}
}
