package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"doorbuster/internal/admin/job"
)

const listedUsers = 50_000

// measureLists compares a grant to a list with as many claims, and measures another sale beside such a grant.
func measureLists(s *site) {
	s.sale("sale", "", *rounds*(listedUsers+2*httpClaims))
	s.sale("gift", "", 2**rounds*listedUsers)
	s.rest()
	s.start("worker")
	sale := load{to: s.api, coupon: "sale", service: true}
	var cancelling []float64
	took := alternate(
		func() float64 { return s.allWin(sale, listedUsers).Elapsed.Seconds() },
		func() float64 {
			s.putNewList()
			granting := s.timeJob("grants")
			cancelling = append(cancelling, s.timeJob("cancellations"))
			return granting
		},
	)
	compare("seconds for a grant to 50,000 users", took[1], "as many claims", took[0], atMost(3))
	note("seconds for the cancellation of those claims", median(cancelling))

	r := alternate(s.winRate(sale, httpClaims), func() float64 {
		crowd := sale
		crowd.shoppers = s.newShoppers(httpClaims) // first, since the grant runs at full speed until the sale begins
		s.putNewList()
		p := s.startJob("grants")
		s.awaitJob(&p, func() bool { return p.Handled > 0 })
		beside := rate(httpClaims, s.win(crowd).Elapsed)
		check(s.admin.Do(s.ctx, http.MethodPost, fmt.Sprintf("/v1/admin/jobs/%d/stop", p.ID), nil, &p))
		require(p.Status != job.Done, "the grant ended before the sale did")
		s.awaitJob(&p, func() bool { return !p.UnderWay() })
		return beside
	})
	s.checkLedger("sale", *rounds*(listedUsers+2*httpClaims))
	compare("claims/s of another sale beside such a grant", r[1], "no grant", r[0], atLeast(0.9))
}

func (s *site) putNewList() {
	file := strings.NewReader("user_id\n" + strings.Join(s.newUsers(listedUsers), "\n"))
	check(s.admin.Do(s.ctx, http.MethodPut, "/v1/admin/audiences/all", file, nil))
}

func (s *site) startJob(route string) (p job.Progress) {
	s.call(http.MethodPost, "/gift/"+route, `{"audience": "all", "reason": "a benchmark"}`, &p)
	return p
}

// timeJob returns the seconds from the request for a job to its end, and ends the run unless it changed one claim of each user.
func (s *site) timeJob(route string) float64 {
	began := time.Now()
	p := s.startJob(route)
	s.awaitJob(&p, func() bool { return !p.UnderWay() })
	require(p.Claims == listedUsers, "the job changed %d claims", p.Claims)
	return time.Since(began).Seconds()
}

func (s *site) awaitJob(p *job.Progress, reached func() bool) {
	for began := time.Now(); !reached(); time.Sleep(20 * time.Millisecond) {
		require(time.Since(began) < 5*time.Minute, "the job has handled only %d users", p.Handled)
		check(s.admin.Do(s.ctx, http.MethodGet, fmt.Sprint("/v1/admin/jobs/", p.ID), nil, p))
	}
}
