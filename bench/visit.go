package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"doorbuster/internal/cli/rehearse"
)

const (
	visitors     = 20_000
	visitWinners = 400
	countdown    = time.Minute
	shopOrigin   = "https://shop.example"
	// A replay in real time ends this long after the opening, by when every claim has its answer.
	afterOpening = 10 * time.Second
)

func onlyClaims(p rehearse.Planned) bool { return p.Step == rehearse.Claim }

// replay plans a crowd's visits to one server. The tally counts the claims' answers; any other refusal ends the run.
func (s *site) replay(to *server, coupon string, page rehearse.Page, crowd []shopper, keep func(rehearse.Planned) bool) (*rehearse.Replay, *tally) {
	t := new(tally)
	r := &rehearse.Replay{
		URL: to.url, Coupon: coupon, Origin: shopOrigin, Connections: connections,
		Identify: func(b []byte, i int, signed bool) []byte {
			if signed {
				b = append(append(append(b, "Authorization: Bearer "...), crowd[i].token...), "\r\n"...)
			}
			return append(append(append(b, "X-Forwarded-For: "...), crowd[i].address...), "\r\n"...)
		},
		Hear: func(step *rehearse.Step, status int, body []byte) {
			if step == rehearse.Claim {
				t.statuses[status].Add(1)
				return
			}
			require(status == http.StatusOK || status == http.StatusNoContent, "%s %s got %d: %s", step.Method, step.Path, status, body)
		},
	}
	r.Plan(page, len(crowd), countdown, keep)
	return r, t
}

// useWidget makes the servers that are started from now on take the shop's tokens and its origin.
func (s *site) useWidget() []shopper {
	crowd := signCrowd(jwt.SigningMethodRS256, s.useLogin().rs256, visitors)
	s.env = append(s.env, "DOORBUSTER_CORS_ORIGINS="+shopOrigin)
	return crowd
}

// measureVisitCost sends whole losing visits as fast as they are answered, and counts the servers' CPU.
func measureVisitCost(s *site) {
	crowd, worker := s.useWidget(), s.start("worker")
	s.restartAPI()
	s.sale("gone", "", 1)
	s.send(load{to: s.api, coupon: "gone", shoppers: []shopper{{id: "the-winner", address: "10.0.0.1"}}, service: true})
	s.show(s.api, crowd)
	micros := func(name string, page rehearse.Page, keep func(rehearse.Planned) bool) func() float64 {
		return func() float64 {
			replay, t := s.replay(s.api, "gone", page, crowd, keep)
			if keep == nil {
				s.profile(s.api, name)
			}
			before := s.cpuSeconds(s.api, worker)
			must(replay.Run(s.ctx))
			require(t.count(http.StatusConflict) == visitors, "%d of %d claims lost", t.count(http.StatusConflict), visitors)
			return (s.cpuSeconds(s.api, worker) - before) * 1e6 / visitors
		}
	}
	r := alternate(micros("claim", rehearse.Widget, onlyClaims), micros("widget", rehearse.Widget, nil), micros("shop", rehearse.Shop, nil))
	longest := rehearse.Widget.Visit(countdown, countdown, func() float64 { return 0 })
	measure("requests of a losing visit with the widget, at most", float64(len(longest)), atMost(20))
	compare("the servers' CPU for that visit, µs", r[1], "its claim", r[0], atMost(12))
	compare("the same for /shop", r[2], "its claim", r[0], atMost(25))
}

// measureVisitOpening replays a countdown and the opening in real time. Each sale gets a new server.
func measureVisitOpening(s *site) {
	crowd, sales := s.useWidget(), 0
	s.start("worker")
	// opening returns the seconds from the opening until the last claim has its answer.
	opening := func(to *server, id string, at time.Time, keep func(rehearse.Planned) bool) float64 {
		replay, t := s.replay(to, id, rehearse.Widget, crowd, keep)
		replay.Opening = at
		claims := must(replay.Run(s.ctx))
		require(t.count(http.StatusCreated) == visitWinners && t.count(http.StatusConflict) == visitors-visitWinners,
			"%s: %d won and %d lost", id, t.count(http.StatusCreated), t.count(http.StatusConflict))
		return claims.Elapsed.Seconds()
	}
	ours := func(ahead time.Duration, seen bool, keep func(rehearse.Planned) bool) func() float64 {
		return func() float64 {
			sales++
			id := fmt.Sprint("sale-", sales)
			s.restartAPI()
			if seen {
				s.show(s.api, crowd)
			}
			at := time.Now().Add(ahead + 2*time.Second)
			s.sale(id, fmt.Sprintf(`, "starts_at": %q`, at.Format(time.RFC3339Nano)), visitWinners)
			defer s.checkLedger(id, visitWinners)
			return opening(s.api, id, at, keep)
		}
	}
	baseline := func(role string, stock func(id string)) func() float64 {
		return func() float64 {
			sales++
			id, to := fmt.Sprint("sale-", sales), s.start(role)
			defer to.stop()
			stock(id)
			s.show(to, crowd)
			return opening(to, id, time.Now().Add(time.Second), onlyClaims)
		}
	}
	var memory float64
	whole := ours(countdown, false, func(p rehearse.Planned) bool { return p.At < afterOpening })
	r := alternate(
		func() float64 { took := whole(); memory = s.megabytes(s.api); return took },
		ours(0, true, onlyClaims),
		baseline("classic", func(id string) { s.stockClassic(id, visitWinners) }),
		baseline("sql", func(string) { s.stockSQLOnly(visitWinners) }))
	compare("20,000 visits: from the opening until all have their answer, s", r[0], "their claims alone", r[1], atMost(1.5))
	compare("the same", r[0], "classic, claims alone", r[2], target{})
	compare("the same", r[0], "SQL only, claims alone", r[3], target{})
	note("the API's memory after those visits, MB", memory)
}
