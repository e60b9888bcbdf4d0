package model

import "strings"

var checkoutMoves = []move{
	calls(8, "POST /v1/codes/check", checkCode),
	calls(30, "POST /v1/codes/redeem", redeemCode),
	calls(18, "POST /v1/codes/rollback", rollBackCode),
	calls(3, "POST /v1/admin/codes/lookup", lookUpCode),

	calls(8, "POST /v1/codes/check", checkShared),
	calls(70, "POST /v1/codes/redeem", redeemShared),
	calls(30, "POST /v1/codes/rollback", rollBackShared),
}

// typed is a personal code as it arrives at checkout.
type typed struct {
	*claim
	text, user string
}

func (w *world) someCode(suits func(*claim) bool) (code typed, found bool) {
	cl := w.someClaim(func(cl *claim) bool { return cl.shown && suits(cl) })
	if cl == nil || !cl.shown {
		return code, false
	}
	return typed{cl, pick(w, cl.code, cl.code, " "+cl.code+".", strings.ToLower(cl.code)), w.someUserID(cl)}, true
}

func (t typed) unknown() bool {
	return t.hiddenFrom(t.user) || t.coupon.CaseSensitive && t.text != strings.ToUpper(t.text)
}

func (t typed) body(order string) string {
	return object{"code": t.text, "order_ref": order, "user_id": t.user}.String()
}

type voucherView struct {
	claimView
	Redeemable bool
}

func (cl *claim) voucher() voucherView { return voucherView{cl.view(), cl.redeemable()} }

func (cl *claim) redeemable() bool { return cl.status == confirmed && !cl.outdated() && !cl.reserved() }

func checkCode(w *world) *request {
	code, found := w.someCode((*claim).keepsUnit)
	if !found {
		return nil
	}
	order := pick(w, "", w.mostlyOrderOf(code.claim))
	return &request{by: backend, body: code.body(order), decide: func() verdict {
		if code.unknown() {
			return answers("not_found")
		}
		return shows(ok, func() voucherView { return voucherView{code.view(), !code.useRefusals(order).apply()} })
	}}
}

// once makes the decision for a request under a key. After its first success it changes nothing
// more, and succeeds for as long as its effect holds.
func once(key string, decide func() verdict, holds func() bool) func() verdict {
	var first verdict
	return func() verdict {
		switch {
		case key == "" || !first.allows(ok, false):
			first = decide()
			return first
		case holds():
			return first
		default:
			return answers("ref_reused")
		}
	}
}

func redeemCode(w *world) *request {
	code, found := w.someCode(is(confirmed))
	if !found {
		return nil
	}
	order, key := w.mostlyOrderOf(code.claim), pick(w, "", w.name("key"), w.name("key"))
	holds := func() bool { return code.redeemedFor == order }
	return &request{by: backend, key: key, body: code.body(order), decide: once(key, func() verdict {
		if no := code.useRefusals(order).and(refusals{"not_found": code.unknown()}); no.apply() {
			return no.verdict()
		}
		code.redeem(order)
		return shows(ok, code.voucher)
	}, holds)}
}

func (cl *claim) redeem(order string) {
	cl.status, cl.redeemedFor, cl.reservedFor = redeemed, order, ""
}

func rollBackCode(w *world) *request {
	code, found := w.someCode((*claim).inUse)
	if !found {
		return nil
	}
	order, key := w.mostlyOrderOf(code.claim), pick(w, "", w.name("key"))
	return &request{by: backend, key: key, body: code.body(order), decide: once(key, func() verdict {
		if no := (refusals{
			"not_found":        code.unknown(),
			"already_redeemed": code.status == redeemed && !code.usedBy(order),
			"reserved":         code.reserved() && !code.usedBy(order),
		}); no.apply() {
			return no.verdict()
		}
		code.release(cancelled)
		w.rollBack(code.claim)
		return shows(ok, code.voucher)
	}, func() bool { return !code.usedBy(order) })}
}

func (cl *claim) inUse() bool { return cl.status == redeemed || cl.reserved() }

func (w *world) mostlyOrderOf(cl *claim) string {
	if !cl.inUse() || w.oneIn(5) {
		return pick(w, orders...)
	}
	return cl.redeemedFor + cl.reservedFor
}

// rollBack undoes a claim's use, if it has one.
func (s *shop) rollBack(cl *claim) {
	if cl.status != redeemed {
		return
	}
	cl.status, cl.redeemedFor = confirmed, ""
	if cl.madeAtCheckout || cl.coupon.Kind == shared && s.sharing(cl.coupon.Code) != cl.coupon {
		cl.end(cancelled)
	}
}

func lookUpCode(w *world) *request {
	code, found := w.someCode((*claim).keepsUnit)
	if !found {
		return nil
	}
	type place struct {
		Coupon string `json:"coupon_id"`
		Batch  string `json:"batch_id"`
	}
	return &request{body: object{"code": code.code}.String(), decide: func() verdict {
		return shows(ok, func() place { return place{code.coupon.id, code.batch.id} })
	}}
}
