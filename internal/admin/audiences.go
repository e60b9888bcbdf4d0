package admin

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// maxCombined bounds the lists that one question may combine.
const maxCombined = 16

// Lists looks after the lists of users that audiences are made of.
type Lists struct {
	DB         *pgxpool.Pool
	Mirror     *audience.Mirror
	Catalog    *catalog.Catalog
	Reconciler *reconcile.Reconciler
	Uploads    UploadTurns
	Log        *slog.Logger
}

// Put makes a list, or replaces it whole.
func (l *Lists) Put(ctx context.Context, who auth.Actor, id string, f File) (report audience.Report, err error) {
	if err := audience.CheckID(id); err != nil {
		return report, err
	}
	file, done, err := l.Uploads.open(ctx, f, codefile.Users)
	if err != nil {
		return report, err
	}
	defer done()
	staged, err := audience.Stage(ctx, l.DB, id, file)
	if err != nil {
		return report, err
	}
	defer staged.Close()
	if f.DryRun {
		report, err = staged.DryRun(ctx)
		if err != nil {
			return report, err
		}
		return report, actionlog.Record(ctx, l.DB, actionlog.By(who, "audience.dry_run", "", fmt.Sprintf("list %s: %d users", id, report.Size)))
	}
	report, err = staged.Store(ctx, func(tx pgx.Tx, r audience.Report) error {
		return actionlog.Record(ctx, tx, actionlog.By(who, "audience.upload", "", fmt.Sprintf("list %s: %d users in place of %d", id, r.Size, r.Replaced)))
	})
	if err != nil {
		return report, err
	}
	return report, l.enforce(ctx, id)
}

func (l *Lists) enforce(ctx context.Context, id string) error {
	err := l.Mirror.Sync(ctx, id)
	if err == nil {
		err = l.requireVersion(ctx, id)
	}
	if err != nil {
		l.Log.Warn("a stored list is not in force yet", "list", id, "error", err)
		return problem.New(problem.Unavailable, "the list is saved but not in force yet, as Redis is away or full; send it again")
	}
	return nil
}

// requireVersion puts the list's current version into the terms of each coupon that names the list, so that an
// older copy in Redis admits nobody.
func (l *Lists) requireVersion(ctx context.Context, id string) error {
	db := l.DB
	list, err := audience.Get(ctx, db, id)
	if err != nil {
		return err
	}
	versions, err := audience.Versions(ctx, db, id)
	if err != nil {
		return err
	}
	for _, couponID := range list.Coupons {
		if err := store.Tx(ctx, db, func(tx pgx.Tx) error { return coupon.RequireLists(ctx, tx, couponID, versions) }); err != nil {
			return err
		}
		l.Catalog.Forget(couponID)
		if err := l.Reconciler.Sync(ctx, couponID); err != nil {
			return err
		}
	}
	return nil
}

// Get returns one list, with those of the coupons that name it which are in the scope.
func (l *Lists) Get(ctx context.Context, scope auth.Scope, id string) (audience.List, error) {
	list, err := audience.Get(ctx, l.DB, id)
	list.Coupons = scope.Sift(list.Coupons)
	return list, err
}

// Page returns a page of the lists, each as from Get.
func (l *Lists) Page(ctx context.Context, scope auth.Scope, req page.Request) (page.Page[audience.List], error) {
	lists, err := audience.Lists(ctx, l.DB, req)
	for i := range lists.Items {
		lists.Items[i].Coupons = scope.Sift(lists.Items[i].Coupons)
	}
	return lists, err
}

// Delete removes a list that no coupon names.
func (l *Lists) Delete(ctx context.Context, who auth.Actor, id string) error {
	return l.Mirror.Delete(ctx, id, func(tx pgx.Tx) error {
		return actionlog.Record(ctx, tx, actionlog.By(who, "audience.delete", "", "list "+id))
	})
}

// Measure says how many users an audience would let in.
func (l *Lists) Measure(ctx context.Context, a stock.Audience) (audience.Reach, error) {
	if len(a.Lists()) > maxCombined {
		return audience.Reach{}, problem.New(problem.Invalid, "an audience may name at most %d lists", maxCombined)
	}
	return audience.Measure(ctx, l.DB, a)
}

// useLists ties a coupon to the lists that it names, and refuses an unknown one.
func useLists(ctx context.Context, tx pgx.Tx, c *coupon.Coupon) error {
	var lists []string
	if c.Audience != nil {
		lists = c.Audience.Lists()
	}
	if c.EarlyAccess != nil {
		if err := audience.Require(ctx, tx, "early_access.audience", c.EarlyAccess.Audience.Lists()); err != nil {
			return err
		}
		lists = append(lists, c.EarlyAccess.Audience.Lists()...)
	}
	if err := audience.Use(ctx, tx, c.ID, lists); err != nil || lists == nil {
		return err
	}
	versions, err := audience.Versions(ctx, tx, lists...)
	if err != nil {
		return err
	}
	return coupon.RequireLists(ctx, tx, c.ID, versions)
}
