package model

import "fmt"

// A shownPrice is the points_cost that a request names. The zero value names none.
type shownPrice struct {
	named  bool
	points int
}

// somePrice is mostly what a page would show, and now and then a price from before an edit.
func (w *world) somePrice(c *coupon) shownPrice {
	if w.oneIn(8) {
		return shownPrice{true, pick(w, 0, 10, 30)}
	}
	return pick(w, shownPrice{}, shownPrice{true, c.PointsCost})
}

func (p shownPrice) body() string {
	if !p.named {
		return ""
	}
	return fmt.Sprintf(`{"points_cost": %d}`, p.points)
}

func (p shownPrice) differs(c *coupon) bool { return p.named && p.points != c.PointsCost }

func (p shownPrice) below(c *coupon) bool { return p.named && p.points < c.PointsCost }

// agreeToPrice has a user enter again whose entry waits under a price that has changed since.
func agreeToPrice(w *world) *request {
	for _, c := range w.coupons {
		if e := first(c.line.entries, func(e *entry) bool { return e.waits() && e.agreed.differs(c) && !e.holder.erased }); e != nil {
			return w.entryRequest(c, caller{user: e.holder.user, address: pick(w, addresses...)})
		}
	}
	return enter(w)
}

// repeat answers a user who enters again, and who may thereby agree to a new price.
func (e *entry) repeat(c *coupon, price shownPrice) verdict {
	if e.waits() && price.named && price != e.agreed {
		if price.differs(c) {
			return answers("price_changed")
		}
		e.agreed = price
	}
	return shows(ok, e.identity)
}
