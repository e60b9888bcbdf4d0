package order

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/kit/crashpoint"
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
)

var expired = promauto.NewCounter(prometheus.CounterOpts{
	Name: "doorbuster_expired_holds_total", Help: "Holds that the worker ended because nobody paid in time.",
})

// Expirer ends the holds that have run out. It knows only what is in the
// ledger, so no restart or loss of Redis can make it miss one. Any number may run.
type Expirer struct {
	db        *pgxpool.Pool
	publisher *ledger.Publisher
}

// NewExpirer returns an expirer.
func NewExpirer(db *pgxpool.Pool, rdb *store.Redis, log *slog.Logger) *Expirer {
	return &Expirer{db: db, publisher: ledger.NewPublisher(db, rdb, log)}
}

// Pass expires one batch of holds, and reports whether more may be due.
func (e *Expirer) Pass(ctx context.Context) (more bool, err error) {
	wait, err := ledger.UntilNextExpiry(ctx, e.db, ExpireEvery)
	if err != nil || wait == ExpireEvery {
		return false, err
	}
	loop.Sleep(ctx, wait)
	effect, err := ledger.ExpireDue(ctx, e.db, expireStep)
	expired.Add(float64(effect.Moved))
	e.publish(ctx, effect)
	if err != nil || effect.Moved == expireStep {
		return true, err
	}
	wait, err = ledger.UntilNextExpiry(ctx, e.db, ExpireEvery)
	return wait < ExpireEvery && loop.Sleep(ctx, expireRest), err
}

// publish ignores the cancellation of ctx, because the expiries stand even if the worker is stopping.
func (e *Expirer) publish(ctx context.Context, effect ledger.Effect) {
	if effect.Moved == 0 {
		return
	}
	crashpoint.Reach("order.committed")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishTimeout)
	defer cancel()
	e.publisher.Publish(ctx, effect)
}
