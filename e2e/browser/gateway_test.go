package browser_test

import (
	"io"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

const prefix = "/deals"

// gateway is a shop's proxy. It serves the API under a prefix, and can be told to misbehave.
type gateway struct {
	URL   string
	proxy http.Handler

	mu     sync.Mutex
	faults []*fault
}

type fault struct {
	request *regexp.Regexp // matches the method, a space and the path with its query
	handle  http.HandlerFunc
	left    int
}

func newGateway(t *testing.T, api *rig.API) *gateway {
	target, err := url.Parse(api.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = api.Client.Transport, slog.NewLogLogger(testbed.Logger(t).Handler(), slog.LevelDebug)
	g := &gateway{proxy: proxy}
	server := httptest.NewServer(http.StripPrefix(prefix, g))
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	g.URL = server.URL + prefix
	return g
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handle := g.proxy.ServeHTTP
	g.mu.Lock()
	for _, f := range g.faults {
		if f.left > 0 && f.request.MatchString(r.Method+" "+r.URL.RequestURI()) {
			f.left--
			handle = f.handle
			break
		}
	}
	g.mu.Unlock()
	handle(w, r)
}

func (g *gateway) add(request string, times int, handle http.HandlerFunc) (mend func()) {
	f := &fault{regexp.MustCompile("^" + request), handle, times}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.faults = append(g.faults, f)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		f.left = 0
	}
}

func (g *gateway) once(request string, handle http.HandlerFunc) { g.add(request, 1, handle) }

func (g *gateway) always(request string, handle http.HandlerFunc) (mend func()) {
	return g.add(request, math.MaxInt, handle)
}

func (g *gateway) loseAnswer(w http.ResponseWriter, r *http.Request) {
	g.proxy.ServeHTTP(httptest.NewRecorder(), r)
	http.Error(w, "<h1>Bad gateway</h1>", http.StatusBadGateway)
}

func (g *gateway) neverAnswer(_ http.ResponseWriter, r *http.Request) {
	g.proxy.ServeHTTP(httptest.NewRecorder(), r)
	<-r.Context().Done()
}

// answerAfter holds the API's answer back until released is closed.
func (g *gateway) answerAfter(released <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		g.proxy.ServeHTTP(answer, r)
		select {
		case <-released:
		case <-r.Context().Done():
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}
}

func hotelPortal(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "<h1>Welcome to our wifi</h1>")
}
