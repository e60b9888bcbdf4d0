package codefile

import (
	"errors"
	"fmt"
	"io"
	"os"

	"doorbuster/internal/kit/problem"
)

// A body is the upload as it arrives. It bounds it and remembers how
// it failed, since a parser above may take a broken end for a broken file.
type body struct {
	from  io.Reader
	limit int // bytes, as sent and once unpacked
	read  int
	err   error
}

func (b *body) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.from.Read(p)
	b.read += n
	switch {
	case b.read > b.limit:
		b.err = tooManyBytes()
	case err == nil || err == io.EOF: // a wrapped EOF, as from a multipart body, is a cut
		return n, err
	case problem.ReasonOf(err) != "":
		b.err = err
	default:
		b.err = invalid("The upload was cut off after %d bytes; send it again.", b.read)
	}
	return n, b.err
}

// blame returns the body's own failure, if any, in place of err.
func (b *body) blame(err error) error {
	if b.err != nil {
		return b.err
	}
	return err
}

var errRationSpent = errors.New("one item is too long")

// A ration bounds what a decoder may read, and so buffer, between refills.
type ration struct {
	from io.Reader
	left int
}

func (r *ration) refill() { r.left = maxRowBytes }

func (r *ration) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, errRationSpent
	}
	n, err := r.from.Read(p[:min(len(p), r.left)])
	r.left -= n
	return n, err
}

// spools are the temporary files of one upload.
type spools struct {
	files []*os.File
}

// create returns a file that is already unlinked, so that not even a crash
// leaves codes on the disk.
func (s *spools) create() (*os.File, error) {
	file, err := os.CreateTemp("", "doorbuster-upload-")
	if err != nil {
		return nil, fmt.Errorf("spool upload: %w", err)
	}
	_ = os.Remove(file.Name()) // Windows refuses; close tries again
	s.files = append(s.files, file)
	return file, nil
}

// spool copies the rest of r to a temporary file.
func (s *spools) spool(r io.Reader) (*io.SectionReader, error) {
	file, err := s.create()
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(file, r)
	if err != nil {
		return nil, fmt.Errorf("spool upload: %w", err)
	}
	return io.NewSectionReader(file, 0, size), nil
}

func (s *spools) close() {
	for _, file := range s.files {
		_ = file.Close() // nothing in it is wanted any more
		_ = os.Remove(file.Name())
	}
	s.files = nil
}
