package main

import (
	"net/http"
	"time"

	"doorbuster/e2e/release"
	"doorbuster/internal/cli/client"
)

const (
	loneClaims = 60
	loneRest   = 50 * time.Millisecond
)

// measureRelease runs this checkout beside the release of format 2, each on servers of its own. That
// release answered before the commit, unless a coupon had `reveal: confirmed`.
func measureRelease(s *site) {
	withSite(s.ctx, release.Format2, func(old *site) {
		for _, site := range []*site{s, old} {
			site.sale("sale", "", 2**rounds*httpClaims)
			site.sale("calm", `, "reveal": "confirmed"`, *rounds*loneClaims)
			site.rest()
		}
		worker := s.start("worker")
		old.start("worker")
		r := alternate(s.winRate(load{to: s.api, coupon: "sale"}, httpClaims), old.recordedRate, s.loneMillis, old.loneMillis)
		compare("committed HTTP claims/s, 1,024 connections", r[0], "format 2, answering before the commit", r[1], atLeast(0.9))
		compare("a lone claim until its code, median, ms", r[2], "format 2, answering after it", r[3], atMost(0.6))
		worker.stop()
		compare("committed HTTP claims/s with no worker", alternate(s.winRate(load{to: s.api, coupon: "sale"}, httpClaims))[0], "with one", r[0], atLeast(0.5))
		s.checkLedger("sale", 2**rounds*httpClaims)
	})
}

// recordedRate counts until the last claim is in the ledger.
func (s *site) recordedRate() float64 {
	t := s.allWin(load{to: s.api, coupon: "sale"}, httpClaims)
	s.awaitDrain()
	return rate(httpClaims, time.Since(t.Began))
}

// loneMillis times claims from their sending, with a rest before each.
func (s *site) loneMillis() float64 {
	time.Sleep(time.Second) // the worker has finished what followed from the rush
	var millis []float64
	for _, who := range s.newShoppers(loneClaims) {
		time.Sleep(loneRest)
		var claim struct{ Code string }
		shopper, began := client.New(s.api.url.String(), who.token), time.Now()
		check(shopper.Do(s.ctx, http.MethodPost, "/v1/coupons/calm/claims", nil, &claim))
		millis = append(millis, time.Since(began).Seconds()*1000)
		require(claim.Code != "", "a lone claim got no code")
	}
	return median(millis)
}
