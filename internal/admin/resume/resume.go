// Package resume lets an installation go on after PostgreSQL has gone back in time. It records the
// claims that Redis still knows, keeps off sale what cannot be shown to be unsold, and rebuilds Redis.
//
// The shards stay as they are until all that they know is in the ledger. So a resume that breaks off is run again.
package resume

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

var errNotStopped = problem.New(problem.WrongState, "this installation is not stopped, so there is nothing to resume")

// Options are what the operator knows and wants.
type Options struct {
	NothingLost bool `json:"nothing_lost,omitempty" doc:"The database was moved on purpose while no program ran. Nothing is set aside."`
	Replay      bool `json:"replay,omitempty" doc:"Keep sales and checkout closed until the next resume, but for calls with the header Doorbuster-Replay."`
}

// Outcome says what was lost.
type Outcome struct {
	era.Status
	Coupons []Loss `json:"coupons" nullable:"false" doc:"The coupons that have lost something, or may have."`
}

// Resumer ends stops.
type Resumer struct {
	DB         *pgxpool.Pool
	Redis      *store.Redis
	Watch      *era.Watch
	Drainer    *ledger.Drainer
	Reconciler *reconcile.Reconciler
	Mirror     *audience.Mirror
	Log        *slog.Logger
}

// Resume ends a stop or a replay. A repeat returns the same outcome.
func (r *Resumer) Resume(ctx context.Context, who auth.Actor, req Options) (Outcome, error) {
	ctx = context.WithoutCancel(ctx) // a proxy may give up before a large one is done
	unlock, err := store.LockSession(ctx, r.DB, store.AdvisoryResume)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	if _, err := r.Watch.Pass(ctx); err != nil {
		return Outcome{}, err
	}
	found, err := era.CompareAlone(ctx, r.DB, stock.NewShards(r.Redis))
	if err != nil {
		return Outcome{}, err
	}
	losses, err := r.losses(ctx, found, req)
	if err != nil {
		return Outcome{}, err
	}
	switch {
	case found.State == era.Stopped && req.Replay:
		err = r.endStop(ctx, who, found, era.Replaying)
	case found.State == era.Stopped:
		err = r.endStop(ctx, who, found, era.Running)
	case found.State == era.Replaying && !req.Replay:
		err = r.endReplay(ctx, who)
	}
	if err != nil {
		return Outcome{}, err
	}
	if _, err := r.Watch.Pass(ctx); err != nil {
		return Outcome{}, err
	}
	return Outcome{r.Watch.Status(), losses}, nil
}

// losses recovers what can be recovered, unless an earlier call has done so since the stop.
func (r *Resumer) losses(ctx context.Context, found *era.Comparison, req Options) ([]Loss, error) {
	saved, err := era.Losses[[]Loss](ctx, r.DB)
	switch {
	case err != nil:
		return nil, err
	case saved != nil:
		return *saved, nil
	case found.State != era.Stopped:
		return nil, errNotStopped
	}
	recovery := &recovery{Resumer: r, shards: stock.NewShards(r.Redis), nothingLost: req.NothingLost, found: found}
	losses, err := recovery.run(ctx)
	if err != nil {
		return nil, err
	}
	crashpoint.Reach("resume.recovered")
	return losses, era.SaveLosses(ctx, r.DB, losses)
}

// endStop replaces Redis's stock and lists by the ledger's, and begins an era in the next state.
func (r *Resumer) endStop(ctx context.Context, who auth.Actor, found *era.Comparison, next era.State) error {
	if err := stock.NewShards(r.Redis).RemoveAll(ctx); err != nil {
		return err
	}
	if err := r.Mirror.Reload(ctx); err != nil {
		return err
	}
	crashpoint.Reach("resume.cleared")
	if err := found.Resume(ctx, r.DB, next, func(tx pgx.Tx) error { return logStep(ctx, tx, who, era.Stopped, next) }); err != nil {
		return err
	}
	if err := r.Reconciler.RepairAll(ctx); err != nil {
		r.Log.Warn("some coupons are left for the worker to rebuild", "error", err)
	}
	return nil
}

func (r *Resumer) endReplay(ctx context.Context, who auth.Actor) error {
	return store.Tx(ctx, r.DB, func(tx pgx.Tx) error {
		if err := era.EndReplay(ctx, tx); err != nil {
			return err
		}
		return logStep(ctx, tx, who, era.Replaying, era.Running)
	})
}

func logStep(ctx context.Context, tx pgx.Tx, who auth.Actor, from, to era.State) error {
	return actionlog.Record(ctx, tx, actionlog.By(who, "installation.resume", "", fmt.Sprintf("from %s to %s", from, to)))
}
