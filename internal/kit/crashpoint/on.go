//go:build chaos

package crashpoint

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Both variables take "point", or "point:N" for the Nth time it is reached.
var (
	crash  = newTrap("DOORBUSTER_CRASH_AT", syscall.SIGKILL)
	freeze = newTrap("DOORBUSTER_FREEZE_AT", syscall.SIGSTOP)
)

// Reach kills or stops the process if its environment names this point. It
// says so on standard error first, so that a test can prove its fault fired.
func Reach(point string) {
	crash.spring(point)
	freeze.spring(point)
}

type trap struct {
	point  string
	signal syscall.Signal
	left   atomic.Int64
}

func newTrap(variable string, signal syscall.Signal) *trap {
	point, nth, _ := strings.Cut(os.Getenv(variable), ":")
	n, err := strconv.ParseInt(nth, 10, 64)
	if err != nil {
		n = 1
	}
	t := &trap{point: point, signal: signal}
	t.left.Store(n)
	return t
}

func (t *trap) spring(point string) {
	if point != t.point || t.left.Add(-1) != 0 {
		return
	}
	fmt.Fprintf(os.Stderr, "crashpoint reached: %s\n", point)
	if err := syscall.Kill(os.Getpid(), t.signal); err != nil {
		panic(err)
	}
	time.Sleep(100 * time.Millisecond) // the signal may be delivered to another thread
}
