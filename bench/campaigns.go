package main

import (
	"fmt"
	"net/http"
	"time"

	"doorbuster/internal/cli/rehearse"
)

// A scarce shared code, which must be used exactly this often.
const scarceUses, scarceCheckouts = 1000, 20_000

func measureCampaigns(s *site) {
	now := time.Now().UTC()
	s.sale("sale", "", *rounds*httpClaims)
	s.sale("slices", fmt.Sprintf(`, "per_user_limit": 14, "starts_at": %q, "rounds": {"at": [%q], "units": %d, "per_user_limit": 1}`,
		now.Add(-time.Hour).Format(time.RFC3339), now.Add(-time.Minute).Format(time.TimeOnly), *rounds*httpClaims), *rounds*httpClaims)
	s.share("shared", *rounds*httpClaims)
	s.share("scarce", scarceUses)
	s.rest()
	s.start("worker")
	r := alternate(
		s.winRate(load{to: s.api, coupon: "slices"}, httpClaims),
		s.winRate(load{to: s.api, coupon: "sale"}, httpClaims),
		func() float64 { return rate(httpClaims, s.checkOut("shared", httpClaims, httpClaims)) },
	)
	s.checkOut("scarce", scarceCheckouts, scarceUses)
	s.checkLedger("s%", 3**rounds*httpClaims+scarceUses)
	compare("HTTP claims/s with rounds", r[0], "a plain coupon", r[1], atLeast(0.9))
	compare("checkouts/s that redeem a shared code", r[2], "a plain coupon", r[1], atLeast(0.5))
}

// share puts a shared code on sale, which is its coupon's id.
func (s *site) share(id string, uses int) {
	s.call(http.MethodPost, "", fmt.Sprintf(`{"id": %q, "name": %[1]q, "kind": "shared", "code": %[1]q}`, id), nil)
	s.call(http.MethodPost, "/"+id+"/batches?online=true", fmt.Sprintf(`{"quantity": %d}`, uses), nil)
}

// checkOut sends a crowd of checkouts, and ends the run unless that many succeed and the others are refused.
func (s *site) checkOut(code string, checkouts, wins int) time.Duration {
	users := s.newUsers(checkouts)
	s.profile(s.api, code)
	t := s.redeem(checkouts, 1024, func(i int) (string, string) { return code, users[i] })
	require(t.count(http.StatusOK) == wins && t.count(http.StatusConflict) == checkouts-wins, "%d checkouts of %s succeeded", t.count(http.StatusOK), code)
	return t.Elapsed
}

func (s *site) redeem(orders, atOnce int, order func(i int) (code, user string)) *tally {
	t := new(tally)
	t.Timing = must((&rehearse.Crowd{
		URL: s.api.url, Connections: atOnce, Requests: orders,
		Write: func(b []byte, i int) []byte {
			code, user := order(i)
			body := fmt.Sprintf(`{"code": %q, "user_id": %q, "order_ref": "order-%[2]s"}`, code, user)
			return fmt.Appendf(b, "POST /v1/codes/redeem HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", serviceKey, len(body), body)
		},
		Hear: func(_, status int, _ []byte) { t.statuses[status].Add(1) },
	}).Run(s.ctx))
	return t
}
