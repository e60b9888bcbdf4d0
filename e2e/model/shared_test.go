package model

import "slices"

// reserves reports whether no other coupon can have a shared code.
func (c *coupon) reserves(code string) bool {
	return code != "" && c.Code == code && (c.live() || slices.ContainsFunc(c.claims, func(cl *claim) bool { return cl.redeemable() || cl.reserved() }))
}

// sharing returns the coupon that has a shared code now.
func (s *shop) sharing(code string) *coupon {
	had := where(s.coupons, func(c *coupon) bool { return c.Code == code })
	return had[len(had)-1]
}

// useBy returns the claim with which an order has redeemed or reserved a shared code, of whichever coupon, or nil.
func (s *shop) useBy(order, code string) *claim {
	return first(s.claims, func(cl *claim) bool { return cl.coupon.Code == code && cl.usedBy(order) })
}

// claimedAhead returns the claim that a user's next checkout would use, or nil.
func (c *coupon) claimedAhead(user string) *claim {
	return first(c.claims, func(cl *claim) bool { return cl.holder.user == user && !cl.holder.erased && cl.redeemable() })
}

func first[T any](among []*T, suits func(*T) bool) *T {
	if i := slices.IndexFunc(among, suits); i >= 0 {
		return among[i]
	}
	return nil
}

// someSharedCode returns a shared code or "", and the backend as it calls for a user who types it.
func (w *world) someSharedCode() (code string, by caller) {
	c := w.someCoupon(func(c *coupon) bool {
		return c.Kind == shared && (c.sellsDirectly() || slices.ContainsFunc(c.claims, (*claim).redeemable))
	})
	if c == nil {
		return "", by
	}
	by = w.likelyBuyer(c)
	by.backend = true
	return c.Code, by
}

// useRefusals say why a user cannot use a coupon's shared code now.
func (s *shop) useRefusals(c *coupon, by caller) refusals {
	if c.claimedAhead(by.user) != nil {
		return refusals{}
	}
	no := s.saleRefusals(c, by)
	inCart := slices.ContainsFunc(c.claims, func(cl *claim) bool { return cl.holder.user == by.user && cl.reserved() })
	return no.and(refusals{"expired": c.ValidUntil.come(), "reserved": inCart && no["limit_reached"]})
}

func checkShared(w *world) *request {
	code, by := w.someSharedCode()
	if code == "" {
		return nil
	}
	type advice struct{ Redeemable bool }
	order := w.someOrderOrNone()
	return &request{by: by, body: object{"code": code, "user_id": by.user, "order_ref": order}.String(), decide: func() verdict {
		if w.useBy(order, code) != nil {
			return shows(ok, func() advice { return advice{true} })
		}
		no := w.useRefusals(w.sharing(code), by)
		if no["invalid"] {
			return answers("invalid", ok) // the latter, if another reason comes first
		}
		return shows(ok, func() advice { return advice{!no.apply()} })
	}}
}

func redeemShared(w *world) *request {
	code, by := w.someSharedCode()
	if code == "" {
		return nil
	}
	order, key := pick(w, orders...), ""
	if w.oneIn(2) {
		order, key = w.name("order-"), w.name("key")
	}
	redeem := func() verdict {
		c := w.sharing(code)
		if w.useBy(order, code) == nil {
			if no := w.useRefusals(c, by); no.apply() {
				return no.verdict()
			}
			w.use(c, by).redeem(order)
		}
		w.useBy(order, code).redeem(order)
		return shows(ok, func() claimView { return w.useBy(order, code).view() })
	}
	holds := func() bool { return w.useBy(order, code) != nil }
	return &request{by: by, key: key, body: object{"code": code, "user_id": by.user, "order_ref": order}.String(), decide: once(key, redeem, holds)}
}

// use returns the claim that a user has made ahead, or else makes one.
func (s *shop) use(c *coupon, by caller) *claim {
	cl := c.claimedAhead(by.user)
	if cl == nil {
		cl = s.sell(c, by, "")
		cl.madeAtCheckout = true
	}
	return cl
}

func rollBackShared(w *world) *request {
	cl := w.someClaim(func(cl *claim) bool { return cl.coupon.Kind == shared && cl.inUse() })
	if cl == nil || cl.coupon.Kind != shared {
		return nil
	}
	code, order, key := cl.coupon.Code, w.mostlyOrderOf(cl), pick(w, "", w.name("key"))
	by := caller{backend: true, user: pick(w, cl.holder.user, pick(w, users...)), address: pick(w, addresses...)}
	body := object{"code": code, "user_id": by.user, "order_ref": order}.String()
	return &request{by: by, key: key, body: body, decide: once(key, func() verdict {
		if use := w.useBy(order, code); use != nil {
			use.release(cancelled)
			w.rollBack(use)
		}
		return answers(ok)
	}, func() bool { return w.useBy(order, code) == nil })}
}
