package admin

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/lock"
	"doorbuster/internal/store/once"
)

// Create makes a coupon, ready to be claimed once it has stock. A repeat with the same key, which may be empty, gets the coupon as it is now.
func (cs Coupons) Create(ctx context.Context, who auth.Actor, key, id string, d coupon.Definition) (v View, repeat bool, err error) {
	if err := coupon.CheckID(id); err != nil {
		return View{}, false, err
	}
	if !who.Coupons.Has(id) {
		return View{}, false, problem.New(problem.Forbidden, "{id} must be among your coupons, which are %s", who.Coupons.String())
	}
	if err := cs.checkMail(&coupon.Definition{}, &d); err != nil {
		return View{}, false, err
	}
	asked, err := json.Marshal(d)
	if err != nil {
		return View{}, false, fmt.Errorf("encode a definition: %w", err)
	}
	action := actionlog.By(who, "coupon.create", id, "")
	request := once.For(key, action.Action, who.Name).Asking(id, string(asked))
	err = cs.run(ctx, action, lock.Read, func(ctx context.Context, op operation) (err error) {
		_, repeat, err = once.Do(ctx, cs.DB, request, func() (string, error) {
			return id, op.commit(ctx, func(tx pgx.Tx) (string, error) {
				if err := once.Note(ctx, tx, request, id); err != nil {
					return "", err
				}
				return fmt.Sprintf("named %q", d.Name), storeCoupon(ctx, tx, who.Coupons, id, d)
			})
		})
		if err != nil {
			return err
		}
		return op.enforce(ctx, cs.Reconciler.Repair) // the first try may not have got so far
	})
	v, err = cs.viewAfter(ctx, id, err)
	return v, repeat, err
}

func storeCoupon(ctx context.Context, tx pgx.Tx, scope auth.Scope, id string, d coupon.Definition) error {
	if err := freeSharedCode(ctx, tx, scope, d.Code); err != nil {
		return err
	}
	c, err := coupon.Create(ctx, tx, id, d)
	if err != nil {
		return hideCodesOwner(scope, err)
	}
	if c.Allocation != coupon.FirstCome {
		if err := entry.Prepare(ctx, tx, id, c.Allocation); err != nil {
			return err
		}
	}
	if err := requireOwnGroup(ctx, tx, scope, &coupon.Definition{}, &c.Definition); err != nil {
		return err
	}
	if err := coupon.RefuseLookalikeGroup(ctx, tx, &c); err != nil {
		return err
	}
	if c.OneEntryPerGroup {
		if err := entry.CheckGroup(ctx, tx, &c); err != nil {
			return err
		}
	}
	return useLists(ctx, tx, &c)
}
