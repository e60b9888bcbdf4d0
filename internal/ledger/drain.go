package ledger

import (
	"cmp"
	"context"
	"errors"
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
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// maxDrains bounds the lanes that one process drains at once, and so its share of the pool.
	maxDrains    = 4
	drainTimeout = 30 * time.Second
	stalledAfter = 5 * time.Second
	// busyRest is how long a worker waits before it tries again on a lane that another process is draining.
	busyRest = 25 * time.Millisecond
	// conflictAttempts bounds how often a run is judged. A run is judged again if it violates a unique index, which happens when the
	// drain of another lane has just committed a conflicting claim.
	conflictAttempts = 3
	// runClaims ends a run with the item that reaches it. The queue bounds a run only by its bytes, of which a claim in an order takes few.
	runClaims = 8000
)

var errLaneBusy = errors.New("another process is draining the lane, or has locked what its items need")

var (
	drained = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "doorbuster_drained_claims_total", Help: "Claims recorded in the ledger, by their status or the reason for their rejection.",
	}, []string{"result"})
	drainSeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "doorbuster_drain_seconds", Help: "Time taken to record one run of queue items.",
	})
)

// Drainer moves queue items into the ledger. Any number may run.
type Drainer struct {
	db        *pgxpool.Pool
	rdb       *store.Redis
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
		db: db, rdb: rdb, queues: stock.NewQueues(rdb), traces: store.Traces{Redis: rdb}, log: log,
		publisher: NewPublisher(db, rdb, log),
		turns:     make(chan struct{}, maxDrains),
		unjam:     rate.Sometimes{Interval: time.Second},
	}
}

// Pass drains one run of a lane's items, and reports whether it found any.
func (d *Drainer) Pass(ctx context.Context, lane stock.Lane) (more bool, err error) {
	more, err = d.drain(ctx, lane)
	if errors.Is(err, errLaneBusy) {
		return loop.Sleep(ctx, busyRest), nil
	}
	return more, err
}

// DrainAll drains a lane until it is empty, and reports whether it got that far. It stops early if another process
// is draining the lane.
func (d *Drainer) DrainAll(ctx context.Context, lane stock.Lane) (empty bool, err error) {
	for found := true; found && err == nil; {
		found, err = d.drain(ctx, lane)
	}
	if errors.Is(err, errLaneBusy) {
		return false, nil
	}
	return err == nil, err
}

func (d *Drainer) drain(ctx context.Context, lane stock.Lane) (found bool, err error) {
	select {
	case d.turns <- struct{}{}:
		defer func() { <-d.turns }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()

	run, err := d.queues.Read(ctx, lane)
	if err != nil || len(run) == 0 {
		return false, err
	}
	items := parseRun(run)
	crashpoint.Reach("drain.read")
	span := tracing.Share("drain", d.traces.Find(ctx, func() []int64 { return claimsIn(items) }))
	err = d.commitOrSplit(ctx, lane, items, false)
	span.End(err)
	if err != nil {
		if errors.Is(err, errLaneBusy) {
			d.unjam.Do(func() { d.endStalledDrain(ctx) })
		}
		return true, err
	}
	// The feed's readers are woken last, so that their queries do not compete with those of the waiting winners.
	defer feed.Announce(ctx, d.rdb)
	if err := era.MarkLane(ctx, d.db, stock.NewShards(d.rdb), lane); err != nil {
		return true, err
	}
	return true, d.queues.Remove(ctx, lane, items)
}

// parseRun returns the first items of a run, up to runClaims. The others stay in the queue.
func parseRun(run []string) []stock.Item {
	items := make([]stock.Item, 0, len(run))
	for claims := 0; len(items) < len(run) && claims < runClaims; {
		it, _ := stock.ParseItem(run[len(items)]) // an unreadable item names no coupon, so the judge makes it a dead letter
		items, claims = append(items, it), claims+len(it.Claims)
	}
	return items
}

func claimsIn(items []stock.Item) (ids []int64) {
	for _, c := range queuedClaims(items) {
		ids = append(ids, c.ID)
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

// commitOrSplit records items. If PostgreSQL refuses their values, it records each half separately, until it has found the item at
// fault and can store that as a dead letter.
func (d *Drainer) commitOrSplit(ctx context.Context, lane stock.Lane, items []stock.Item, late bool) error {
	err := d.commit(ctx, lane, items, late)
	if !store.IsBadData(err) {
		return err
	}
	if half := len(items) / 2; half > 0 {
		if err := d.commitOrSplit(ctx, lane, items[:half], late); err != nil {
			return err
		}
		return d.commitOrSplit(ctx, lane, items[half:], late)
	}
	d.log.Error("a queue item became a dead letter", "lane", int(lane), "error", err)
	return bury(ctx, d.db, lane, &items[0], err.Error())
}

// RecordLateOrBury records items that do not come from the lane's queue in the usual order, such as the claims that a resume recovers.
// A claim is accepted if its unit is free and the limits allow it, and an item that cannot be recorded becomes a dead letter. The
// coupons are marked for a reconcile.
func (d *Drainer) RecordLateOrBury(ctx context.Context, lane stock.Lane, items []stock.Item) error {
	return whenFree(ctx, func() error { return d.commitOrSplit(ctx, lane, items, true) })
}

// whenFree repeats a commit for as long as its lane is busy.
func whenFree(ctx context.Context, commit func() error) error {
	for {
		if err := commit(); !errors.Is(err, errLaneBusy) || !loop.Sleep(ctx, settleRest) {
			return err
		}
	}
}

// commit records items in one transaction, and then applies to Redis the ops that the transaction wrote.
func (d *Drainer) commit(ctx context.Context, lane stock.Lane, items []stock.Item, late bool) (err error) {
	timer := prometheus.NewTimer(drainSeconds)
	var r *recording
	for range conflictAttempts {
		err = store.Tx(ctx, d.db, func(tx pgx.Tx) error {
			if late { // a resume records its recovered claims while the installation is still stopped
				if err := era.PassStop(ctx, tx); err != nil {
					return err
				}
			}
			r, err = record(ctx, tx, lane, items, late)
			if err == nil {
				crashpoint.Reach("drain.recorded")
			}
			return err
		})
		if store.SQLState(err) != store.UniqueViolation {
			break
		}
	}
	if store.SQLState(err) == store.LockNotAvailable {
		return errLaneBusy
	}
	if err != nil {
		return err
	}
	timer.ObserveDuration()
	crashpoint.Reach("drain.committed")
	if len(r.dead) > 0 {
		d.log.Error("queue items became dead letters", "lane", int(lane), "items", len(r.dead))
	}
	d.publisher.Publish(ctx, Effect{Restocked: r.restocked})
	count(r.verdicts)
	return nil
}

func count(verdicts []verdict) {
	results := make(map[string]float64, 1)
	for i := range verdicts {
		results[cmp.Or(verdicts[i].reason, string(verdicts[i].status))]++
	}
	for result, n := range results {
		drained.WithLabelValues(result).Add(n)
	}
}
