package order

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
)

const (
	// ExpireEvery is the rest between an Expirer's passes while no hold is about to end. No hold is shorter than that, so a new hold
	// cannot run out during the rest.
	ExpireEvery = time.Second
	// expireRest lets holds that end close together be expired together.
	expireRest = 200 * time.Millisecond
	expireStep = 1000
	// maxPassedOver bounds the locks that an Expirer remembers as busy.
	maxPassedOver = 10 * expireStep
)

var expired = promauto.NewCounter(prometheus.CounterOpts{
	Name: "doorbuster_expired_holds_total", Help: "Holds that the worker ended because nobody paid in time.",
})

// Expirer ends the holds, or the reservations, that have run out. It knows only what is in the
// ledger, so no restart or loss of Redis can make it miss one. Any number may run.
//
// A hold whose layout or balance is locked holds up no other. The expirer passes over the holds that need such a lock until it has
// expired all the rest. It then waits a moment for one of those locks, and begins again.
type Expirer struct {
	deadline  ledger.Deadline
	db        *pgxpool.Pool
	publisher publisher
	busy      []ledger.Lock // the locks whose holds are being passed over
}

// NewExpirer returns an expirer of holds.
func NewExpirer(db *pgxpool.Pool, rdb *store.Redis, log *slog.Logger) *Expirer {
	return &Expirer{deadline: ledger.Holds, db: db, publisher: newPublisher(store.PartOf(db, poolPart), rdb, log)}
}

// NewLapser returns an expirer of reservations. They end without it, but it returns the uses of shared codes that they took, and
// announces each lapse.
func NewLapser(db *pgxpool.Pool, rdb *store.Redis, log *slog.Logger) *Expirer {
	e := NewExpirer(db, rdb, log)
	e.deadline = ledger.Reservations
	return e
}

// Pass expires one batch of holds, and reports whether more may be due.
func (e *Expirer) Pass(ctx context.Context) (more bool, err error) {
	wait, err := e.deadline.UntilNext(ctx, e.db, ExpireEvery)
	if err != nil || wait == ExpireEvery {
		return false, err
	}
	loop.Sleep(ctx, wait)
	found, err := e.expire(ctx, ledger.Lock{})
	if err != nil || found == expireStep && len(e.busy) < maxPassedOver {
		return true, err
	}
	if len(e.busy) > 0 {
		return true, e.awaitOne(ctx)
	}
	wait, err = e.deadline.UntilNext(ctx, e.db, ExpireEvery)
	return wait < ExpireEvery && loop.Sleep(ctx, expireRest), err
}

// expire expires one batch of holds, and returns how many it looked at.
func (e *Expirer) expire(ctx context.Context, await ledger.Lock) (found int, err error) {
	done, err := e.deadline.ExpireDue(ctx, e.db, expireStep, e.busy, await)
	e.busy = append(e.busy, done.Busy...)
	if e.deadline == ledger.Holds {
		expired.Add(float64(done.Moved))
	}
	for _, published := range e.publisher.begin(done.Effect) {
		published.wait(ctx)
	}
	return done.Found, err
}

// awaitOne queues for one of the busy locks, since a lock that others keep queueing for is never found free. It picks at random, so that
// a lock which stays taken does not get every turn. Afterwards no hold is passed over.
func (e *Expirer) awaitOne(ctx context.Context) error {
	i := rand.N(len(e.busy))
	lock := e.busy[i]
	e.busy = slices.Delete(e.busy, i, i+1)
	_, err := e.expire(ctx, lock)
	e.busy = nil
	if store.SQLState(err) == store.LockNotAvailable {
		return nil
	}
	return err
}
