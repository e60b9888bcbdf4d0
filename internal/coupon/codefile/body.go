package codefile

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"doorbuster/internal/kit/problem"
)

const (
	// sniffBytes is how much of a file decides its form and its delimiter.
	sniffBytes          = 64 << 10
	gzipMagic, zipMagic = "\x1f\x8b", "PK\x03\x04"
)

var (
	errTooManyBytes = problem.New(problem.TooLarge, "The upload is larger than %d GiB once unpacked; split it.", MaxBytes>>30)
	errCutOff       = invalid("The upload was cut off; send it again.")
	errBadGzip      = invalid("The gzip file is cut off or damaged; pack it again, and send it with curl's --data-binary, not -d.")
	errRationSpent  = errors.New("one item is too long")
)

// Content is an upload once it is unpacked: a workbook, or text.
type Content struct {
	*bufio.Reader
	Start []byte // all of it, if that is less than sniffBytes; good until the first read
	body  *bounded
}

// Unpack takes an upload out of its gzip and its encoding.
func Unpack(r io.Reader) (*Content, error) {
	c := &Content{body: &bounded{from: r, left: MaxBytes, broken: errCutOff}}
	err := c.readFrom(c.body)
	if err == nil && bytes.HasPrefix(c.Start, []byte(gzipMagic)) {
		unpacked, err := gzip.NewReader(c.Reader)
		if err != nil {
			return nil, c.blame(errBadGzip)
		}
		c.body = &bounded{from: unpacked, left: MaxBytes, broken: errBadGzip}
		if err := c.readFrom(c.body); err != nil {
			return nil, err
		}
	}
	if err != nil || bytes.HasPrefix(c.Start, []byte(zipMagic)) {
		return c, err
	}
	if name := foreignForm(c.Start); name != "" {
		return nil, unreadable(name)
	}
	unmarked := encoding.Nop
	if 4*bytes.Count(c.Start, []byte{0}) > len(c.Start) { // UTF-16 without its mark, which releases have read
		unmarked = unicode.UTF16(bytes.IndexByte(c.Start, 0)%2 == 1, unicode.IgnoreBOM)
	}
	return c, c.readFrom(transform.NewReader(c.Reader, unicode.BOMOverride(unmarked.NewDecoder())))
}

func (c *Content) readFrom(r io.Reader) (err error) {
	c.Reader = bufio.NewReaderSize(r, sniffBytes)
	c.Start, err = c.Peek(sniffBytes)
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// blame returns the upload's own failure, if any, in place of err: a parser may take a broken end for a broken file.
func (c *Content) blame(err error) error { return cmp.Or(c.body.err, err) }

// bounded limits what is read, and remembers how it failed.
type bounded struct {
	from   io.Reader
	left   int
	broken error // stands for any failure that is no refusal
	err    error
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.from.Read(p)
	b.left -= n
	switch {
	case b.left < 0:
		b.err = errTooManyBytes
	case err == nil || err == io.EOF: // a wrapped EOF, as from a multipart body, is a cut
		return n, err
	case problem.ReasonOf(err) != "":
		b.err = err
	default:
		b.err = b.broken
	}
	return n, b.err
}

// A ration bounds what a decoder may read, and so buffer, between refills.
type ration struct {
	from  io.Reader
	spent int
}

func (r *ration) refill() { r.spent = 0 }

func (r *ration) Read(p []byte) (int, error) {
	if r.spent >= maxRowBytes {
		return 0, errRationSpent
	}
	n, err := r.from.Read(p[:min(len(p), maxRowBytes-r.spent)])
	r.spent += n
	return n, err
}
