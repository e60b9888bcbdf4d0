package main

import (
	"fmt"
	"net/http"
	"time"

	"doorbuster/internal/cli/client"
	"doorbuster/internal/ledger"
)

const (
	saleWinners     = 2000
	saleConnections = 1024
)

// opening is one side's rush at the start of a sale.
type opening struct{ p99s []float64 }

// rush sends the whole crowd's claims, and returns the seconds until the last has its answer.
func (o *opening) rush(s *site, l load) float64 {
	l.connections = saleConnections
	t := s.send(l)
	require(t.count(http.StatusCreated) == saleWinners && t.count(http.StatusConflict) == len(l.shoppers)-saleWinners,
		"%s: %d won and %d lost", l.coupon, t.count(http.StatusCreated), t.count(http.StatusConflict))
	o.p99s = append(o.p99s, t.Percentile(99).Seconds()*1000)
	return t.Elapsed.Seconds()
}

// measureSale runs each sale on a new server, which has seen no token.
func measureSale(s *site) {
	crowd, sales := s.useLogin().rs256, 0
	s.start("worker")
	var ours, theirs, warmed, plain opening
	var countdowns, checkouts []float64
	nextID := func() string {
		sales++
		return fmt.Sprint("sale-", sales)
	}
	baseline := func(o *opening, role string, seen bool, stock func(id string)) func() float64 {
		return func() float64 {
			id, to := nextID(), s.start(role)
			defer to.stop()
			stock(id)
			if seen {
				s.show(to, crowd)
			}
			return o.rush(s, load{to: to, coupon: id, shoppers: crowd})
		}
	}
	stockClassic := func(id string) { s.stockClassic(id, saleWinners) }
	r := alternate(func() float64 {
		id := nextID()
		s.restartAPI()
		countdowns = append(countdowns, s.countDown(id, crowd))
		s.profile(s.api, "opening")
		took := ours.rush(s, load{to: s.api, coupon: id, shoppers: crowd})
		checkouts = append(checkouts, s.redeemAll(id))
		return took
	},
		baseline(&theirs, "classic", false, stockClassic),
		baseline(&plain, "sql", false, func(string) { s.stockSQLOnly(saleWinners) }),
		baseline(&warmed, "classic", true, stockClassic))
	compare("a whole sale: from the opening until 100,000 have their answer, s", r[0], "classic", r[1], atMost(0.5))
	compare("the same", r[0], "SQL only", r[2], target{})
	compare("the same", r[0], "classic that has seen the tokens", r[3], target{})
	compare("p99 of those claims, ms", median(ours.p99s), "classic", median(theirs.p99s), target{})
	compare("the same", median(ours.p99s), "SQL only", median(plain.p99s), target{})
	note("before it, all read the status and their wallet, s", median(countdowns))
	note("after it, the 2,000 winners redeem, s", median(checkouts))
}

// countDown has the crowd arrive at an upcoming coupon, and returns, at its opening, how long that took.
func (s *site) countDown(id string, crowd []shopper) float64 {
	s.sale(id, `, "starts_at": "2999-01-01T00:00:00Z"`, saleWinners)
	began := time.Now()
	t := s.send(load{to: s.api, get: "/v1/coupons/" + id, shoppers: crowd})
	require(t.count(http.StatusOK) == len(crowd), "%d read the status", t.count(http.StatusOK))
	s.show(s.api, crowd)
	took, opens := time.Since(began), time.Now().Add(time.Second)
	s.call(http.MethodPatch, "/"+id, fmt.Sprintf(`{"starts_at": %q}`, opens.Format(time.RFC3339Nano)), nil)
	time.Sleep(time.Until(opens))
	return took.Seconds()
}

// redeemAll ends the run unless the ledger has each win, and checkout takes each code.
func (s *site) redeemAll(id string) float64 {
	s.awaitDrain()
	s.checkLedger(id, saleWinners)
	won := must(client.List[ledger.Claim](s.ctx, s.admin, "/v1/admin/coupons/"+id+"/claims"))
	t := s.redeem(len(won), connections, func(i int) (code, user string) { return won[i].Code, won[i].User })
	require(t.count(http.StatusOK) == saleWinners, "%d codes of %s were redeemed", t.count(http.StatusOK), id)
	return t.Elapsed.Seconds()
}
