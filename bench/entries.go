package main

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	entriesSent = 30_000 // in each round
	watchers    = 200_000
)

func measureEntries(s *site) {
	const line = `, "allocation": "line", "starts_at": "2999-01-01T00:00:00Z"`
	s.sale("sale", "", *rounds*httpClaims)
	s.sale("drop", line, 0)
	s.sale("huge", line, 0)
	s.rest()
	worker := s.start("worker")
	r := alternate(s.winRate(load{to: s.api, coupon: "drop", route: "entries"}, entriesSent), s.winRate(load{to: s.api, coupon: "sale"}, httpClaims))
	require(s.count(`SELECT count(*) FROM entries`) == *rounds*entriesSent, "entries that were acknowledged are missing")
	compare("HTTP entries/s, each committed", r[0], "claims into the ledger", r[1], atLeast(0.7))

	s.exec(fmt.Sprintf(`INSERT INTO entries (number, entered_at, in_draw, coupon_id, user_id, id, status)
		SELECT n, now(), true, 'huge', 'entrant-' || to_char(n, 'FM00000000'), md5(random()::text), 'waiting' FROM generate_series(1, %[1]d) n;
		UPDATE lines SET numbered = %[1]d, entrants = %[1]d WHERE coupon_id = 'huge'`, million))
	s.exec(`CHECKPOINT`)
	samples, began := s.watchMemory(worker), time.Now()
	s.exec(`UPDATE coupons SET starts_at = now(), paused = true WHERE id = 'huge'`) // no edit brings a draw forward
	s.call(http.MethodPatch, "/huge", `{}`, nil)
	for s.count(`SELECT coalesce(drawn, 0) FROM lines WHERE coupon_id = 'huge'`) < million {
		time.Sleep(50 * time.Millisecond)
	}
	measure("a million entries listed and drawn, s", time.Since(began).Seconds(), atMost(30))
	measure("worker's memory meanwhile, MB", slices.Max(samples()), atMost(256))

	worker.stop()
	before := s.transactions()
	s.readRate("/v1/coupons/huge", watchers)
	measure("PostgreSQL transactions while 200,000 users watch their place", float64(s.transactions()-before), atMost(watchers/100))
}

func (s *site) count(sql string) (n int) {
	check(s.db.QueryRow(s.ctx, sql).Scan(&n))
	return n
}

// transactions waits for the idle sessions to report theirs.
func (s *site) transactions() int {
	time.Sleep(11 * time.Second)
	return s.count(`SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()`)
}
