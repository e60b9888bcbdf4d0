package model

var faultMoves = []move{
	happens(70, repeatRequest),
	happens(4, wipeRedis),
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
