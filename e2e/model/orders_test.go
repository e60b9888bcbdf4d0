package model

import (
	"fmt"
	"slices"
	"time"

	"doorbuster/e2e/rig"
)

var orderMoves = []move{
	calls(60, "POST /v1/coupons/{id}/claims", claimSeveral),
	calls(24, "POST /v1/claims/{claim}/pay", payClaim),
	calls(16, "POST /v1/claims/{claim}/extend", extendClaim),
	calls(12, "POST /v1/claims/{claim}/cancel", cancelClaim),
}

// orders are few, so that two meet at one claim, and one order at two.
var orders = []string{"order-a", "order-b", "order-c"}

func (w *world) someOrderOrNone() string { return pick(w, "", pick(w, orders...)) }

// someClaim mostly returns a recent claim that suits a move. It may return nil.
func (w *world) someClaim(suits func(*claim) bool) *claim {
	return aim(w, w.claims[w.random.IntN(len(w.claims)+1)/2:], suits)
}

// someUserID returns a user_id to send with a claim: none, its user's, or anybody's.
func (w *world) someUserID(cl *claim) string {
	return pick(w, "", "", cl.holder.user, cl.holder.user, pick(w, users...))
}

func (cl *claim) hiddenFrom(user string) bool { return user != "" && user != cl.holder.user }

func (cl *claim) paidForAnother(order string) bool {
	return order != "" && cl.paidFor != "" && order != cl.paidFor
}

func (cl *claim) replaced() bool {
	return cl.successor != nil && (cl.successor.stands() || cl.successor.replaced())
}

func payClaim(w *world) *request {
	cl := w.someClaim(is(held))
	if cl == nil {
		return nil
	}
	order, user := w.someOrderOrNone(), w.someUserID(cl)
	return &request{args: []string{cl.id}, by: backend, body: object{"order_ref": order, "user_id": user}.String(), decide: func() verdict {
		if no := (refusals{
			"not_found":   cl.hiddenFrom(user),
			"expired":     cl.status == expired || cl.status == held && slices.ContainsFunc(cl.together(), (*claim).outdated),
			"wrong_state": cl.status == cancelled || cl.paidForAnother(order),
		}); no.apply() {
			return no.verdict()
		}
		for _, unpaid := range where(cl.together(), is(held)) {
			unpaid.confirm()
			unpaid.paidFor = order
		}
		return shows(ok, cl.view)
	}}
}

func extendClaim(w *world) *request {
	cl := w.someClaim(is(held))
	if cl == nil {
		return nil
	}
	return &request{args: []string{cl.id}, by: backend, body: `{"seconds": 3600}`, decide: func() verdict {
		switch cl.status {
		case held:
			return lastsUntil(time.Now().Add(time.Hour).Truncate(time.Second))
		case expired:
			return answers("expired")
		default:
			return answers("wrong_state")
		}
	}}
}

func lastsUntil(least time.Time) verdict {
	type hold struct {
		ExpiresAt time.Time `json:"expires_at"`
	}
	return verdict{[]outcome{ok}, func(a rig.Answer) error {
		if rig.As[hold](a).ExpiresAt.Before(least) {
			return fmt.Errorf("want a hold until %v", least)
		}
		return nil
	}}
}

func cancelClaim(w *world) *request {
	cl := w.someClaim(func(cl *claim) bool { return is(held, confirmed)(cl) || cl.replaced() })
	if cl == nil {
		return nil
	}
	order, user := w.someOrderOrNone(), w.someUserID(cl)
	return &request{args: []string{cl.id}, by: backend, body: object{"order_ref": order, "user_id": user}.String(), decide: func() verdict {
		if no := cl.cancelRefusals(order).and(refusals{"not_found": cl.hiddenFrom(user)}); no.apply() {
			return no.verdict()
		}
		cl.cancel()
		return shows(ok, cl.view)
	}}
}

func (cl *claim) cancelRefusals(order string) refusals {
	no := refusals{}
	for _, each := range cl.together() {
		no.and(each.endRefusals(order))
	}
	return no
}

// endRefusals keep one claim from being cancelled or replaced.
func (cl *claim) endRefusals(order string) refusals {
	return refusals{
		"expired":     cl.status == expired,
		"reserved":    cl.reserved(),
		"wrong_state": cl.status == redeemed || cl.replaced() || cl.stands() && cl.paidForAnother(order),
	}
}

func (cl *claim) cancel() {
	for _, each := range where(cl.together(), (*claim).stands) {
		each.end(cancelled)
	}
}
