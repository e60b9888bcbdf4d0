// Package localstack runs private Redis and PostgreSQL servers as child
// processes. They listen on loopback only, work for root and for an ordinary
// user, and end with their parent, however it ends.
package localstack

import (
	"context"
	"fmt"
	"net"
)

// Config describes one server.
type Config struct {
	Dir      string   // holds its data and log; made if missing, reused if not
	Addr     string   // loopback host:port; empty picks a free port
	Password string   // letters and digits; empty lets in any local user
	Durable  bool     // survive a crash of the machine, at the cost of syncing
	Args     []string // further arguments for the server program
}

// FreeAddr reserves a loopback address on which nothing listens.
func FreeAddr(ctx context.Context) (string, error) { return Reserve(ctx, "127.0.0.1:0") }

// Reserve fails unless addr is free, and returns it with its port filled in.
//
// It leaves a closed connection on the port. While that lingers, a server may
// bind the port by number, but the kernel hands it to nobody else.
func Reserve(ctx context.Context, addr string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return "", err
	}
	defer listener.Close()
	addr = listener.Addr().String()
	client, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return "", fmt.Errorf("reserve %s: %w", addr, err)
	}
	defer client.Close()
	server, err := listener.Accept()
	if err != nil {
		return "", fmt.Errorf("reserve %s: %w", addr, err)
	}
	return addr, server.Close() // the side that closes first is the one that lingers
}

// listenOn returns the address that the server is to use.
func (c Config) listenOn(ctx context.Context) (host, port string, err error) {
	addr := c.Addr
	if addr == "" {
		addr, err = FreeAddr(ctx)
		if err != nil {
			return "", "", err
		}
	}
	return net.SplitHostPort(addr)
}
