// Package orders tests what comes after a claim: holds, redemption and points.
package orders

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// shop is a site with an API, as the shop's backend and staff use it.
type shop struct {
	*rig.Site
	*rig.API
	t *testing.T
}

// open starts no worker.
func open(t *testing.T) *shop {
	t.Helper()
	site := rig.New(t)
	return &shop{Site: site, API: site.Serve(func(s *app.Settings) { s.UserRate = ratelimit.Rate{Count: 100_000, Per: time.Second} }), t: t}
}

// try claims as a front end does: again after a 503, and again until a 202 is decided.
func (s *shop) try(coupon, user string) (answer rig.Answer) {
	s.t.Helper()
	caller := s.For(user).With("Idempotency-Key", rand.Text())
	testbed.Eventually(s.t, "the claim is decided", func() bool {
		answer = caller.Claim(coupon)
		return answer.Status != http.StatusServiceUnavailable && answer.Status != http.StatusAccepted
	})
	return answer
}

// claim is try for a claim that must succeed.
func (s *shop) claim(coupon, user string) ledger.Claim {
	s.t.Helper()
	answer := s.try(coupon, user)
	if answer.Status != http.StatusOK {
		answer.Want(http.StatusCreated)
	}
	return rig.As[ledger.Claim](answer)
}

func (s *shop) get(id int64) ledger.Claim {
	s.t.Helper()
	return done(s.Service().Get(fmt.Sprint("/v1/claims/", id)))
}

// tell posts pay, cancel or extend.
func (s *shop) tell(id int64, verb, body string) rig.Answer {
	return s.Service().Post(fmt.Sprint("/v1/claims/", id, "/", verb), body)
}

// checkout posts redeem or rollback.
func (s *shop) checkout(verb, code, ref string) rig.Answer {
	return s.Service().Post("/v1/codes/"+verb, fmt.Sprintf(`{"code": %q, "order_ref": %q}`, code, ref))
}

func (s *shop) check(code string) rig.Answer {
	return s.Service().Post("/v1/codes/check", fmt.Sprintf(`{"code": %q}`, code))
}

func (s *shop) adjust(user string, amount int64, ref string) rig.Answer {
	return s.Service().Post("/v1/users/"+user+"/points", fmt.Sprintf(`{"amount": %d, "ref": %q}`, amount, ref))
}

func (s *shop) statement(user string) points.Statement {
	s.t.Helper()
	return rig.As[points.Statement](s.For(user).Get("/v1/me/points?limit=1000").Want(http.StatusOK))
}

func (s *shop) wantBalance(user string, want int64) {
	s.t.Helper()
	statement := s.statement(user)
	var sum int64
	for _, e := range statement.Items {
		sum += e.Amount
	}
	if statement.Balance != want || sum != want {
		s.t.Fatalf("%s has %d points, and entries that add up to %d; want %d", user, statement.Balance, sum, want)
	}
}

func (s *shop) stock(coupon string) catalog.Stock {
	return rig.As[struct{ Stock catalog.Stock }](s.Admin().Get("/v1/admin/coupons/" + coupon)).Stock
}

func (s *shop) awaitStock(coupon string, available, claimed int64) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprintf("%s has %d available and %d claimed", coupon, available, claimed), func() bool {
		stock := s.stock(coupon)
		return stock.Available == available && stock.Claimed == claimed && stock.Queued == 0
	})
}

func (s *shop) awaitStatus(id int64, status ledger.Status) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprint("claim ", id, " is ", status), func() bool { return s.get(id).Status == status })
}

// runOut stands in for the wait until holds end.
func (s *shop) runOut(ids ...int64) {
	s.t.Helper()
	s.exec(`UPDATE claims SET expires_at = now() - interval '1 ms' WHERE id = ANY($1) AND status = 'held'`, ids)
}

func (s *shop) exec(sql string, args ...any) {
	s.t.Helper()
	if _, err := s.DB.Pool.Exec(s.t.Context(), sql, args...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) wipeRedis() {
	s.t.Helper()
	if err := s.Redis.FlushAll(s.t.Context()).Err(); err != nil {
		s.t.Fatal(err)
	}
}

// done returns the claim of an answer that must be a success.
func done(a rig.Answer) ledger.Claim { return rig.As[ledger.Claim](a.Want(http.StatusOK)) }

// together sends n requests at once.
func together(n int, send func(i int) rig.Answer) []rig.Answer {
	answers := make([]rig.Answer, n)
	var sending sync.WaitGroup
	for i := range n {
		sending.Go(func() { answers[i] = send(i) })
	}
	sending.Wait()
	return answers
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
