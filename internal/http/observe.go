package http

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"doorbuster/internal/http/rest"
	"doorbuster/internal/kit/tracing"
)

const maxRequestID = 128

// requestIDs start at random, so that those of several instances stay apart.
var (
	idPrefix   = rand.Text()[:12] + "-"
	requestIDs atomic.Uint64
)

// observe gives each request an id, and a line in the log and a span where those are wanted.
// Neither has the path, which may hold a user's id.
func observe(log *slog.Logger) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			id := r.Header[rest.RequestIDHeader]
			if len(id) != 1 || id[0] == "" || len(id[0]) > maxRequestID || strings.ContainsFunc(id[0], func(c rune) bool { return c < '!' || c > '~' }) {
				id = []string{idPrefix + strconv.FormatUint(requestIDs.Add(1), 36)}
			}
			w.Header()[rest.RequestIDHeader] = id
			level := slog.LevelDebug
			if r.Method != http.MethodGet && strings.HasPrefix(r.URL.Path, "/v1/admin/") {
				level = slog.LevelInfo
			}
			if !tracing.On() && !log.Enabled(r.Context(), level) {
				next.ServeHTTP(w, r)
				return
			}
			began, answer := time.Now(), middleware.NewWrapResponseWriter(w, r.ProtoMajor)
			ctx, end := tracing.Serve(r, id[0])
			defer func() {
				route, status := chi.RouteContext(ctx).RoutePattern(), cmp.Or(answer.Status(), http.StatusOK)
				end(route, status)
				log.Log(ctx, level, "answered", "request_id", id[0], "method", r.Method, "route", route, "status", status, "took", time.Since(began))
			}()
			next.ServeHTTP(answer, r.WithContext(ctx))
		})
	}
}
