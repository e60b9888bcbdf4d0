package admin

import (
	"context"
	"time"

	"doorbuster/internal/kit/problem"
)

const (
	maxUploads = 4
	// uploadWait is how long an upload waits behind the others.
	uploadWait = time.Minute
)

// UploadTurns bounds the files of any kind that one process works on at once.
type UploadTurns chan struct{}

// NewUploadTurns returns turns that are all free.
func NewUploadTurns() UploadTurns { return make(UploadTurns, maxUploads) }

func (turns UploadTurns) await(ctx context.Context) (done func(), err error) {
	select {
	case turns <- struct{}{}:
		return func() { <-turns }, nil
	case <-time.After(uploadWait):
		return nil, problem.New(problem.Overloaded, "%d uploads are running already; try again when one has finished", maxUploads)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
