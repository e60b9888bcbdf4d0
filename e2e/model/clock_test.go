package model

import (
	"fmt"
	"net/http"
	"time"
)

// clockMoves stand in for the passing of time.
var clockMoves = []move{
	happens(10, expireHold),
	happens(30, startSale),
	happens(3, endSale),
}

func expireHold(w *world) {
	cl := pick(w, where(w.claims, is(held))...)
	if cl == nil {
		return
	}
	w.step("the hold " + cl.id + " runs out")
	if _, err := w.site.DB.Pool.Exec(w.t.Context(), `UPDATE claims SET expires_at = now() WHERE id = $1`, cl.id); err != nil {
		w.t.Fatal(err)
	}
	for _, each := range cl.together() {
		each.end(expired)
	}
	w.catchUp()
}

// startSale mostly lets a draw gather some entries first.
func startSale(w *world) {
	c := w.someCoupon(func(c *coupon) bool {
		return !c.started() && (!c.hasDraw() || len(c.line.entries) >= 3 || c.entriesClosed())
	})
	switch {
	case c == nil || c.archived || c.started():
	case c.EarlyAccess != nil && !c.startedEarly():
		w.startEarly(c)
	case c.EntriesCloseAt.ahead():
		w.reach(c, "entries_close_at")
	default:
		w.loadDice(c, c.line.draw.publicValue)
		w.reach(c, "starts_at")
	}
}

func endSale(w *world) {
	c := w.someCoupon(func(c *coupon) bool { return c.started() && len(c.claims) > 0 })
	if c != nil && c.live() && c.started() && !c.ended() {
		w.reach(c, pick(w, "ends_at", "valid_until"))
	}
}

// reach lets a time of a coupon come. The sale is paused meanwhile: unlike
// the real clock, this reaches PostgreSQL before Redis, and the worker must not serve in between.
func (w *world) reach(c *coupon, field string) {
	w.step(fmt.Sprintf("%s of %s comes", field, c.id))
	pause := func(paused bool) {
		w.api.Admin().Patch("/v1/admin/coupons/"+c.id, fmt.Sprintf(`{"paused": %t}`, paused)).Want(http.StatusOK)
	}
	pause(true)
	w.api.Reach(w.site.DB.Pool, c.id, field)
	pause(c.Paused)
	c.fields = c.fields.with(object{field: time.Now().Format(time.RFC3339Nano)}.String())
	c.terms = c.fields.terms()
	w.catchUp()
}
