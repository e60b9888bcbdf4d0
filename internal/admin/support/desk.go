// Package support is what staff can find out and put right for one shopper. Each change has
// a reason, commits with its record in the action log, and is safe to repeat by a key.
package support

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/store/once"
)

const maxReason = 500

var errReason = problem.New(problem.Invalid, "{reason} must say why, in 1 to %d characters", maxReason)

// Desk carries out support's requests.
type Desk struct {
	DB        *pgxpool.Pool
	Allocator *claim.Allocator
	Wallet    *claim.Wallet
	Orders    *order.Processor
	Bank      *points.Bank
}

// Request says who asks for a change, and why.
type Request struct {
	Actor  auth.Actor
	Reason string
	Key    string // the idempotency key, if any
	Order  string // if set, a claim that is another order's is left alone
}

// Cause checks the request. Its key counts within one action on one subject.
func (r Request) Cause(action, subject string) (ledger.Cause, error) {
	reason := strings.TrimSpace(r.Reason)
	if reason == "" || utf8.RuneCountInString(reason) > maxReason || strings.ContainsRune(reason, 0) {
		return ledger.Cause{}, errReason
	}
	return ledger.Cause{Actor: r.Actor.Name, Reason: reason, Request: once.For(r.Key, action, subject)}, nil
}

// Name checks the request, and returns a text that only its repeats share.
func (r Request) Name(action, subject string) (string, error) {
	cause, err := r.Cause(action, subject)
	return cmp.Or(cause.Request.Name(), rand.Text()), err
}

// claimCause is Cause, with the record that the log gets about a claim.
func (r Request) claimCause(action, subject string) (ledger.Cause, error) {
	cause, err := r.Cause(action, subject)
	cause.Seal = func(ctx context.Context, tx pgx.Tx, c ledger.Claim) error {
		return r.Log(ctx, tx, action, c.Coupon, c.User, fmt.Sprintf("claim %d", c.ID))
	}
	return cause, err
}

// Log records in the action log what was done for a user, with the reason.
func (r Request) Log(ctx context.Context, tx pgx.Tx, action, coupon, user, what string) error {
	done := actionlog.By(r.Actor, action, coupon, what+": "+strings.TrimSpace(r.Reason))
	done.User = user
	return actionlog.Record(ctx, tx, done)
}

// Cancel ends a claim, as the shop's backend can.
func (d *Desk) Cancel(ctx context.Context, r Request, id int64) (Case, error) {
	return d.move(ctx, r, "claim.cancel", id, d.Orders.Cancel)
}

// RollBack undoes the use of a claim's code.
func (d *Desk) RollBack(ctx context.Context, r Request, id int64) (Case, error) {
	return d.move(ctx, r, "claim.rollback", id, d.Orders.RollBackClaim)
}

func (d *Desk) move(ctx context.Context, r Request, action string, id int64, how func(context.Context, int64, order.Order) (ledger.Claim, error)) (Case, error) {
	cause, err := r.claimCause(action, strconv.FormatInt(id, 10))
	if err != nil {
		return Case{}, err
	}
	if _, err := how(ctx, id, order.Order{Ref: r.Order, Cause: cause}); err != nil {
		return Case{}, err
	}
	return d.Case(ctx, r.Actor, id)
}

// AdjustPoints credits a user, or debits them if amount is negative.
func (d *Desk) AdjustPoints(ctx context.Context, r Request, user string, amount int64) (points.Account, error) {
	name, err := r.Name(pointsAction, user)
	if err != nil {
		return points.Account{}, err
	}
	return d.Bank.AdjustSealed(ctx, user, amount, staffRef+name, func(tx pgx.Tx) error {
		return r.Log(ctx, tx, pointsAction, "", user, pointsDetail(amount))
	})
}
