// Package http serves Doorbuster over HTTP: the listener with its bounds, and
// what every route shares. The routes are in rest and web.
package http

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"runtime/debug"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/go-chi/cors"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"doorbuster/internal/http/rest"
	"doorbuster/internal/http/web"
	"doorbuster/internal/kit/problem"
)

const (
	readyTimeout    = 2 * time.Second
	preflightMaxAge = 7200 // seconds; the most that browsers honour
)

// Ready reports why a process cannot do its work, or nil.
type Ready func(context.Context) error

// Config says what the API serves.
type Config struct {
	Rest        rest.Config
	Pages       *web.Pages
	CORSOrigins []string
	Ready       Ready
}

// NewRouter returns the API's routes.
func NewRouter(config Config) chi.Router {
	router, cors := chi.NewRouter(), crossOrigin(config.CORSOrigins)
	rush := &rush{maxWaiting: config.Rest.Guard.MaxInFlight, lag: measureLag}
	router.Use(observe(config.Rest.Log), recoverer(config.Rest.Log), rush.yield(cors), cors, pageSessions(config.Pages), answerHead)
	router.NotFound(notFound)
	router.MethodNotAllowed(methodNotAllowed(router))
	mountHealth(router, config.Ready)
	rest.Mount(router, config.Rest)
	config.Pages.Mount(router)
	return router
}

// NewMetricsRouter returns the routes for an operator's own network. vitals is
// served beside the process's metrics, by this router alone.
func NewMetricsRouter(ready Ready, vitals prometheus.Collector) chi.Router {
	own := prometheus.NewRegistry()
	own.MustRegister(vitals)
	router := chi.NewRouter()
	mountHealth(router, ready)
	router.Handle("/metrics", promhttp.HandlerFor(prometheus.Gatherers{prometheus.DefaultGatherer, own}, promhttp.HandlerOpts{}))
	router.HandleFunc("/debug/pprof/*", pprof.Index)
	router.HandleFunc("/debug/pprof/profile", pprof.Profile)
	router.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return router
}

func mountHealth(router chi.Router, ready Ready) {
	fine := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"status":"ok"}`+"\n") // the caller has gone
	}
	router.Get("/healthz", fine)
	router.Get("/readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if err := ready(ctx); err != nil {
			rest.NewProblem(problem.New(problem.Unavailable, "%v", err)).Write(w)
			return
		}
		fine(w, r)
	})
}

// crossOrigin lets the shop's pages call the API, but not its admin routes.
func crossOrigin(origins []string) func(http.Handler) http.Handler {
	if len(origins) == 0 {
		return func(next http.Handler) http.Handler { return next }
	}
	allow := cors.Handler(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete},
		AllowedHeaders: []string{
			"Authorization", "Content-Type", "Idempotency-Key", "If-None-Match", "Last-Event-ID", "Cache-Control",
			"Traceparent", "Tracestate", "Baggage", "B3", "Sentry-Trace", "X-Request-ID", // which a page's monitoring adds by itself
		},
		ExposedHeaders: []string{"Location", "Retry-After", "ETag", "RateLimit", "RateLimit-Policy", "Date", "X-Request-ID"},
		MaxAge:         preflightMaxAge,
	})
	return func(next http.Handler) http.Handler {
		allowing := allow(next)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isForStaff(r) {
				next.ServeHTTP(w, r)
			} else {
				allowing.ServeHTTP(w, r)
			}
		})
	}
}

func isForStaff(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/v1/admin") || strings.HasPrefix(r.URL.Path, "/admin")
}

// answerHead answers HEAD as GET, unless that would change something or never end.
func answerHead(next http.Handler) http.Handler {
	asGet := middleware.GetHead(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodHead || strings.HasPrefix(r.URL.Path, "/quan/") || r.URL.Path == "/v1/me/events" {
			next.ServeHTTP(w, r)
		} else {
			asGet.ServeHTTP(w, r)
		}
	})
}

// pageSessions lets the console call the admin routes, and a till's page those of codes.
func pageSessions(pages *web.Pages) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r, refusal := pages.Authorize(r)
			if refusal != nil {
				rest.NewProblem(refusal).ForStaff().Write(w)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

func recoverer(log *slog.Logger) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() {
				if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // a panic value, never wrapped
					panic(cause)
				} else if cause != nil {
					log.Error("a handler panicked", "request_id", w.Header().Get(rest.RequestIDHeader), "cause", cause, "stack", string(debug.Stack()))
					rest.NewProblem(problem.New(problem.Unavailable, "the server failed, and the outcome may be unknown")).Write(w)
				}
			}()
			next.ServeHTTP(w, r)
		})
	}
}

func notFound(w http.ResponseWriter, _ *http.Request) {
	rest.NewProblem(problem.New(problem.NotFound, "there is no such route; /openapi.json lists them")).Write(w)
}

func methodNotAllowed(router chi.Routes) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if router.Match(chi.NewRouteContext(), method, r.URL.EscapedPath()) {
				allowed = append(allowed, method)
			}
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		refusal := problem.New(problem.Invalid, "this route takes %s", strings.Join(allowed, " or "))
		rest.NewProblem(refusal).WithStatus(http.StatusMethodNotAllowed).Write(w)
	}
}
