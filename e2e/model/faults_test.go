package model

import "net/http"

var faultMoves = []move{
	happens(70, repeatRequest),
	happens(4, wipeRedis),
	happens(4, turnRedisBack),
}

// repeatRequest sends an earlier request again, mostly a recent one.
func repeatRequest(w *world) {
	if r := pick(w, w.sent[max(0, len(w.sent)-pick(w, 5, 30, 200)):]...); r != nil {
		w.send("(again) ", r)
	}
}

// wipeRedis tells nobody, and waits for no repair.
func wipeRedis(w *world) {
	w.step("Redis is wiped")
	if err := w.site.Redis.FlushAll(w.t.Context()).Err(); err != nil {
		w.t.Fatal(err)
	}
}

// turnRedisBack saves the keys of Redis, or puts back those that it saved. A claim meets
// them before they are repaired: it may be refused falsely for a while, but must win nothing wrongly.
func turnRedisBack(w *world) {
	if w.putRedisBack == nil {
		w.step("Redis is saved")
		w.putRedisBack = w.site.SaveRedis()
		return
	}
	w.step("Redis goes back to when it was saved")
	w.putRedisBack()
	w.putRedisBack, w.mayRefuseFalsely = nil, true
	claimMove.take(w)
	w.mayRefuseFalsely = false
	for _, c := range w.coupons {
		w.awaitRepair(c)
	}
}

// awaitRepair returns once Redis has no older keys of a coupon. The audit leaves an archived one's alone.
func (w *world) awaitRepair(c *coupon) {
	if c.archived {
		w.api.Admin().Post("/v1/admin/coupons/"+c.id+"/rebuild", "").Want(http.StatusOK)
	}
	w.audit(c)
}
