// Package privacy knows every place that holds a user's id. It exports what is stored about
// a user, and erases that for one user or, after the retention, for a whole coupon.
//
// An erasure changes no total, puts no code on sale, and resets no sale's limit.
package privacy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/job"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/auth"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/coupon"
	"doorbuster/internal/discover"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/notify"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/reconcile"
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
	errNoUser     = problem.New(problem.NotFound, "nothing is stored under this id, so nobody was erased; check its spelling and its letter case")
	errAlias      = problem.New(problem.Invalid, "this is the alias of a user who is erased already")
)

// Officer carries out what a user may ask about their data.
type Officer struct {
	DB         *pgxpool.Pool
	Redis      *store.Redis
	Drainer    *ledger.Drainer
	Reconciler *reconcile.Reconciler
	Mirror     *audience.Mirror
	Wallet     *claim.Wallet
	Desk       *support.Desk
}

// Erasure says what erasing a user did. A repeat finds nothing.
type Erasure struct {
	Claims  int64    `json:"claims" doc:"They stay, under an alias."`
	Entries int64    `json:"entries" doc:"Likewise. Those that waited are withdrawn."`
	Barred  []string `json:"barred_from" nullable:"false" doc:"The unarchived coupons that the user took part in, and the others of their groups."`
}

// Erase removes a user's id from PostgreSQL and Redis. Each step finds its work by that id, so a repeat finishes what a crash left.
func (o *Officer) Erase(ctx context.Context, who auth.Actor, user string) (done Erasure, err error) {
	if user, err = o.Resolve(ctx, who, user); err != nil {
		return done, err
	}
	if err := auth.CheckUser(user); err != nil {
		return done, err
	}
	if erasure.IsAlias(user) {
		return done, errAlias
	}
	if err := guest.SignOut(ctx, o.DB, user); err != nil {
		return done, err
	}
	s := erasure.OfUser(user)
	for range eraseAttempts {
		if done, err = o.retire(ctx, who, s); !errors.Is(err, errActive) {
			break
		}
	}
	if err != nil {
		return done, err
	}
	crashpoint.Reach("erase.renamed")
	if err := o.eraseRest(ctx, s); err != nil {
		return done, err
	}
	erased, err := erasure.WasErased(ctx, o.DB, user)
	if err == nil && !erased {
		return done, errNoUser
	}
	return done, err
}

// retire brings the user's last claims into the ledger, withdraws their entries, and gives them their alias if anything is stored about them.
func (o *Officer) retire(ctx context.Context, who auth.Actor, s erasure.Subject) (done Erasure, err error) {
	done.Barred = []string{}
	if err := o.settle(ctx); err != nil {
		return done, err
	}
	buried, err := ledger.InDeadLetters(ctx, o.DB, s)
	if err != nil {
		return done, err
	}
	if buried {
		return done, errDeadLetter
	}
	awaited, err := points.Awaited(ctx, o.DB, s.User)
	if err != nil {
		return done, err
	}
	stored, err := o.collect(ctx, who, s.User)
	if err != nil || stored.isEmpty() && !awaited {
		return done, err
	}
	for _, e := range stored.Entries {
		if !e.Waits() {
			continue
		}
		if _, err := entry.Withdraw(ctx, o.DB, e.Coupon, s.User); err != nil {
			return done, err
		}
	}
	err = store.Tx(ctx, o.DB, func(tx pgx.Tx) error {
		if done, err = rename(ctx, tx, s); err != nil {
			return err
		}
		if err := guest.Erase(ctx, tx, s.User); err != nil {
			return err
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "user.erase", "", fmt.Sprintf("claims: %d, entries: %d", done.Claims, done.Entries)))
	})
	return done, err
}

func (o *Officer) settle(ctx context.Context) error {
	behind, err := stock.NewQueues(o.Redis).Backlog(ctx)
	if err != nil {
		return err
	}
	return o.Drainer.Settle(ctx, behind)
}

// rename moves the user's claims, entries and points to the alias together, as the audit needs, and with them the digest that keeps their limits.
func rename(ctx context.Context, tx pgx.Tx, s erasure.Subject) (done Erasure, err error) {
	if err := s.Remember(ctx, tx, `SELECT @subject::text AS user_id`); err != nil {
		return done, err
	}
	done.Entries, done.Claims, err = eraseRecords(ctx, tx, s)
	if err != nil {
		return done, err
	}
	alias := s.Rename("", s.User)
	entries, err := entriesOf(ctx, tx, alias)
	if err != nil {
		return done, err
	}
	newer, err := ledger.CouponsOf(ctx, tx, s.User)
	if err != nil {
		return done, err
	}
	if len(newer) > 0 || slices.ContainsFunc(entries, entry.Entry.Waits) {
		return done, errActive
	}
	coupons, err := ledger.CouponsOf(ctx, tx, alias)
	if err != nil {
		return done, err
	}
	for _, e := range entries {
		coupons = append(coupons, e.Coupon)
	}
	done.Barred, err = coupon.WithRivals(ctx, tx, coupons)
	return done, err
}

func eraseRecords(ctx context.Context, tx pgx.Tx, s erasure.Subject) (entries, claims int64, err error) {
	if err := job.Erase(ctx, tx, s); err != nil {
		return 0, 0, err
	}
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
		if err := o.Reconciler.Sync(ctx, id); err != nil {
			return err
		}
	}
	if err := store.Tx(ctx, o.DB, func(tx pgx.Tx) error { return eraseCopies(ctx, tx, s) }); err != nil {
		return err
	}
	if err := o.Mirror.Erase(ctx, s.User); err != nil {
		return err
	}
	// A job that was made meanwhile may have copied the user from a list.
	if err := store.Tx(ctx, o.DB, func(tx pgx.Tx) error { return job.Erase(ctx, tx, s) }); err != nil {
		return err
	}
	return discover.DropCopies(ctx, o.Redis, s.User)
}

// eraseCopies sees to all that no total depends on. What is made from wishes and from the feed comes after them.
func eraseCopies(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	if err := store.AllowLongStatements(ctx, tx); err != nil {
		return err
	}
	eraseFeed := func(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
		return feed.Erase(ctx, tx, s, ledger.EraseInFeed, entry.EraseInFeed, points.EraseInFeed, notify.EraseInFeed)
	}
	for _, erase := range []func(context.Context, pgx.Tx, erasure.Subject) error{discover.Erase, eraseFeed, notify.Erase, mail.Erase, webhook.Erase, actionlog.Erase} {
		if err := erase(ctx, tx, s); err != nil {
			return err
		}
	}
	return nil
}
