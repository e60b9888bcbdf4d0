package localstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// ErrInUse means that another process holds a folder's lock.
var ErrInUse = errors.New("in use by another process")

// Lock takes the folder dir for as long as the returned file, or a child's copy
// of it, stays open. The kernel lets go after a crash, so no lock goes stale.
func Lock(dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		folder.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%s is %w", dir, ErrInUse)
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return folder, nil
}

func awaitLock(ctx context.Context, dir string) (*os.File, error) {
	for {
		folder, err := Lock(dir)
		if !errors.Is(err, ErrInUse) {
			return folder, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(pollInterval):
		}
	}
}

// makeFolder creates dir, for its owner only, and returns its absolute path.
func makeFolder(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}
