package admin

import (
	"context"
	"fmt"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
)

// Claims returns a page of a coupon's ledger, with codes only for those who may read them.
func (o *Operator) Claims(ctx context.Context, who auth.Actor, f ledger.Filter, req page.Request) (none page.Page[ledger.Claim], err error) {
	if _, err := coupon.Get(ctx, o.DB, f.Coupon); err != nil {
		return none, err
	}
	if f.User != "" {
		if err := auth.CheckUser(f.User); err != nil {
			return none, err
		}
	}
	claims, err := ledger.List(ctx, o.DB, f, req)
	ledger.HideCodes(claims.Items, who)
	return claims, err
}

// Actions returns a page of the action log, newest first.
func (o *Operator) Actions(ctx context.Context, f actionlog.Filter, req page.Request) (page.Page[actionlog.Action], error) {
	return actionlog.List(ctx, o.DB, f, req)
}

// ForceUnlock opens a lock, whoever holds it.
func (o *Operator) ForceUnlock(ctx context.Context, who auth.Actor, name string) error {
	if err := o.Locker.ForceUnlock(ctx, name); err != nil {
		return err
	}
	return actionlog.Record(ctx, o.DB, actionlog.By(who, "lock.force", "", name))
}

// DeadLetters returns a page of the queue entries that could not be recorded.
func (o *Operator) DeadLetters(ctx context.Context, req page.Request) (page.Page[ledger.DeadLetter], error) {
	return ledger.DeadLetters(ctx, o.DB, req)
}

// ReplayDeadLetter records a dead letter after all.
func (o *Operator) ReplayDeadLetter(ctx context.Context, who auth.Actor, id int64) error {
	if err := o.Drainer.Replay(ctx, id); err != nil {
		return err
	}
	return actionlog.Record(ctx, o.DB, actionlog.By(who, "dead_letter.replay", "", fmt.Sprintf("dead letter %d", id)))
}

// DiscardDeadLetter gives up on a dead letter.
func (o *Operator) DiscardDeadLetter(ctx context.Context, who auth.Actor, id int64) error {
	if err := ledger.DiscardDeadLetter(ctx, o.DB, id); err != nil {
		return err
	}
	return actionlog.Record(ctx, o.DB, actionlog.By(who, "dead_letter.discard", "", fmt.Sprintf("dead letter %d", id)))
}
