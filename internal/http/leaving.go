package http

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
)

// Leaving is a server's notice that it will stop. It goes on serving meanwhile.
type Leaving struct{ atomic.Bool }

// Ready fails once the notice is given, so that balancers send nothing new.
func (l *Leaving) Ready(otherwise Ready) Ready {
	return func(ctx context.Context) error {
		if l.Load() {
			return errors.New("this instance is stopping")
		}
		return otherwise(ctx)
	}
}

// Serve then asks each caller to hang up after its answer. Closing a connection
// from this side could cross a request that is on its way.
func (l *Leaving) Serve(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
