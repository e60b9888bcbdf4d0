package http

import (
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"doorbuster/internal/http/rest"
	"doorbuster/internal/kit/problem"
)

const (
	// A rush begins when requests wait rushLag before they are read, and ends when they wait less than half of that.
	rushLag    = 100 * time.Millisecond
	probeEvery = 50 * time.Millisecond
	// readPatience is how long a read waits for a rush to end. A preflight and its read together stay under the 6 s
	// after which the widget gives up.
	readPatience = 1500 * time.Millisecond
)

var errShed = problem.New(problem.Overloaded, "the server is answering claims first; read again after Retry-After").After(5 * time.Second)

// rush makes reads wait while the server cannot keep up with claims and the other requests that change something.
// Counting requests in flight would not show that: a read from memory or a file is done as soon as it has begun.
type rush struct {
	maxWaiting int64
	lag        func() time.Duration

	over     atomic.Pointer[chan struct{}] // nil unless there is a rush, and closed at its end
	waiting  atomic.Int64
	changed  atomic.Bool // a request that changes something has come since the last probe
	watching atomic.Bool
}

// yield returns the middleware. cors adds the headers without which a page could not read a refusal.
func (s *rush) yield(cors func(http.Handler) http.Handler) func(http.Handler) http.Handler {
	shed := cors(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { rest.NewProblem(errShed).Write(w) }))
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case isForStaff(r) || r.URL.Path == "/healthz" || r.URL.Path == "/readyz":
			case !isRead(r):
				s.noteChange()
			case !s.admit(r):
				shed.ServeHTTP(w, r)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

// isRead reports whether a request only reads, counts a view, or asks for a QR code. A preflight is what the request behind it is.
func isRead(r *http.Request) bool {
	method := r.Method
	if method == http.MethodOptions {
		method = r.Header.Get("Access-Control-Request-Method")
	}
	return !rest.Changes(method, r.URL.Path) || strings.HasSuffix(r.URL.Path, "/views") || r.URL.Path == "/sdk/qr"
}

// admit holds a read back during a rush, and reports whether to serve it.
func (s *rush) admit(r *http.Request) bool {
	over := s.over.Load()
	if over == nil {
		return true
	}
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) > s.maxWaiting {
		return false
	}
	select {
	case <-*over:
		return true
	case <-r.Context().Done():
		return false
	case <-time.After(readPatience):
		return !strings.HasPrefix(r.URL.Path, "/v1/") // a browser would not ask for a file again
	}
}

func (s *rush) noteChange() {
	s.changed.Store(true)
	if s.watching.CompareAndSwap(false, true) {
		go s.watch()
	}
}

// watch probes once. If it finds a rush, it goes on until the lag or the changes have ended.
func (s *rush) watch() {
	defer s.watching.Store(false)
	if s.lag() < rushLag {
		time.Sleep(probeEvery)
		return
	}
	over := make(chan struct{})
	s.over.Store(&over)
	for s.changed.Swap(false) && s.lag() >= rushLag/2 {
		time.Sleep(probeEvery)
	}
	s.over.Store(nil)
	close(over)
}
