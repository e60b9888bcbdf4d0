package http

import (
	"cmp"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
)

// spareFiles are kept back for the databases and for uploads.
const spareFiles = 512

// connections bounds the open connections. At the bound, those that have been
// silent longest make room, so idle or dribbling ones cannot lock others out.
type connections struct {
	limit int

	mu    sync.Mutex
	clock uint64
	quiet map[net.Conn]uint64 // when each fell silent; zero while it has a request
}

func newConnections(limit int) *connections {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil && files.Cur < uint64(limit+spareFiles) {
		limit = int(files.Cur - min(files.Cur/2, spareFiles))
	}
	return &connections{limit: limit, quiet: make(map[net.Conn]uint64)}
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	switch state {
	case http.StateNew:
		c.quiet[conn] = c.clock
		if len(c.quiet) > c.limit {
			c.evict()
		}
	case http.StateIdle:
		c.quiet[conn] = c.clock
	case http.StateActive:
		c.quiet[conn] = 0
	case http.StateClosed, http.StateHijacked:
		delete(c.quiet, conn)
	}
}

// evict closes a twentieth of the bound at once, to spread the cost of sorting.
// If every other connection is busy, the newcomer is the one to go.
func (c *connections) evict() {
	var silent []net.Conn
	for conn, since := range c.quiet {
		if since > 0 {
			silent = append(silent, conn)
		}
	}
	slices.SortFunc(silent, func(a, b net.Conn) int { return cmp.Compare(c.quiet[a], c.quiet[b]) })
	for _, conn := range silent[:max(1, min(len(silent)-1, c.limit/20))] {
		delete(c.quiet, conn)
		_ = conn.Close() // its goroutine sees the error and ends
	}
}
