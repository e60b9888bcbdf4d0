package admin

import (
	"context"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
)

// Purge archives a rehearsal, and removes its codes and claims.
func (cs Coupons) Purge(ctx context.Context, who auth.Actor, id string) (View, error) {
	if !coupon.IsRehearsal(id) {
		return View{}, problem.New(problem.WrongState, "only a coupon whose id starts with %s can be purged; the ledger keeps real claims", coupon.RehearsalPrefix)
	}
	if _, err := cs.Archive(ctx, who, id); err != nil {
		return View{}, err
	}
	err := cs.runExclusive(ctx, actionlog.By(who, "coupon.purge", id, ""), func(ctx context.Context, op operation) error {
		return op.commit(ctx, func(tx pgx.Tx) (string, error) {
			if err := ledger.Purge(ctx, tx, id); err != nil {
				return "", err
			}
			return "its codes and claims", entry.Purge(ctx, tx, id)
		})
	})
	return cs.viewAfter(ctx, id, err)
}
