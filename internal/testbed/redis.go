package testbed

import (
	"context"
	"testing"

	"doorbuster/internal/store"
	"doorbuster/internal/store/localstack"
)

// RedisServer is a Redis that belongs to one test.
type RedisServer struct {
	controls
	Meddler
	Addr   string
	URL    string
	Dir    string // holds its files
	Client *store.Redis
}

// Redis starts a server with the given arguments, such as "--appendonly", "yes".
// Without that one it comes back empty after Kill and Start.
func Redis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	config := localstack.Config{Dir: t.TempDir(), Addr: FreeAddr(t), Args: args}
	server, err := startRedis(context.Background(), config)
	must(t, err)
	t.Cleanup(func() { must(t, server.Remove()) })

	url := "redis://" + config.Addr
	client, err := store.OpenRedis(store.RedisConfig{URL: url})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return &RedisServer{controls: controls{t, server}, Meddler: Meddle(client), Addr: config.Addr, URL: url, Dir: config.Dir, Client: client}
}

// Freeze suspends the server and leaves its sockets open.
func (r *RedisServer) Freeze() {
	r.t.Helper()
	must(r.t, r.server.Freeze())
}

// Thaw lets a frozen server go on.
func (r *RedisServer) Thaw() {
	r.t.Helper()
	must(r.t, r.server.Thaw())
}
