package http

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"doorbuster/internal/kit/loop"
)

const (
	shopOrigin = "https://shop.example"
	forever    = time.Minute
)

// stage is a server whose lag the test sets.
type stage struct {
	http.Handler
	lag atomic.Int64
}

func newStage(maxWaiting int64) *stage {
	s, cors := new(stage), crossOrigin([]string{shopOrigin})
	rush := &rush{maxWaiting: maxWaiting, lag: func() time.Duration { return time.Duration(s.lag.Load()) }}
	s.Handler = rush.yield(cors)(cors(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	return s
}

// send takes a line such as "GET /shop". "OPTIONS GET /shop" is that request's preflight.
func (s *stage) send(ctx context.Context, line string) *httptest.ResponseRecorder {
	words := strings.Fields(line)
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, words[0], words[len(words)-1], nil)
	r.Header.Set("Origin", shopOrigin)
	if words[0] == http.MethodOptions {
		r.Header.Set("Access-Control-Request-Method", words[1])
	}
	s.ServeHTTP(w, r)
	return w
}

// crowd lags for one span of time, and sends claims for another. Both end with the test.
func (s *stage) crowd(t *testing.T, lagging, claiming time.Duration) {
	s.lag.Store(int64(rushLag))
	time.AfterFunc(lagging, func() { s.lag.Store(0) })
	ctx, stop := context.WithTimeout(t.Context(), claiming)
	t.Cleanup(func() {
		stop()
		time.Sleep(forever)
	})
	go func() {
		for more := true; more; more = loop.Sleep(ctx, time.Millisecond) {
			s.send(ctx, "POST /v1/coupons/sale/claims")
		}
	}()
	synctest.Wait()
}

func TestReadsYieldToClaimsInARush(t *testing.T) {
	const moment = 20 * probeEvery
	for _, c := range []struct {
		line              string
		lagging, claiming time.Duration
		status            int
		waits             time.Duration
	}{
		{"GET /v1/coupons/sale", forever, forever, 503, readPatience},
		{"POST /v1/coupons/sale/views", forever, forever, 503, readPatience},
		{"GET /v1/coupons/sale", moment, forever, 200, moment},
		{"GET /v1/coupons/sale", forever, moment, 200, moment},
		{"GET /sdk/widget.js", forever, forever, 200, readPatience},
		{"OPTIONS GET /v1/me/claims", forever, forever, 200, readPatience},
		{"OPTIONS POST /v1/coupons/sale/claims", forever, forever, 200, 0},
		{"POST /v1/coupons/sale/entries", forever, forever, 200, 0},
		{"POST /v1/codes/redeem", forever, forever, 200, 0},
		{"GET /quan/get", forever, forever, 200, 0},
		{"GET /v1/admin/coupons", forever, forever, 200, 0},
		{"GET /readyz", forever, forever, 200, 0},
	} {
		t.Run(c.line, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStage(1)
				s.crowd(t, c.lagging, c.claiming)
				began := time.Now()
				w := s.send(t.Context(), c.line)
				if waited := time.Since(began); w.Code != c.status || waited < c.waits || waited > c.waits+2*probeEvery {
					t.Errorf("got %d after %v, want %d after %v", w.Code, waited, c.status, c.waits)
				}
			})
		})
	}
}

func TestReadsBeyondTheBoundAreRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(1)
		s.crowd(t, forever, forever)
		go s.send(t.Context(), "OPTIONS GET /v1/me/claims")
		synctest.Wait()
		began := time.Now()
		w := s.send(t.Context(), "GET /sdk/widget.js")
		if w.Code != http.StatusServiceUnavailable || time.Since(began) > 0 {
			t.Errorf("got %d after %v", w.Code, time.Since(began))
		}
		if h := w.Header(); h.Get("Retry-After") != "5" || h.Get("Access-Control-Allow-Origin") != shopOrigin {
			t.Errorf("a page cannot learn when to come back from %v", h)
		}
	})
}

func TestLagIsMeasured(t *testing.T) {
	if lag := measureLag(); lag <= 0 {
		t.Errorf("the lag is %v", lag)
	}
}
