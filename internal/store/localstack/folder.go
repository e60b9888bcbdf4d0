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
// of it, stays open. It waits for another holder until ctx ends. The kernel lets
// go after a crash, so no lock goes stale.
func Lock(ctx context.Context, dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := awaitLock(ctx, folder); err != nil {
		folder.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return folder, nil
}

func awaitLock(ctx context.Context, folder *os.File) error {
	for {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return ErrInUse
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
