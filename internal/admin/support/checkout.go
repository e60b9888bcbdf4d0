package support

import (
	"context"
	"time"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/store/erasure"
)

const (
	// checkTimeout bounds all that one answer asks of checkout, since Find must work while Redis is silent.
	checkTimeout = 3 * time.Second
	noCode       = "no_code"
)

// askCheckout corrects the cases whose claim alone does not say what checkout would do: counted stock has no code to take, and a
// shared code is judged by all of its user's uses.
func (d *Desk) askCheckout(ctx context.Context, who auth.Actor, cases []Case) error {
	checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	coupons, verdicts := make(map[string]coupon.Coupon), make(map[ledger.UserCoupon]problem.Reason)
	for i := range cases {
		c := &cases[i]
		if _, known := coupons[c.Coupon]; !known {
			of, err := coupon.Get(ctx, d.DB, c.Coupon)
			if err != nil {
				return err
			}
			coupons[c.Coupon] = of
		}
		switch of := coupons[c.Coupon]; {
		case of.Kind == coupon.Counted:
			c.Redeemable, c.Refusal = false, noCode
		case of.Code != "" && !erasure.IsAlias(c.User):
			pair := ledger.UserCoupon{Coupon: c.Coupon, User: c.User}
			if _, asked := verdicts[pair]; !asked {
				verdicts[pair] = d.refusalOf(checkCtx, order.Code{Typed: of.Code, Among: who.Coupons}, c.User)
			}
			c.Shared, c.Redeemable, c.Refusal = true, verdicts[pair] == "", string(verdicts[pair])
		}
	}
	return nil
}

// refusalOf returns why checkout would not take a shared code from a user, or "" if it would.
func (d *Desk) refusalOf(ctx context.Context, code order.Code, user string) problem.Reason {
	v, err := d.Orders.Check(ctx, code, order.Order{User: user})
	switch {
	case err == nil:
		return v.Refusal
	case problem.ReasonOf(err) == "":
		return problem.Unavailable
	}
	return problem.ReasonOf(err)
}
