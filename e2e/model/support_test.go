package model

import (
	"fmt"
	"slices"

	"doorbuster/e2e/rig"
)

var supportMoves = []move{
	calls(8, "POST /v1/admin/coupons/{id}/grants", grantUnit),
	calls(14, "POST /v1/admin/claims/{claim}/replace", replaceClaim),
	calls(6, "POST /v1/admin/claims/{claim}/cancel", cancelForShopper),
	calls(8, "POST /v1/admin/claims/{claim}/rollback", rollBackForShopper),
	calls(6, "POST /v1/admin/users/{user}/points", givePoints),
}

const why = "asked"

func (s *shop) grantRefusals(c *coupon, user string) refusals {
	return refusals{
		"sold_out":      c.soldOut(),
		"wrong_state":   c.archived,
		"expired":       c.ValidUntil.come(),
		"limit_reached": s.choseAnotherOfGroup(c, user),
	}
}

func grantUnit(w *world) *request {
	c := w.someCoupon(func(c *coupon) bool { return !c.soldOut() })
	if c == nil {
		return nil
	}
	user := pick(w, users...)
	var granted *claim
	return &request{args: []string{c.id}, key: w.name("key"), body: object{"user_id": user, "reason": why}.String(), decide: func() verdict {
		if granted != nil {
			return shows(ok, granted.view)
		}
		if no := w.grantRefusals(c, user); no.apply() {
			return w.leavingNoTrace(user, no)
		}
		granted = w.give(c, w.accounts[user], 0)
		return shows(created, granted.view)
	}}
}

// leavingNoTrace is a refusal of which the shopper, who did not ask, finds nothing in their wallet.
func (w *world) leavingNoTrace(user string, no refusals) verdict {
	before, v := len(w.walletOf(user)), no.verdict()
	v.check = func(rig.Answer) error { return same("the size of the wallet", len(w.walletOf(user)), before) }
	return v
}

func replaceClaim(w *world) *request {
	old := w.someClaim(func(cl *claim) bool { return is(held, confirmed)(cl) && cl.coupon.live() && !cl.coupon.soldOut() })
	if old == nil {
		return nil
	}
	order := w.someOrderOrNone()
	var successor *claim
	return &request{args: []string{old.id}, key: w.name("key"), body: object{"order_ref": order, "reason": why}.String(), decide: func() verdict {
		if successor != nil {
			return shows(ok, successor.view)
		}
		no := w.grantRefusals(old.coupon, old.holder.user).and(old.endRefusals(order)).and(refusals{"wrong_state": !old.stands()})
		if no.apply() {
			return no.verdict()
		}
		successor = w.replace(old)
		return shows(created, successor.view)
	}}
}

// replace moves a claim's price, payment and place under the cap to a new one.
func (s *shop) replace(old *claim) *claim {
	cl := s.give(old.coupon, old.holder, 0)
	cl.status, cl.shown, cl.paidFor = old.status, old.shown, old.paidFor
	cl.price, cl.address = old.price, old.address
	if b := old.bundle; b != nil {
		b.claims[slices.Index(b.claims, old)], cl.bundle, old.bundle = cl, b, nil
	}
	old.status, old.successor, old.price, old.address = cancelled, cl, 0, ""
	return cl
}

func cancelForShopper(w *world) *request {
	cl := w.someClaim(func(cl *claim) bool { return is(held, confirmed)(cl) || cl.replaced() })
	if cl == nil {
		return nil
	}
	order := w.someOrderOrNone()
	return &request{args: []string{cl.id}, key: pick(w, "", w.name("key")), body: object{"order_ref": order, "reason": why}.String(), decide: func() verdict {
		if no := cl.cancelRefusals(order); no.apply() {
			return no.verdict()
		}
		cl.cancel()
		return shows(ok, cl.view)
	}}
}

func rollBackForShopper(w *world) *request {
	cl := w.someClaim(is(redeemed))
	if cl == nil {
		return nil
	}
	order, key := pick(w, "", w.mostlyOrderOf(cl)), pick(w, "", w.name("key"))
	return &request{args: []string{cl.id}, key: key, body: object{"order_ref": order, "reason": why}.String(), decide: once(key, func() verdict {
		if cl.status == redeemed && order != "" && order != cl.redeemedFor {
			return answers("already_redeemed")
		}
		w.rollBack(cl)
		return shows(ok, cl.view)
	}, func() bool { return cl.status != redeemed || order != "" && order != cl.redeemedFor })}
}

func givePoints(w *world) *request {
	user, amount, key := pick(w, users...), pick(w, 20, 50, -20), w.name("key")
	return &request{args: []string{user}, key: key, body: fmt.Sprintf(`{"amount": %d, "reason": %q}`, amount, why), decide: func() verdict {
		return w.adjust(credit{user, key}, amount)
	}}
}
