package http

import (
	"os"
	"time"
)

// measureLag returns how long a request that arrives now waits before the server reads it. Such requests queue in the
// kernel, where Go's scheduler cannot count them. So it sends a byte through a pipe, which joins the same queue.
// It returns zero if it cannot have a pipe.
func measureLag() time.Duration {
	reader, writer, err := os.Pipe()
	if err != nil {
		return 0
	}
	defer reader.Close()
	defer writer.Close()
	raw, err := reader.SyscallConn()
	if err != nil {
		return 0
	}
	began, sent := time.Now(), false
	// Read calls the function at once, and again when the poller has found the pipe readable.
	_ = raw.Read(func(uintptr) (done bool) {
		if sent {
			return true
		}
		sent = true
		_, err := writer.Write([]byte{0})
		return err != nil
	})
	return time.Since(began)
}
