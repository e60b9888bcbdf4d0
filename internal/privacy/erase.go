// Package privacy knows every place that holds a user's id. It exports what is stored about
// a user, and erases that for one user or, after the retention, for a whole coupon.
//
// An erasure changes no total, puts no code on sale, and resets no sale's limit.
package privacy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/discover"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/notify"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

// eraseAttempts bounds the tries for a user who keeps claiming meanwhile.
const eraseAttempts = 3

var (
	errActive     = problem.New(problem.Busy, "the user is claiming just now; close their account at the shop, and send this again")
	errDeadLetter = problem.New(problem.WrongState, "a dead letter holds a claim of this user; replay or discard it first")
)

// Officer carries out what a user may ask about their data.
type Officer struct {
	DB    *pgxpool.Pool
	Redis *store.Redis
	Desk  *support.Desk
	Lists *audience.Mirror
}

// Erasure says what erasing a user did. A repeat finds nothing.
type Erasure struct {
	Claims  int64    `json:"claims" doc:"They stay, under an alias."`
	Entries int64    `json:"entries" doc:"Likewise. Those that waited are withdrawn."`
	Barred  []string `json:"barred_from" nullable:"false" doc:"The coupons that refuse this id until they are archived."`
}

// Erase removes a user's id from PostgreSQL and Redis. Each step finds its work by that id, so a repeat finishes what a crash left.
func (o *Officer) Erase(ctx context.Context, who auth.Actor, user string) (done Erasure, err error) {
	if err := auth.CheckUser(user); err != nil {
		return done, err
	}
	s := erasure.OfUser(user)

	done.Barred = []string{}
	for range eraseAttempts {
		if err = o.bar(ctx, user, &done); err == nil {
			err = o.rename(ctx, who, s, &done)
		}
		if !errors.Is(err, errActive) {
			break
		}
	}
	if err != nil {
		return done, err
	}
	crashpoint.Reach("erase.renamed")
	return done, o.eraseRest(ctx, s)
}

// bar closes to the user every coupon that they have taken part in, and brings their last claims into the ledger.
func (o *Officer) bar(ctx context.Context, user string, done *Erasure) error {
	if err := o.settle(ctx); err != nil {
		return err
	}
	coupons, err := o.unbarred(ctx, o.DB, user, done)
	if err != nil || len(coupons) == 0 {
		return err
	}
	versions, err := o.Lists.Bar(ctx, user, coupons)
	if err != nil {
		return err
	}
	for _, id := range coupons {
		if err := store.Tx(ctx, o.DB, func(tx pgx.Tx) error { return coupon.NoteErasure(ctx, tx, id, versions) }); err != nil {
			return err
		}
		o.Desk.Operator.Catalog.Forget(id)
		if err := cmp.Or(o.Desk.Operator.Reconciler.Sync(ctx, id), o.withdraw(ctx, id, user)); err != nil {
			return err
		}
	}
	done.Barred = append(done.Barred, coupons...)
	return o.settle(ctx)
}

func (o *Officer) settle(ctx context.Context) error {
	behind, err := stock.NewQueues(o.Redis).Backlog(ctx)
	if err != nil {
		return err
	}
	return o.Desk.Operator.Drainer.Settle(ctx, behind)
}

// unbarred returns the coupons whose limits would forget the user.
func (o *Officer) unbarred(ctx context.Context, db store.Querier, user string, done *Erasure) ([]string, error) {
	coupons, err := ledger.CouponsOf(ctx, db, user)
	if err != nil {
		return nil, err
	}
	entries, err := entriesOf(ctx, db, user)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		coupons = append(coupons, e.Coupon)
	}
	coupons, err = coupon.WithRivals(ctx, db, coupons)
	return slices.DeleteFunc(coupons, func(id string) bool { return slices.Contains(done.Barred, id) }), err
}

func (o *Officer) withdraw(ctx context.Context, id, user string) error {
	found, err := entry.Find(ctx, o.DB, []ledger.UserCoupon{{Coupon: id, User: user}})
	if err == nil && found[0].Waits() {
		_, err = entry.Withdraw(ctx, o.DB, id, user)
	}
	return err
}

// rename moves the user's claims, entries and points to the alias together, as the audit needs.
func (o *Officer) rename(ctx context.Context, who auth.Actor, s erasure.Subject, done *Erasure) error {
	if buried, err := ledger.InDeadLetters(ctx, o.DB, s); err != nil || buried {
		return cmp.Or[error](err, errDeadLetter)
	}
	return store.Tx(ctx, o.DB, func(tx pgx.Tx) (err error) {
		done.Entries, done.Claims, err = eraseRecords(ctx, tx, s)
		if err != nil {
			return err
		}
		missed, err := o.unbarred(ctx, tx, s.Rename("", s.User), done)
		if err != nil {
			return err
		}
		newer, err := ledger.CouponsOf(ctx, tx, s.User)
		if err != nil || len(missed)+len(newer) > 0 {
			return cmp.Or[error](err, errActive)
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "user.erase", "", fmt.Sprintf("claims: %d, entries: %d", done.Claims, done.Entries)))
	})
}

func eraseRecords(ctx context.Context, tx pgx.Tx, s erasure.Subject) (entries, claims int64, err error) {
	entries, err = entry.Erase(ctx, tx, s)
	if err != nil {
		return 0, 0, err
	}
	claims, err = ledger.Erase(ctx, tx, s)
	return entries, claims, err
}

func (o *Officer) eraseRest(ctx context.Context, s erasure.Subject) error {
	coupons, err := oplog.Freeing(ctx, o.DB, s.User)
	if err != nil {
		return err
	}
	for _, id := range coupons {
		if err := o.Desk.Operator.Reconciler.Sync(ctx, id); err != nil {
			return err
		}
	}
	if err := store.Tx(ctx, o.DB, func(tx pgx.Tx) error { return eraseCopies(ctx, tx, s) }); err != nil {
		return err
	}
	return cmp.Or(o.Lists.Erase(ctx, s.User), discover.DropCopies(ctx, o.Redis, s.User))
}

// eraseCopies sees to all that no total depends on. What is made from wishes and from the feed comes after them.
func eraseCopies(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	if err := store.AllowLongStatements(ctx, tx); err != nil {
		return err
	}
	eraseFeed := func(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
		return feed.Erase(ctx, tx, s, ledger.EraseInFeed, entry.EraseInFeed, points.EraseInFeed, notify.EraseInFeed)
	}
	for _, erase := range []func(context.Context, pgx.Tx, erasure.Subject) error{discover.Erase, eraseFeed, notify.Erase, webhook.Erase, actionlog.Erase} {
		if err := erase(ctx, tx, s); err != nil {
			return err
		}
	}
	return nil
}
