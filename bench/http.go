package main

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"doorbuster/internal/cli/rehearse"
	"doorbuster/internal/stock"
)

const (
	connections = 1024
	httpClaims  = 60_000
	sqlClaims   = 8_000
)

// load is a crowd's requests to one server. Every server gets the same ones.
type load struct {
	to          *server
	coupon      string
	route       string // if not claims
	get         string // a path to read instead
	shoppers    []shopper
	service     bool // with the service key, not each user's token
	connections int
	rate        float64
}

type tally struct {
	rehearse.Timing
	statuses [600]atomic.Int64
}

func (s *site) send(l load) *tally {
	t := new(tally)
	t.Timing = must((&rehearse.Crowd{
		URL: l.to.url, Connections: max(l.connections, connections), Requests: len(l.shoppers), Due: rehearse.AtRate(l.rate),
		Write: func(b []byte, i int) []byte {
			who := &l.shoppers[i]
			if l.get != "" {
				return fmt.Appendf(b, "GET %s HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\nX-Forwarded-For: %s\r\n\r\n", l.get, who.token, who.address)
			}
			if l.service {
				return rehearse.AppendPost(b, l.to.url, l.coupon, cmp.Or(l.route, "claims"), serviceKey, "X-User-ID", who.id, "X-User-IP", who.address)
			}
			return rehearse.AppendPost(b, l.to.url, l.coupon, cmp.Or(l.route, "claims"), who.token, "X-Forwarded-For", who.address)
		},
		Hear: func(_, status int, _ []byte) { t.statuses[status].Add(1) },
	}).Run(s.ctx))
	return t
}

func (t *tally) count(status int) int { return int(t.statuses[status].Load()) }

func (t *tally) byStatus() map[int]int {
	counts := make(map[int]int)
	for status := range t.statuses {
		if n := t.count(status); n > 0 {
			counts[status] = n
		}
	}
	return counts
}

// allWin sends n new users, and ends the run unless each of them wins.
func (s *site) allWin(l load, n int) *tally {
	l.shoppers = s.newShoppers(n)
	return s.win(l)
}

// win sends the load's shoppers, and ends the run unless each of them wins. A winner who has waited long is answered before the commit,
// so the time then runs on until the coupon's claims are in the ledger.
func (s *site) win(l load) *tally {
	s.profile(l.to, l.coupon)
	t := s.send(l)
	pending := t.count(http.StatusAccepted)
	require(t.count(http.StatusCreated)+pending == len(l.shoppers), "not all claims of %s won; by status, the answers are %v", l.coupon, t.byStatus())
	if pending > 0 {
		s.awaitEmpty(func(shard stock.Shard) bool { return shard.Coupon == l.coupon })
		t.Elapsed = time.Since(t.Began)
		quiet.Warn("some winners were answered as pending, so the machine may be too busy to measure", "coupon", l.coupon, "pending", pending)
	}
	return t
}

func (s *site) winRate(l load, n int) func() float64 {
	return func() float64 { return rate(n, s.allWin(l, n).Elapsed) }
}

func measureHTTP(s *site) {
	s.sale("sale", "", 2**rounds*httpClaims)
	s.stockClassic("sale", *rounds*httpClaims)
	s.rest()
	s.start("worker")
	ceiling, sql := s.start("ceiling"), s.winRate(load{to: s.start("sql"), coupon: "sale"}, sqlClaims)
	r := alternate(
		s.winRate(load{to: s.api, coupon: "sale"}, httpClaims),
		s.winRate(load{to: ceiling, coupon: "sale"}, httpClaims),
		s.winRate(load{to: s.api, coupon: "sale", service: true}, httpClaims),
		s.winRate(load{to: ceiling, coupon: "sale", service: true}, httpClaims),
		s.winRate(load{to: s.start("classic"), coupon: "sale"}, httpClaims),
		func() float64 { s.stockSQLOnly(sqlClaims); return sql() },
	)
	s.checkLedger("sale", 2**rounds*httpClaims)
	compare("committed HTTP claims/s, 1,024 connections", r[0], "ceiling", r[1], atLeast(0.4))
	compare("the same", r[0], "classic, which commits nothing", r[4], atLeast(1))
	compare("the same", r[0], "SQL only", r[5], atLeast(2.5))
	compare("the same with the service key", r[2], "ceiling", r[3], atLeast(0.4))
}

func measureSoldOut(s *site) {
	const winners = httpClaims / 100
	s.sale("gone", "", winners)
	s.start("worker")
	early := load{to: s.api, coupon: "gone", shoppers: s.newShoppers(winners)}
	s.send(early)
	s.awaitDrain()
	losers := func(seen bool) func() float64 {
		return func() float64 {
			late := load{to: s.api, coupon: "gone", shoppers: s.newShoppers(httpClaims)}
			for i, winner := range early.shoppers {
				late.shoppers[i*100] = winner
			}
			if seen {
				s.show(s.api, late.shoppers)
			}
			s.profile(s.api, "gone")
			t := s.send(late)
			require(t.count(http.StatusOK) == winners && t.count(http.StatusConflict) == httpClaims-winners, "wrong answers after the sell-out")
			return rate(httpClaims, t.Elapsed)
		}
	}
	r := alternate(losers(false), losers(true), s.winRate(load{to: s.start("ceiling"), coupon: "gone"}, httpClaims))
	s.checkLedger("gone", winners)
	compare("answers/s after the sell-out, 1% of them to winners", r[0], "ceiling", r[2], atLeast(0.65))
	compare("the same with tokens that the API has seen", r[1], "ceiling", r[2], target{})
}

// measurePressure offers fixed rates below and above the peak, with the worker running.
func measurePressure(s *site) {
	const steadyClaims, crushClaims, crushConnections = 20_000, 120_000, 8192
	s.sale("sale", "", *rounds*(2*httpClaims+2*steadyClaims+crushClaims))
	s.rest()
	s.start("worker")
	peak := alternate(s.winRate(load{to: s.api, coupon: "sale"}, httpClaims))[0]
	p99 := func(to *server) func() float64 {
		return func() float64 {
			return s.allWin(load{to: to, coupon: "sale", rate: peak / 2}, steadyClaims).Percentile(99).Seconds() * 1000
		}
	}
	ceiling := s.start("ceiling")
	latencies := alternate(p99(s.api), p99(ceiling))
	compare("p99 at half of peak, at a fixed arrival rate, ms", latencies[0], "ceiling", latencies[1], atMost(3))
	wins := *rounds * (2*httpClaims + steadyClaims)
	var memory []float64
	rates := alternate(s.winRate(load{to: s.api, coupon: "sale"}, httpClaims), func() float64 {
		crush := load{to: s.api, coupon: "sale", shoppers: s.newShoppers(crushClaims), rate: 3 * peak, connections: crushConnections}
		samples := s.watchMemory(s.api)
		s.profile(s.api, "crush")
		t := s.send(crush)
		memory = append(memory, slices.Max(samples()))
		s.awaitDrain()
		won := t.count(http.StatusCreated) + t.count(http.StatusAccepted)
		require(won+t.count(http.StatusServiceUnavailable) == crushClaims, "an overload got answers other than 201, 202 and 503")
		wins += won
		return rate(won, time.Since(t.Began))
	})
	s.checkLedger("sale", wins)
	compare("claims/s when 3 × peak is offered on 8,192 connections", rates[1], "peak", rates[0], atLeast(0.8))
	compare("API memory in the last round of that, MB", memory[len(memory)-1], "first round", memory[0], atMost(1.2))
}
