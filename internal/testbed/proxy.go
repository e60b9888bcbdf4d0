package testbed

import (
	"bytes"
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

// FaultProxy passes TCP connections on to a server and breaks them on request.
// It suits protocols in which a client waits for each reply.
type FaultProxy struct {
	Addr string // where clients connect

	t       testing.TB
	closing chan struct{}
	running sync.WaitGroup

	mu     sync.Mutex
	target string
	links  map[*link]struct{}
	armed  []*fault
	fired  int
	cut    bool
	heard  map[*link][]byte // nil until Record is called
}

// fault waits for one request.
type fault struct {
	match    []byte
	release  chan struct{} // closed to let a stalled request go; nil to lose the reply instead
	answered chan struct{} // closed when the server has replied or hung up
}

// Proxy starts a proxy for the server at addr.
func Proxy(t testing.TB, addr string) *FaultProxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	must(t, err)
	p := &FaultProxy{
		Addr:    listener.Addr().String(),
		t:       t,
		target:  addr,
		closing: make(chan struct{}),
		links:   make(map[*link]struct{}),
	}
	p.running.Go(func() { p.accept(listener) })
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		close(p.closing)
		p.running.Wait()
	})
	return p
}

// Record makes the proxy keep all that clients send from now on.
func (p *FaultProxy) Record() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard = make(map[*link][]byte)
}

// Requests returns what has been recorded, one connection after the other.
func (p *FaultProxy) Requests() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(bytes.Join(slices.Collect(maps.Values(p.heard)), nil))
}

func (p *FaultProxy) hear(l *link, sent []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.heard != nil {
		p.heard[l] = append(p.heard[l], sent...)
	}
}

// LoseReply forwards the next request that contains match, then drops its
// reply and its connection. Letter case counts; go-redis sends "evalsha". Load a
// script first, or the reply that is lost will be NOSCRIPT.
func (p *FaultProxy) LoseReply(match string) {
	p.arm(&fault{match: []byte(match), answered: make(chan struct{})})
}

// Stall holds back the next request that contains match. The returned function
// delivers it, even if its client has hung up, and waits for the server's reply.
func (p *FaultProxy) Stall(match string) (deliver func()) {
	f := &fault{match: []byte(match), release: make(chan struct{}), answered: make(chan struct{})}
	p.arm(f)
	return sync.OnceFunc(func() {
		close(f.release)
		select {
		case <-f.answered:
		case <-time.After(patience):
			p.t.Errorf("no stalled request containing %q was answered", match)
		}
	})
}

// Cut drops every connection, and each new one until Mend.
func (p *FaultProxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
	for l := range p.links {
		l.close()
	}
}

// Redirect drops every connection, and passes new ones on to another server, as a name does that has moved.
func (p *FaultProxy) Redirect(addr string) {
	p.Cut()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target, p.cut = addr, false
}

func (p *FaultProxy) destination() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.target
}

// Mend lets connections through again.
func (p *FaultProxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
}

// Faults returns how many calls of LoseReply and Stall have met their request.
func (p *FaultProxy) Faults() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fired
}

func (p *FaultProxy) arm(f *fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed = append(p.armed, f)
}

// fire takes the oldest fault whose match ends in recent[seen:], if any.
func (p *FaultProxy) fire(recent []byte, seen int) *fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, f := range p.armed {
		if bytes.Contains(recent[min(seen, max(0, seen-len(f.match)+1)):], f.match) {
			p.armed = slices.Delete(p.armed, i, i+1)
			p.fired++
			return f
		}
	}
	return nil
}

func (p *FaultProxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *FaultProxy) serve(client net.Conn) {
	defer client.Close()
	if p.isCut() { // each attempt of a client that is cut off would cost PostgreSQL a process
		return
	}
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", p.destination())
	if err != nil {
		return
	}
	defer server.Close()
	l := &link{proxy: p, client: client, server: server}
	if !p.admit(l) {
		return
	}
	defer p.forget(l)
	l.run()
}

func (p *FaultProxy) isCut() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cut
}

func (p *FaultProxy) admit(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.cut {
		p.links[l] = struct{}{}
	}
	return !p.cut
}

func (p *FaultProxy) forget(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}
