package model

import (
	"fmt"
	"slices"

	"doorbuster/e2e/rig"
)

var claimMove = calls(130, "POST /v1/coupons/{id}/claims", claimUnit)

// someShopper returns a user who calls with their own token, as a guest, or through the backend, which may forget their address.
func (w *world) someShopper() caller {
	by := caller{user: pick(w, users...), address: pick(w, addresses...), backend: w.oneIn(2)}
	if by.backend && w.oneIn(8) {
		by.address = ""
	}
	if a := w.accounts[by.user]; a.token != "" && w.oneIn(2) {
		return w.asGuest(a)
	}
	return by
}

// likelyShopper draws a few times for a shopper whom nothing refuses, since few are left as a sale goes on.
func (w *world) likelyShopper(refusalsOf func(caller) refusals) caller {
	for _, user := range users { // guests come first, since few coupons admit them
		if by := w.asGuest(w.accounts[user]); by.guest.token != "" && !refusalsOf(by).apply() && w.oneIn(2) {
			return by
		}
	}
	by := w.someShopper()
	for tries := w.random.IntN(6); tries > 0 && refusalsOf(by).apply(); tries-- {
		by = w.someShopper()
	}
	return by
}

func (w *world) likelyBuyer(c *coupon) caller {
	return w.likelyShopper(func(by caller) refusals { return w.saleRefusals(c, by) })
}

func (c *coupon) sellsDirectly() bool {
	return (c.open() || c.startedEarly() && !c.ended() && !c.Paused) && !c.hasDraw() && !c.soldOut()
}

func claimUnit(w *world) *request {
	c := w.someCoupon(func(c *coupon) bool { return c.sellsDirectly() || w.oneIn(8) })
	if c == nil {
		return nil
	}
	by, key := w.likelyBuyer(c), pick(w, "", w.name("key"), w.name("key"))
	price := w.somePrice(c)
	return &request{args: []string{c.id}, by: by, key: key, body: price.body(), decide: func() verdict {
		if repeated := w.repeatedBy(c, by.user, key); len(repeated) > 0 && c.shownTo(by) {
			return showsOneOf(repeated)
		}
		if no := w.claimRefusals(c, by, key).and(refusals{"price_changed": price.differs(c) && !by.isGuest()}); no.apply() {
			return no.verdict()
		}
		return shows(created, w.sell(c, by, key).view)
	}}
}

func showsOneOf(claims []*claim) verdict {
	return verdict{[]outcome{ok}, func(a rig.Answer) error {
		got := rig.As[claimView](a)
		if !slices.ContainsFunc(claims, func(cl *claim) bool { return cl.view() == got }) {
			return fmt.Errorf("want a claim that the user has, such as %+v", claims[0].view())
		}
		return nil
	}}
}

// repeatedBy returns the claims that a request may be answered with again.
func (s *shop) repeatedBy(c *coupon, user, key string) []*claim {
	return where(c.claims, func(cl *claim) bool {
		return cl.holder == s.accounts[user] && cl.stands() && (c.limit() == 1 || key != "" && cl.key == key)
	})
}

func (s *shop) claimRefusals(c *coupon, by caller, key string) refusals {
	spent := func(cl *claim) bool { return cl.holder.user == by.user && key != "" && cl.key == key && cl.keepsUnit() }
	return s.saleRefusals(c, by).and(refusals{
		"invalid":       key == "" && c.PointsCost > 0 && c.PerUserLimit > 1,
		"limit_reached": slices.ContainsFunc(c.claims, spent),
	})
}

// saleRefusals are those of any way to buy a unit directly.
func (s *shop) saleRefusals(c *coupon, by caller) refusals {
	return s.winRefusals(c, by).and(c.callerRefusals(by)).and(refusals{
		"not_started":    !s.startedFor(c, by),
		"ended":          c.ended(),
		"paused":         c.Paused,
		"entry_required": c.hasDraw(),
		"sold_out":       c.soldOut() || len(c.line.waiting()) > 0,
	})
}

func (c *coupon) callerRefusals(by caller) refusals {
	return refusals{
		"forbidden": c.ClaimVia == "service" && !by.backend || by.isGuest() && !c.Guests,
		"invalid":   c.PerIPLimit > 0 && by.address == "",
	}
}

// winRefusals keep a user from a unit that is there for them, in a line too.
func (s *shop) winRefusals(c *coupon, by caller) refusals {
	had := where(c.claims, func(cl *claim) bool { return cl.holder.user == by.user && cl.keepsUnit() })
	return refusals{
		"not_eligible":        !s.admits(c.Audience, by),
		"insufficient_points": s.accounts[by.user].balance < c.PointsCost,
		"limit_reached":       len(had) >= c.limit() || c.claimedBeforeErasure(by.user) || s.choseAnotherOfGroup(c, by.user),
		"cap_reached":         c.capReached(by.address),
	}
}

// choseAnotherOfGroup is false for a user who also holds this coupon, from before the group was made.
func (s *shop) choseAnotherOfGroup(c *coupon, user string) bool {
	chosen := where(s.claims, func(cl *claim) bool { return cl.coupon.Group == c.Group && cl.holder.user == user && cl.stands() })
	return c.Group != "" && len(chosen) > 0 && !slices.ContainsFunc(chosen, func(cl *claim) bool { return cl.coupon == c })
}

func (c *coupon) capReached(address string) bool {
	from := where(c.claims, func(cl *claim) bool { return cl.address == address && cl.keepsUnit() })
	return c.PerIPLimit > 0 && address != "" && len(from) >= c.PerIPLimit
}

// sell gives a user a unit under the coupon's price and cap.
func (s *shop) sell(c *coupon, to caller, key string) *claim {
	cl := s.give(c, s.accounts[to.user], c.PointsCost)
	cl.key = key
	if c.PerIPLimit > 0 {
		cl.address = to.address
	}
	return cl
}
