package admin

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/lock"
)

// Upkeep lets the owner inspect and clear stuck locks and dead letters.
type Upkeep struct {
	DB      *pgxpool.Pool
	Locker  *lock.Locker
	Drainer *ledger.Drainer
}

// Locks returns who has which lock.
func (u Upkeep) Locks(ctx context.Context) ([]lock.Info, error) { return u.Locker.List(ctx) }

// ForceUnlock opens a lock, whoever holds it.
func (u Upkeep) ForceUnlock(ctx context.Context, who auth.Actor, name string) error {
	if err := u.Locker.ForceUnlock(ctx, name); err != nil {
		return err
	}
	return actionlog.Record(ctx, u.DB, actionlog.By(who, "lock.force", "", name))
}

// DeadLetters returns a page of the queue items that could not be recorded.
func (u Upkeep) DeadLetters(ctx context.Context, req page.Request) (page.Page[ledger.DeadLetter], error) {
	return ledger.DeadLetters(ctx, u.DB, req)
}

// ReplayDeadLetter records a dead letter after all.
func (u Upkeep) ReplayDeadLetter(ctx context.Context, who auth.Actor, id int64) error {
	if err := u.Drainer.Replay(ctx, id); err != nil {
		return err
	}
	return actionlog.Record(ctx, u.DB, actionlog.By(who, "dead_letter.replay", "", fmt.Sprintf("dead letter %d", id)))
}

// DiscardDeadLetter gives up on a dead letter.
func (u Upkeep) DiscardDeadLetter(ctx context.Context, who auth.Actor, id int64) error {
	if err := ledger.DiscardDeadLetter(ctx, u.DB, id); err != nil {
		return err
	}
	return actionlog.Record(ctx, u.DB, actionlog.By(who, "dead_letter.discard", "", fmt.Sprintf("dead letter %d", id)))
}
