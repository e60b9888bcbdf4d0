package http

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// Uploads, exports and event streams extend these deadlines as they go.
const (
	headerTimeout  = 5 * time.Second
	readTimeout    = 10 * time.Second
	writeTimeout   = 40 * time.Second
	idleTimeout    = 650 * time.Second // longer than load balancers keep theirs; Google's is 600 s
	maxHeaderBytes = 32 << 10
	// shutdownGrace stays under the 30 s after which orchestrators kill.
	shutdownGrace = 25 * time.Second
)

// Serve answers on listener until ctx ends, and then finishes the requests in flight.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, maxConnections int, log *slog.Logger) error {
	connections := newConnections(maxConnections)
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         connections.track,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		log.Warn("requests were cut off at shutdown", "after", shutdownGrace)
		_ = server.Close() // Shutdown has closed the listener already
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
	}
	return nil
}
