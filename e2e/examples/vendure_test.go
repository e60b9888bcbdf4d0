//go:build examples

package examples_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/report"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

const (
	fullPrice   = `"totalWithTax":10000`
	lowerPrice  = `"totalWithTax":9000`
	inOtherCart = "This code is in another cart."
)

// shop is Vendure, joined to Doorbuster through a gateway that can fail.
type shop struct {
	*testing.T
	site    *rig.Site
	api     *rig.API
	vendure string
	failing *atomic.Value // the gateway answers 502 for this path
}

func TestVendure(t *testing.T) {
	dir := buildVendure(t)
	site := rig.New(t)
	s := shop{site: site, api: site.Serve(), failing: new(atomic.Value)}
	target, err := url.Parse(s.api.URL)
	must(t, err)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.failing.Load() == r.URL.Path {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	t.Cleanup(gateway.Close)
	s.vendure = startVendure(t, dir, gateway.URL)
	s.api.Sale("spring", `"per_user_limit": 2`, 100)

	for name, scenario := range map[string]func(shop){
		"a code won with the shop's token gives its discount": shop.winAndPay,
		"two carts cannot share a code":                       shop.raceForACode,
		"an abandoned cart frees its code":                    shop.abandonACart,
		"a cancelled order gives its code back":               shop.cancelAnOrder,
		"a cart keeps only the code that it uses":             shop.changeCodes,
		"a shared code holds one use":                         shop.shareACode,
		"an outage charges nobody wrongly":                    shop.outlastAnOutage,
	} {
		t.Run(name, func(t *testing.T) {
			s.T = t
			s.failing.Store("")
			scenario(s)
		})
	}
}

func (s shop) visitor() *session { return &session{t: s.T, url: s.vendure + "/shop-api"} }

func (s shop) cart() *session {
	cart := s.visitor()
	cart.fillCart()
	return cart
}

func (s shop) win(coupon, user string) ledger.Claim {
	return rig.As[ledger.Claim](s.api.For(user).Claim(coupon).Want(http.StatusCreated))
}

func (s shop) now(c ledger.Claim) ledger.Claim {
	return rig.As[ledger.Claim](s.api.Service().Get(fmt.Sprint("/v1/claims/", c.ID)).Want(http.StatusOK))
}

func (s shop) takings() (cents int64) {
	for _, sum := range rig.As[report.Totals](s.api.Admin().Get("/v1/admin/coupons/spring/report")).Takings.ByCurrency {
		cents += sum.Amount
	}
	return cents
}

func (s shop) winAndPay() {
	ada := s.visitor()
	tokenRoute := s.vendure + "/doorbuster/token"
	if status, _ := ada.send(http.MethodGet, tokenRoute, nil); status != http.StatusUnauthorized {
		s.Errorf("a guest got %d from the token route", status)
	}
	ada.signUp("ada@shop.example")
	ada.fillCart()
	_, token := ada.send(http.MethodGet, tokenRoute, nil)
	won := rig.As[ledger.Claim](s.api.Bearer(token).Claim("spring").Want(http.StatusCreated))

	ada.want(ada.ask(`mutation { setOrderCustomFields(input: {customFields: {doorbusterCoupon: "spring"}}) { __typename } }`), "errors")
	ada.want(ada.ask(`{ activeOrder { totalWithTax } }`), fullPrice)
	ada.want(ada.apply("NO-SUCH-CODE"), "This code is not known.")
	ada.want(ada.apply(won.Code), lowerPrice)
	ada.checkOut(lowerPrice)
	if got := s.now(won); got.Status != ledger.Redeemed || got.Redemption != (ledger.Takings{Amount: 9000, Currency: "USD", Store: "__default_channel__"}) {
		s.Errorf("the claim is %+v", got)
	}
	ada.want(s.cart().apply(won.Code), "This code has been used.")
}

func (s shop) raceForACode() {
	code := s.win("spring", "bob").Code
	carts, answers := []*session{s.cart(), s.cart()}, make([]string, 2)
	var racing sync.WaitGroup
	for i, cart := range carts {
		racing.Go(func() { answers[i] = cart.apply(code) })
	}
	racing.Wait()
	if strings.Contains(answers[1], lowerPrice) {
		slices.Reverse(carts)
		slices.Reverse(answers)
	}
	carts[1].want(answers[1], inOtherCart)
	carts[1].checkOut(fullPrice)
	carts[0].checkOut(lowerPrice)
}

func (s shop) abandonACart() {
	won := s.win("spring", "cy")
	abandoned, next := s.cart(), s.cart()
	abandoned.want(abandoned.apply(won.Code), lowerPrice)
	abandoned.want(abandoned.goTo("ArrangingPayment"), `"state"`)
	next.want(next.apply(won.Code), inOtherCart)

	// A quarter of an hour passes.
	_, err := s.site.DB.Pool.Exec(s.Context(), `UPDATE claims SET reserved_until = reserved_until - interval '900 s' WHERE id = $1`, won.ID)
	must(s.T, err)
	next.want(next.apply(won.Code), lowerPrice)

	// The first shopper comes back to the payment page, and is not charged the lower price.
	abandoned.want(abandoned.pay(), inOtherCart)
	abandoned.want(abandoned.goTo("AddingItems"), `"state"`)
	abandoned.want(abandoned.goTo("ArrangingPayment"), inOtherCart)
	abandoned.want(abandoned.remove(), fullPrice)
	abandoned.checkOut(fullPrice)
	next.checkOut(lowerPrice)
}

func (s shop) cancelAnOrder() {
	won, before := s.win("spring", "dee"), s.takings()
	first := s.visitor()
	order := first.fillCart()
	first.want(first.apply(won.Code), lowerPrice)
	first.checkOut(lowerPrice)
	if got := s.takings() - before; got != 9000 {
		s.Errorf("the order added %d to the takings", got)
	}

	staff := &session{t: s.T, url: s.vendure + "/admin-api"}
	staff.signIn("admin")
	staff.want(staff.ask(`mutation { cancelOrder(input: {orderId: %q}) { ... on Order { state } } }`, order), "Cancelled")
	testbed.Eventually(s.T, "the code is back", func() bool { return s.now(won).Status == ledger.Confirmed })
	if got := s.takings() - before; got != 0 {
		s.Errorf("the cancelled order left %d in the takings", got)
	}
	second := s.cart()
	second.want(second.apply(won.Code), lowerPrice)
	second.checkOut(lowerPrice)
}

func (s shop) changeCodes() {
	s.api.Sale("unpromoted", "", 1)
	one, other, useless := s.win("spring", "eve"), s.win("spring", "fay"), s.win("unpromoted", "eve")
	cart := s.cart()
	wantReserved := func(want ...bool) {
		s.Helper()
		if got := []bool{s.now(one).ReservedFor != "", s.now(other).ReservedFor != "", s.now(useless).ReservedFor != ""}; !slices.Equal(got, want) {
			s.Errorf("reserved: got %v, want %v", got, want)
		}
	}
	cart.want(cart.apply(one.Code), lowerPrice)
	cart.want(cart.apply(strings.ToLower(one.Code)), lowerPrice)
	cart.want(cart.apply(useless.Code), "no discount")
	wantReserved(true, false, false)
	cart.want(cart.apply(other.Code), lowerPrice)
	wantReserved(false, true, false)
	cart.want(cart.remove(), fullPrice)
	wantReserved(false, false, false)
}

func (s shop) shareACode() {
	s.api.Sale("friday", `"kind": "shared", "code": "FRIDAY"`, 1)
	gus, hal := s.visitor(), s.visitor()
	gus.want(s.cart().apply("friday"), "Sign in")
	gus.signUp("gus@shop.example")
	hal.signUp("hal@shop.example")
	gus.fillCart()
	hal.fillCart()
	gus.want(gus.apply("friday"), lowerPrice)
	gus.want(gus.apply("FRIDAY"), lowerPrice)
	hal.want(hal.apply("friday"), "cannot be used")
	gus.checkOut(lowerPrice)
}

func (s shop) outlastAnOutage() {
	won, cart := s.win("spring", "ida"), s.cart()
	cart.want(cart.apply(won.Code), lowerPrice)
	cart.want(cart.goTo("ArrangingPayment"), `"state"`)
	s.failing.Store("/v1/codes/reserve")
	cart.want(cart.pay(), "Try again")
	s.failing.Store("/v1/codes/redeem")
	cart.want(cart.pay(), "PaymentSettled")
	cart.want(s.cart().apply(won.Code), inOtherCart)
	s.failing.Store("")
	testbed.Eventually(s.T, "the job has redeemed the code", func() bool { return s.now(won).Status == ledger.Redeemed })
}
