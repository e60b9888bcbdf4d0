package support

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/stock"
	"doorbuster/internal/store/once"
)

// giveTimeout bounds a grant or a replacement, which goes on when its caller has left.
const giveTimeout = 30 * time.Second

// Grant gives a user a unit for no points, past the gate, the pause, the window and the limit.
func (d *Desk) Grant(ctx context.Context, r Request, couponID, user string) (c Case, repeat bool, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveTimeout)
	defer cancel()
	cause, err := r.claimCause("claim.grant", couponID)
	if err != nil {
		return c, false, err
	}
	if err := checkUser(user); err != nil {
		return c, false, err
	}
	cause.Request = cause.Request.Asking(user)
	return d.giveOnce(ctx, r.Actor, cause.Request, func() (int64, error) {
		granted, err := d.allocate(ctx, r.Actor.Coupons, claim.Allocation{Coupon: couponID, User: user, Key: cmp.Or(cause.Request.Name(), rand.Text())})
		if err != nil {
			return 0, err
		}
		return granted.ID, ledger.NoteGrant(ctx, d.DB, granted, cause)
	})
}

func checkUser(user string) error {
	if refusal, refused := errors.AsType[*problem.Error](auth.CheckUser(user)); refused {
		return refusal.Coded("", "user_id")
	}
	return nil
}

// Replace cancels a claim and returns the one that its user gets instead. The new one
// comes first, so that without stock the user keeps what they have.
func (d *Desk) Replace(ctx context.Context, r Request, id int64) (c Case, repeat bool, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveTimeout)
	defer cancel()
	cause, err := r.claimCause("claim.replace", strconv.FormatInt(id, 10))
	if err != nil {
		return c, false, err
	}
	return d.giveOnce(ctx, r.Actor, cause.Request, func() (int64, error) {
		old, err := d.Orders.Get(ctx, id)
		if err != nil {
			return 0, err
		}
		if err := d.takeBackStale(ctx, r.Actor, old); err != nil {
			return 0, err
		}
		if err := (order.Order{Ref: r.Order}).CheckReplaceable(old); err != nil {
			return 0, err
		}

		successor := claim.Allocation{Coupon: old.Coupon, User: old.User, Key: successorKey(id, old.Status), Flags: stock.Paid}
		if old.Status == ledger.Held {
			successor.Flags = stock.Unpaid
		}
		next, err := d.allocate(ctx, r.Actor.Coupons, successor)
		if err != nil {
			return 0, err
		}
		crashpoint.Reach("replace.allocated")
		err = d.Orders.Replace(ctx, old, next.ID, cause)
		if problem.ReasonOf(err) != "" {
			if err := d.takeBack(ctx, r.Actor, next.ID); err != nil {
				return 0, err
			}
		}
		return next.ID, err
	})
}

// successorKey gives the same successor to whoever tries to replace a claim, also after a crash.
func successorKey(id int64, status ledger.Status) string {
	return fmt.Sprintf("replace %d while %s", id, status)
}

// takeBackStale sees to a successor that a crash has left, if the claim has changed since.
func (d *Desk) takeBackStale(ctx context.Context, who auth.Actor, old ledger.Claim) error {
	own, err := d.Orders.ClaimsOf(ctx, ledger.UserCoupon{Coupon: old.Coupon, User: old.User})
	if err != nil {
		return err
	}
	for _, c := range own {
		for _, status := range []ledger.Status{ledger.Held, ledger.Confirmed} {
			if status != old.Status && string(c.Key) == stock.DigestKey(successorKey(old.ID, status)) {
				if err := d.takeBack(ctx, who, c.ID); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// takeBack cancels a claim that was meant to replace another, unless a rival request has made it do so.
func (d *Desk) takeBack(ctx context.Context, who auth.Actor, id int64) error {
	c, err := d.Case(ctx, who, id)
	if err != nil || c.Status.Over() || slices.ContainsFunc(c.History, func(e ledger.Event) bool { return e.Event == ledger.EventGranted }) {
		return err
	}
	_, err = d.Cancel(ctx, Request{Actor: who, Reason: "the claim that it was to replace had changed"}, id)
	return err
}

func (d *Desk) giveOnce(ctx context.Context, who auth.Actor, request once.Request, give func() (int64, error)) (c Case, repeat bool, err error) {
	id, repeat, err := once.Do(ctx, d.DB, request, give)
	if err != nil {
		return c, false, err
	}
	c, err = d.Case(ctx, who, id)
	return c, repeat, err
}

// allocate returns a claim that stands in the ledger.
func (d *Desk) allocate(ctx context.Context, scope auth.Scope, a claim.Allocation) (none ledger.Claim, err error) {
	of, err := coupon.Get(ctx, d.DB, a.Coupon)
	if err != nil {
		return none, err
	}
	if err := CheckGrantable(&of); err != nil {
		return none, err
	}
	if err := d.checkGroup(ctx, scope, &of, a.User); err != nil {
		return none, err
	}
	a.Flags |= stock.Granted
	for {
		result, err := d.Allocator.Allocate(ctx, a)
		if err != nil || !result.Status.Over() {
			return result.Claim, err
		}
		a.Key += fmt.Sprint(" after ", result.ID) // an earlier try was taken back
	}
}

// CheckGrantable says why staff can give nobody a unit of a coupon, whatever its stock.
func CheckGrantable(of *coupon.Coupon) error {
	switch {
	case of.ArchivedAt != nil:
		return problem.New(problem.WrongState, "coupon %q is archived, and has no stock on sale", of.ID)
	case of.ValidUntil != nil && of.ValidUntil.Before(time.Now()):
		return problem.New(problem.Expired, "this coupon's codes no longer work; move its {valid_until} first")
	}
	return nil
}

// checkGroup refuses early what the ledger would reject, and keep in the user's wallet as rejected.
func (d *Desk) checkGroup(ctx context.Context, scope auth.Scope, of *coupon.Coupon, user string) error {
	if of.Group == "" {
		return nil
	}
	byUser, err := ledger.HeldInGroup(ctx, d.DB, of.Group, []string{user})
	if held := byUser[user]; len(held) > 0 && !slices.Contains(held, of.ID) {
		if !scope.Has(held[0]) {
			return problem.New(problem.LimitReached, "the user holds another coupon of the same group, which is not one of yours")
		}
		return problem.New(problem.LimitReached, "the user holds coupon %q of the same group; cancel that claim first", held[0])
	}
	return err
}
