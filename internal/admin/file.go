package admin

import (
	"context"
	"io"

	"doorbuster/internal/coupon/codefile"
)

// File is an upload of codes, users or balances, and how to read it.
type File struct {
	codefile.Options
	Body     io.Reader
	Encoding string
	DryRun   bool
}

// open waits until fewer than maxUploads files are being read, and then opens f. The caller calls done to close
// the file and let the next upload start.
func (turns UploadTurns) open(ctx context.Context, f File, subject codefile.Subject) (file *codefile.Reader, done func(), err error) {
	release, err := turns.await(ctx)
	if err != nil {
		return nil, nil, err
	}
	content, err := codefile.Unpack(ctx, f.Body, f.Encoding)
	if err != nil {
		release()
		return nil, nil, err
	}
	done = func() {
		content.Close()
		release()
	}
	f.Subject = subject
	if file, err = content.Open(f.Options); err != nil {
		done()
	}
	return file, done, err
}
