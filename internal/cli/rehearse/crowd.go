// Package rehearse sends a crowd of claims at an API, and rehearses a whole sale
// with it on a coupon that is thrown away afterwards.
package rehearse

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"doorbuster/internal/kit/loop"
)

const (
	maxDials       = 64
	requestTimeout = 30 * time.Second
)

// Crowd sends requests over connections that it keeps open, one at a time on
// each. It writes them itself, since it often shares a machine with the server.
type Crowd struct {
	URL         *url.URL
	Connections int
	Requests    int
	// Due, if set, says when to send request i. Latency then counts from that moment, so a stall cannot hide the
	// requests behind it.
	Due func(began time.Time, i int) time.Time
	// Write appends request i. Hear is told its answer; status is zero if there was none.
	Write func(b []byte, i int) []byte
	Hear  func(i, status int, body []byte)

	next atomic.Int64
}

// AtRate makes that many requests due each second. Zero means as many as are answered.
func AtRate(rate float64) func(began time.Time, i int) time.Time {
	if rate == 0 {
		return nil
	}
	return func(began time.Time, i int) time.Time {
		return began.Add(time.Duration(float64(i) / rate * float64(time.Second)))
	}
}

// Timing is how long a crowd's requests took.
type Timing struct {
	Began     time.Time
	Elapsed   time.Duration
	latencies []time.Duration // sorted
}

// Percentile returns the latency within which that percentage was answered.
func (t Timing) Percentile(p float64) time.Duration {
	return t.latencies[min(len(t.latencies)-1, int(p/100*float64(len(t.latencies))))]
}

// Run opens every connection, and then sends the requests.
func (c *Crowd) Run(ctx context.Context) (Timing, error) {
	links := make([]*link, c.Connections)
	var dials errgroup.Group
	dials.SetLimit(maxDials)
	for i := range links {
		links[i] = &link{url: c.URL}
		defer links[i].hangUp()
		dials.Go(func() error { return links[i].dial(ctx) })
	}
	if err := dials.Wait(); err != nil {
		return Timing{}, err
	}

	timing := Timing{Began: time.Now(), latencies: make([]time.Duration, c.Requests)}
	var callers sync.WaitGroup
	for _, l := range links {
		callers.Go(func() { c.call(ctx, l, timing) })
	}
	callers.Wait()
	timing.Elapsed = time.Since(timing.Began)
	slices.Sort(timing.latencies)
	return timing, ctx.Err()
}

func (c *Crowd) call(ctx context.Context, l *link, timing Timing) {
	var request []byte
	for i := int(c.next.Add(1)) - 1; i < c.Requests && ctx.Err() == nil; i = int(c.next.Add(1)) - 1 {
		request = c.Write(request[:0], i)
		due := time.Now()
		if c.Due != nil {
			due = c.Due(timing.Began, i)
			if wait := time.Until(due); wait > 0 && !loop.Sleep(ctx, wait) {
				return
			}
		}
		status, err := l.exchange(ctx, request)
		if err != nil {
			l.hangUp()
		}
		timing.latencies[i] = time.Since(due)
		c.Hear(i, status, l.body.Bytes())
	}
}

// link is one connection, opened again whenever it breaks.
type link struct {
	url     *url.URL
	conn    net.Conn
	answers *bufio.Reader
	body    bytes.Buffer
}

func (l *link) dial(ctx context.Context) (err error) {
	dial, port := (&net.Dialer{Timeout: requestTimeout}).DialContext, "80"
	if l.url.Scheme == "https" {
		dial, port = (&tls.Dialer{NetDialer: &net.Dialer{Timeout: requestTimeout}}).DialContext, "443"
	}
	l.conn, err = dial(ctx, "tcp", net.JoinHostPort(l.url.Hostname(), cmp.Or(l.url.Port(), port)))
	if err != nil {
		return fmt.Errorf("connect to the API: %w", err)
	}
	l.answers = bufio.NewReaderSize(l.conn, 1024)
	return nil
}

func (l *link) hangUp() {
	if l.conn != nil {
		_ = l.conn.Close() // nothing is left to send
		l.conn = nil
	}
}

func (l *link) exchange(ctx context.Context, request []byte) (status int, err error) {
	l.body.Reset()
	if l.conn == nil {
		if err := l.dial(ctx); err != nil {
			return 0, err
		}
	}
	if err := l.conn.SetDeadline(time.Now().Add(requestTimeout)); err != nil {
		return 0, err
	}
	if _, err := l.conn.Write(request); err != nil {
		return 0, err
	}
	var asked *http.Request
	if bytes.HasPrefix(request, []byte("HEAD ")) {
		asked = &http.Request{Method: http.MethodHead} // whose answer has a length and no body
	}
	response, err := http.ReadResponse(l.answers, asked)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if _, err := l.body.ReadFrom(response.Body); err != nil {
		return 0, err
	}
	if response.Close {
		l.hangUp()
	}
	return response.StatusCode, nil
}

// AppendPost appends a request to a coupon's "claims" or "entries". headers are names and values in turn.
func AppendPost(b []byte, api *url.URL, coupon, route, credential string, headers ...string) []byte {
	for _, part := range [...]string{
		"POST ", api.Path, "/v1/coupons/", coupon, "/", route, " HTTP/1.1\r\nHost: ", api.Host,
		"\r\nContent-Length: 0\r\nAuthorization: Bearer ", credential, "\r\n",
	} {
		b = append(b, part...)
	}
	for i := 0; i < len(headers); i += 2 {
		b = append(append(append(append(b, headers[i]...), ": "...), headers[i+1]...), "\r\n"...)
	}
	return append(b, "\r\n"...)
}
