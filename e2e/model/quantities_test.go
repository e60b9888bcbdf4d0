package model

import (
	"errors"
	"fmt"
	"slices"

	"doorbuster/e2e/rig"
)

// A bundle is the claims of an order of several units. A replacement takes the old claim's place in it.
type bundle struct{ claims []*claim }

// together returns the claims that move with a claim, which is among them.
func (cl *claim) together() []*claim {
	if cl.bundle == nil {
		return []*claim{cl}
	}
	return cl.bundle.claims
}

func (c *coupon) remaining() (units int) {
	for _, b := range c.onSale() {
		units += c.left(b)
	}
	if c.Rounds != nil {
		return min(units, c.Rounds.Units*c.roundsSoFar()-c.claimed())
	}
	return units
}

func (c *coupon) takesQuantity() bool { return c.Allocation == firstCome && c.Kind != shared }

func claimSeveral(w *world) *request {
	c := w.someCoupon(func(c *coupon) bool { return c.sellsDirectly() && c.takesQuantity() && c.limit() > 1 })
	if c == nil {
		return nil
	}
	by, key, n := w.likelyBuyer(c), w.name("key"), pick(w, 2, 2, 2, 3)
	return &request{args: []string{c.id}, by: by, key: key, body: fmt.Sprintf(`{"quantity": %d}`, n), decide: func() verdict {
		if made := first(w.repeatedBy(c, by.user, key), func(cl *claim) bool { return cl.key == key }); made != nil && c.shownTo(by) {
			return showsBundle(ok, made.bundle)
		}
		if no := w.claimRefusals(c, by, key).and(w.quantityRefusals(c, by, n)); no.apply() {
			return c.tellingRemaining(no.verdict())
		}
		b := new(bundle)
		for range n {
			cl := w.sell(c, by, key)
			cl.bundle, b.claims = b, append(b.claims, cl)
		}
		return showsBundle(created, b)
	}}
}

func (s *shop) quantityRefusals(c *coupon, by caller, n int) refusals {
	had := where(c.claims, func(cl *claim) bool { return cl.holder.user == by.user && cl.keepsUnit() })
	from := where(c.claims, func(cl *claim) bool { return cl.address == by.address && cl.keepsUnit() })
	return refusals{
		"invalid":             !c.takesQuantity(),
		"too_few_left":        !c.soldOut() && c.remaining() < n,
		"limit_reached":       len(had)+n > c.limit(),
		"insufficient_points": s.accounts[by.user].balance < n*c.PointsCost,
		"cap_reached":         c.PerIPLimit > 0 && by.address != "" && len(from)+n > c.PerIPLimit,
	}
}

func (c *coupon) tellingRemaining(v verdict) verdict {
	v.check = func(a rig.Answer) error {
		if a.Reason() != "too_few_left" {
			return nil
		}
		return same("what remains", rig.As[struct{ Remaining int }](a).Remaining, c.remaining())
	}
	return v
}

func showsBundle(o outcome, b *bundle) verdict {
	return verdict{[]outcome{o}, func(a rig.Answer) error {
		got := append([]claimView{rig.As[claimView](a)}, rig.As[struct{ Others []claimView }](a).Others...)
		if slices.ContainsFunc(b.claims, func(cl *claim) bool { return !slices.Contains(got, cl.view()) }) {
			return errors.New("want every claim of the order")
		}
		return same("the size of the order", len(got), len(b.claims))
	}}
}
