package testbed

import (
	"context"
	"testing"
)

// server is a child process or a container.
type server interface {
	Start(ctx context.Context) error
	Kill() error
	Freeze() error
	Thaw() error
}

// controls lets a test crash a server.
type controls struct {
	t      testing.TB
	server server
}

// Kill ends the server as a crash would, and waits until it has gone.
func (c controls) Kill() {
	c.t.Helper()
	must(c.t, c.server.Kill())
}

// Start brings a killed server back, on the same address and files, and waits
// until it answers.
func (c controls) Start() {
	c.t.Helper()
	must(c.t, c.server.Start(context.Background()))
}
