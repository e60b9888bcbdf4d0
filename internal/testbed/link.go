package testbed

import (
	"net"
	"sync"
	"sync/atomic"
)

const (
	chunkBytes   = 64 << 10
	overlapBytes = 1 << 10 // the longest match that is found across two reads
)

// link is one connection through a FaultProxy.
type link struct {
	proxy          *FaultProxy
	client, server net.Conn
	awaiting       atomic.Pointer[fault] // has been sent, and its reply has not come
}

func (l *link) run() {
	var requests sync.WaitGroup
	requests.Go(l.forwardRequests)
	l.forwardReplies()
	l.close()
	requests.Wait()
	l.endFault()
}

func (l *link) close() {
	l.client.Close()
	l.server.Close()
}

func (l *link) forwardRequests() {
	// Closing only this direction lets the server answer a late request.
	defer l.server.(*net.TCPConn).CloseWrite() //nolint:forcetypeassert,errcheck // dialled as TCP; may be closed already
	buffer := make([]byte, overlapBytes+chunkBytes)
	for seen := 0; ; {
		n, err := l.client.Read(buffer[seen:])
		if err != nil {
			return
		}
		recent := buffer[:seen+n]
		l.proxy.hear(l, recent[seen:])
		if l.awaiting.Load() == nil {
			if f := l.proxy.fire(recent, seen); f != nil && !l.suffer(f) {
				return
			}
		}
		if _, err := l.server.Write(recent[seen:]); err != nil {
			return
		}
		seen = copy(buffer, recent[max(0, len(recent)-overlapBytes):])
	}
}

// suffer applies f to the request in hand, and reports whether to send it.
func (l *link) suffer(f *fault) bool {
	if f.release != nil {
		select {
		case <-f.release:
		case <-l.proxy.closing:
			close(f.answered)
			return false
		}
	}
	l.awaiting.Store(f)
	return true
}

func (l *link) forwardReplies() {
	buffer := make([]byte, chunkBytes)
	for {
		n, err := l.server.Read(buffer)
		if err != nil {
			return
		}
		if f := l.endFault(); f != nil && f.release == nil {
			return
		}
		if _, err := l.client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// endFault ends the wait for a faulted request's reply, and returns its fault.
func (l *link) endFault() *fault {
	f := l.awaiting.Swap(nil)
	if f != nil {
		close(f.answered)
	}
	return f
}
