// Package testbed gives tests real servers on loopback: local programs where
// they exist, and containers where they do not or DOORBUSTER_TEST_DOCKER is 1.
// Whatever it hands out is private to the test and ends with it. A server that
// cannot be had fails the test.
package testbed

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"doorbuster/internal/store/localstack"
)

const (
	patience     = 30 * time.Second // only a failing test waits this long
	pollInterval = 5 * time.Millisecond
)

// Main runs a package's tests, stops the server that they share, and fails if
// a goroutine is left over. Call it from TestMain.
func Main(m *testing.M, leaks ...goleak.Option) {
	code := m.Run()
	err := shared.stop()
	if err == nil && code == 0 {
		err = awaitNoLeaks(leaks)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		code = 1
	}
	os.Exit(code)
}

// awaitNoLeaks outwaits goroutines that are on their way out: go-redis, for
// one, sleeps a second between dials before it sees that it was closed.
func awaitNoLeaks(options []goleak.Option) error {
	const grace = 5 * time.Second
	deadline := time.Now().Add(grace)
	for {
		if err := goleak.Find(options...); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Eventually waits until done reports true, and fails the test if it never does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); {
		waited := time.Since(began)
		if waited > patience {
			t.Fatalf("waited %s in vain for: %s", patience, what)
		}
		time.Sleep(pollInterval + waited/10) // asking takes CPU from what is awaited
	}
}

// FreeAddr returns a loopback address on which nothing listens.
func FreeAddr(t testing.TB) string {
	t.Helper()
	addr, err := localstack.FreeAddr(context.Background())
	must(t, err)
	return addr
}

// Logger returns a logger that writes to the test's output until the test ends.
func Logger(t testing.TB) *slog.Logger {
	output := &testOutput{t: t}
	t.Cleanup(func() {
		output.mu.Lock()
		defer output.mu.Unlock()
		output.ended = true
	})
	return slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: slog.LevelInfo}))
}

// testOutput drops what comes after the test, when writing would panic.
type testOutput struct {
	t     testing.TB
	mu    sync.Mutex
	ended bool
}

func (o *testOutput) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return len(line), nil
	}
	return o.t.Output().Write(line)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
