package rehearse

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The client's pace, as sdk/pace.js has it.
const (
	slowPoll = 15 * time.Second
	// The last status read of a countdown falls between these two times before the opening.
	lastLookFrom, lastLookUntil = 10 * time.Second, 2 * time.Second
)

// tapSpread is the time after the opening within which everybody has tapped.
const tapSpread = 500 * time.Millisecond

// Step is a kind of request that a shopper's browser sends.
type Step struct {
	Method string
	Path   string // with its query; {coupon} stands for the coupon's id
	Signed bool   // it carries the shopper's credential
	Header string // further header lines
}

// claimBody names the price that the card has shown.
const claimBody = `{"points_cost":0}`

// The steps that every visit has.
var (
	ReadStatus = &Step{Method: http.MethodGet, Path: "/v1/coupons/{coupon}?poll=true"}
	Claim      = &Step{http.MethodPost, "/v1/coupons/{coupon}/claims", true,
		"Idempotency-Key: 1-2-3-4\r\nContent-Type: text/plain;charset=UTF-8\r\nContent-Length: " + strconv.Itoa(len(claimBody)) + "\r\n"}

	readWords = &Step{Method: http.MethodGet, Path: "/sdk/shop.json?lang=en-US"}
	countView = &Step{http.MethodHead, "/v1/coupons/{coupon}/claims", true, "Idempotency-Key: none\r\n"}
)

func preflight(method, path, headers string) *Step {
	return &Step{http.MethodOptions, path, false, "Access-Control-Request-Method: " + method + "\r\nAccess-Control-Request-Headers: " + headers + "\r\n"}
}

// Page is what a shipped page requests as it loads, with nothing in the browser's cache.
// A browser test fails if the pages and these lists differ.
type Page []*Step

// Widget is a deal on the shop's own site, and Shop is the shopper page.
var (
	Widget = Page{
		{Method: http.MethodGet, Path: "/sdk/widget.js"},
		{Method: http.MethodGet, Path: "/sdk/doorbuster.js"},
		readWords,
		ReadStatus,
		preflight(http.MethodGet, "/v1/me?coupons={coupon}", "authorization"),
		{Method: http.MethodGet, Path: "/v1/me?coupons={coupon}", Signed: true},
		preflight(http.MethodHead, countView.Path, "authorization,idempotency-key"),
		countView,
	}
	Shop = Page{
		{Method: http.MethodGet, Path: "/shop?coupon={coupon}"},
		{Method: http.MethodGet, Path: "/assets/any/css/shop.css"},
		{Method: http.MethodGet, Path: "/assets/any/shop/main.js"},
		{Method: http.MethodGet, Path: "/assets/any/logo.svg"},
		readWords,
		ReadStatus,
		{Method: http.MethodGet, Path: "/v1/me?with=points,wishes,inbox&coupons={coupon}", Signed: true},
		countView,
	}
)

// Planned is a step with its time, which counts from the opening.
type Planned struct {
	*Step
	At time.Duration
}

// Visit plans the requests of a shopper who opens the page ahead of the sale, taps at the opening, loses, and stays for a while.
// random returns a number from 0 up to 1.
func (p Page) Visit(ahead, stay time.Duration, random func() float64) []Planned {
	between := func(from, until time.Duration) time.Duration {
		return from + time.Duration(random()*float64(until-from))
	}
	jitter := func(d time.Duration) time.Duration { return between(d, d*3/2) }

	var plan []Planned
	for _, step := range p {
		plan = append(plan, Planned{step, -ahead})
	}
	for last := -ahead; last < -lastLookFrom; {
		if last += jitter(slowPoll); last > -lastLookUntil {
			last = between(-lastLookFrom, -lastLookUntil)
		}
		plan = append(plan, Planned{ReadStatus, last})
	}
	tap := between(0, tapSpread)
	plan = append(plan, Planned{Claim, tap})
	for at := tap + jitter(slowPoll); at < stay; at += jitter(slowPoll) {
		plan = append(plan, Planned{ReadStatus, at})
	}
	return plan
}

// Target returns the step's path and query for a coupon.
func (s *Step) Target(coupon string) string { return strings.Replace(s.Path, "{coupon}", coupon, 1) }
