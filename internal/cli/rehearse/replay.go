package rehearse

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/url"
	"slices"
	"sync"
	"time"
)

// browserHeaders are as many and as long as Chromium's. Reading them is a good part of a cheap request's cost.
const browserHeaders = "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36\r\n" +
	"Accept: */*\r\nAccept-Encoding: gzip, deflate, br, zstd\r\nAccept-Language: en-US\r\n" +
	"Sec-Fetch-Dest: empty\r\nSec-Fetch-Mode: cors\r\nSec-Fetch-Site: cross-site\r\n"

// Replay sends the planned requests of many shoppers, each at its time. Its connections are shared, as a proxy's are.
// It does not react to answers: a winner goes on as a loser does, and a refused request is not sent again.
type Replay struct {
	URL         *url.URL
	Coupon      string
	Origin      string // of the page that shows the deal
	Connections int
	Opening     time.Time // if it is zero, the requests are sent as fast as they are answered
	// Identify appends a shopper's header lines: the credential if the step is signed, and whatever a proxy would add.
	Identify func(b []byte, shopper int, signed bool) []byte
	Hear     func(step *Step, status int, body []byte)

	requests []request
}

type request struct {
	Planned
	shopper int
}

// Plan adds visits to a page. The shoppers arrive in the first half of the countdown, and stay as long after the opening
// as the countdown lasts. If keep is set, only the requests that it chooses are sent.
func (r *Replay) Plan(page Page, shoppers int, countdown time.Duration, keep func(Planned) bool) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the same crowd in every run
	for shopper := range shoppers {
		ahead := countdown - time.Duration(random.Int64N(int64(countdown/2)))
		for _, planned := range page.Visit(ahead, countdown, random.Float64) {
			if keep == nil || keep(planned) {
				r.requests = append(r.requests, request{planned, shopper})
			}
		}
	}
	slices.SortStableFunc(r.requests, func(a, b request) int { return cmp.Compare(a.At, b.At) })
}

// Requests returns how many requests are planned.
func (r *Replay) Requests() int { return len(r.requests) }

// Run sends the requests, and returns the timing of the claims among them, which counts from the opening.
func (r *Replay) Run(ctx context.Context) (Timing, error) {
	claims := Timing{Began: cmp.Or(r.Opening, time.Now())}
	var mu sync.Mutex
	crowd := &Crowd{URL: r.URL, Connections: r.Connections, Requests: len(r.requests), Write: r.write}
	if !r.Opening.IsZero() {
		crowd.Due = func(_ time.Time, i int) time.Time { return r.Opening.Add(r.requests[i].At) }
	}
	crowd.Hear = func(i, status int, body []byte) {
		sent := r.requests[i]
		r.Hear(sent.Step, status, body)
		if sent.Step == Claim {
			mu.Lock()
			defer mu.Unlock()
			claims.Elapsed = time.Since(claims.Began)
			claims.latencies = append(claims.latencies, claims.Elapsed-sent.At)
		}
	}
	_, err := crowd.Run(ctx)
	slices.Sort(claims.latencies)
	return claims, err
}

func (r *Replay) write(b []byte, i int) []byte {
	sent := r.requests[i]
	for _, part := range [...]string{
		sent.Method, " ", r.URL.Path, sent.Target(r.Coupon), " HTTP/1.1\r\nHost: ", r.URL.Host, "\r\nOrigin: ", r.Origin, "\r\n", browserHeaders, sent.Header,
	} {
		b = append(b, part...)
	}
	b = append(r.Identify(b, sent.shopper, sent.Signed), "\r\n"...)
	if sent.Step == Claim {
		b = append(b, claimBody...)
	}
	return b
}
