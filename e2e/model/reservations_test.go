package model

import "time"

var reservationMoves = []move{
	calls(20, "POST /v1/codes/reserve", reserveCode),
	calls(35, "POST /v1/codes/reserve", reserveShared),
	calls(8, "POST /v1/admin/claims/{claim}/release", releaseForShopper),
	calls(14, "POST /v1/admin/claims/{claim}/extend", extendValidity),
	happens(10, lapseReservation),
}

func (cl *claim) reserved() bool { return cl.reservedFor != "" }

func (cl *claim) usedBy(order string) bool {
	return order != "" && (cl.redeemedFor == order || cl.reservedFor == order)
}

func (cl *claim) outdated() bool { return cl.coupon.ValidUntil.come() && !cl.extended }

// useRefusals say why an order cannot redeem a claim.
func (cl *claim) useRefusals(order string) refusals {
	return refusals{
		"already_redeemed": cl.status == redeemed && !cl.usedBy(order),
		"reserved":         cl.reserved() && !cl.usedBy(order),
		"expired":          cl.outdated() && !cl.usedBy(order),
		"wrong_state":      cl.status == cancelled,
	}
}

// reserve changes nothing for a claim that is redeemed.
func (cl *claim) reserve(order string) {
	if cl.status == confirmed {
		cl.reservedFor = order
	}
}

// release ends a claim's reservation, if it has one. A use of a shared code that the reservation took ends too.
func (cl *claim) release(as status) {
	if cl.reserved() && cl.madeAtCheckout {
		cl.end(as)
	}
	cl.reservedFor = ""
}

// overstays reports whether a claim's reservation can no longer be extended.
func (cl *claim) overstays() bool { return cl.reserved() && cl.outdated() }

func reserveCode(w *world) *request {
	code, found := w.someCode(is(confirmed))
	if !found {
		return nil
	}
	order := w.mostlyOrderOf(code.claim)
	return &request{by: backend, body: code.body(order), decide: func() verdict {
		if no := code.useRefusals(order).and(refusals{"not_found": code.unknown(), "expired": code.overstays()}); no.apply() {
			return no.verdict()
		}
		code.reserve(order)
		return shows(ok, func() voucherView { return voucherView{code.view(), true} })
	}}
}

func reserveShared(w *world) *request {
	code, by := w.someSharedCode()
	if code == "" {
		return nil
	}
	order := pick(w, orders...)
	return &request{by: by, body: object{"code": code, "user_id": by.user, "order_ref": order}.String(), decide: func() verdict {
		use := w.useBy(order, code)
		if use == nil {
			c := w.sharing(code)
			if no := w.useRefusals(c, by); no.apply() {
				return no.verdict()
			}
			use = w.use(c, by)
		}
		if use.overstays() {
			return answers("expired")
		}
		use.reserve(order)
		return shows(ok, use.view)
	}}
}

func releaseForShopper(w *world) *request {
	cl := w.someClaim((*claim).reserved)
	if cl == nil {
		return nil
	}
	order := pick(w, "", w.mostlyOrderOf(cl))
	return &request{args: []string{cl.id}, body: object{"order_ref": order, "reason": why}.String(), decide: func() verdict {
		if no := (refusals{"already_redeemed": cl.status == redeemed, "reserved": cl.reserved() && order != "" && order != cl.reservedFor}); no.apply() {
			return no.verdict()
		}
		cl.release(cancelled)
		return shows(ok, cl.view)
	}}
}

func lapseReservation(w *world) {
	cl := pick(w, where(w.claims, (*claim).reserved)...)
	if cl == nil {
		return
	}
	w.step("the reservation of " + cl.id + " runs out")
	if _, err := w.site.DB.Pool.Exec(w.t.Context(), `UPDATE claims SET reserved_until = now() WHERE id = $1`, cl.id); err != nil {
		w.t.Fatal(err)
	}
	cl.release(expired)
	w.catchUp()
}

func extendValidity(w *world) *request {
	cl := pick(w, where(w.claims, func(cl *claim) bool { return cl.outdated() && (is(held, confirmed)(cl) || w.oneIn(8)) })...)
	if cl == nil {
		return nil
	}
	until := time.Now().Add(30 * time.Minute).Format(time.RFC3339Nano)
	return &request{args: []string{cl.id}, body: object{"valid_until": until, "reason": why}.String(), decide: func() verdict {
		switch {
		case !is(held, confirmed)(cl), cl.coupon.Kind == shared && w.sharing(cl.coupon.Code) != cl.coupon:
			return answers("wrong_state")
		case !cl.coupon.ValidUntil.come(), cl.extended: // it works for as long already, or longer
			return answers(ok, "invalid", "wrong_state")
		}
		cl.extended = true
		return shows(ok, cl.view)
	}}
}
