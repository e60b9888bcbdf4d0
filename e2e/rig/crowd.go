package rig

import (
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	"doorbuster/internal/admin"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

// Crowd makes n requests from that many goroutines at once, and returns the answers in order.
func Crowd(n, atOnce int, request func(i int) Answer) []Answer {
	answers := make([]Answer, n)
	var next atomic.Int64
	var crowd sync.WaitGroup
	for range min(n, atOnce) {
		crowd.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				answers[i] = request(i)
			}
		})
	}
	crowd.Wait()
	return answers
}

// Outcomes counts answers by the reason of a refusal, or else by their status.
func Outcomes(answers []Answer) map[string]int {
	counts := make(map[string]int)
	for _, a := range answers {
		switch {
		case a.Err != nil:
			counts[a.Err.Error()]++
		case a.Status >= http.StatusBadRequest:
			counts[a.Reason()]++
		default:
			counts[http.StatusText(a.Status)]++
		}
	}
	return counts
}

// View returns a coupon as its shop sees it.
func (a *API) View(coupon string) admin.View {
	a.t.Helper()
	return As[admin.View](a.Admin().Get("/v1/admin/coupons/" + coupon).Want(http.StatusOK))
}

// Ledger waits until none of a coupon's claims is queued, and returns them all.
func (a *API) Ledger(coupon string) (claims []ledger.Claim) {
	a.t.Helper()
	testbed.Eventually(a.t, "the queue is drained", func() bool { return a.View(coupon).Stock.Queued == 0 })
	for cursor := ""; ; {
		path := "/v1/admin/coupons/" + coupon + "/claims?limit=1000&cursor=" + url.QueryEscape(cursor)
		p := As[page.Page[ledger.Claim]](a.Admin().Get(path).Want(http.StatusOK))
		claims = append(claims, p.Items...)
		if p.Next == nil {
			return claims
		}
		cursor = *p.Next
	}
}

// WantSound fails the test unless a coupon passes its audit.
func (a *API) WantSound(coupon string) {
	a.t.Helper()
	if answer := a.Admin().Get("/v1/admin/coupons/" + coupon + "/audit").Want(http.StatusOK); !As[struct{ OK bool }](answer).OK {
		a.t.Errorf("the audit fails: %v", answer)
	}
}

// Staff calls with a new key of a role, named "the" and the role.
func (a *API) Staff(role string) Caller {
	issued := a.Admin().Post("/v1/admin/keys", fmt.Sprintf(`{"name": "the %s", "role": %[1]q}`, role)).Want(http.StatusCreated)
	return a.Bearer(As[admin.Key](issued).Secret)
}
