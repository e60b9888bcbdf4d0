package codefile

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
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
	errBadZip       = invalid("The workbook or zip is cut off, damaged or locked by a password; save it again, and send it with curl's --data-binary, not -d.")
	errBadGzip      = invalid("The gzip file is cut off or damaged; pack it again, and send it with curl's --data-binary, not -d.")
)

// Content is an upload once it is unpacked: a workbook, or text.
type Content struct {
	*bufio.Reader
	Start []byte // all of it, if that is less than sniffBytes; good until the first read
	body  *bounded
	spool *os.File // holds a zip
	book  *workbook
}

// Unpack takes an upload out of its gzip, its zip and its encoding, which is UTF-8 unless a byte order
// mark or encodingName says otherwise. Reading fails once ctx ends. The caller closes the Content.
func Unpack(ctx context.Context, r io.Reader, encodingName string) (*Content, error) {
	named, err := htmlindex.Get(encodingName)
	if err != nil && encodingName != "" {
		return nil, invalid("{?encoding=} must be a name like windows-1252, gbk or utf-16le, not %s.", quote(encodingName)).Coded("encoding", "encoding")
	}
	c := &Content{body: &bounded{ctx: ctx}}
	if err := c.unpack(r, cmp.Or(named, encoding.Nop)); err != nil {
		c.Close()
		return nil, c.blame(err)
	}
	return c, nil
}

func (c *Content) unpack(r io.Reader, text encoding.Encoding) error {
	err := c.enter(r, errCutOff)
	if err == nil && bytes.HasPrefix(c.Start, []byte(gzipMagic)) {
		if r, err = gzip.NewReader(c.Reader); err != nil {
			return errBadGzip
		}
		err = c.enter(r, errBadGzip)
	}
	if err == nil && bytes.HasPrefix(c.Start, []byte(zipMagic)) {
		err = c.unzip()
	}
	if err != nil || c.book != nil {
		return err
	}
	if err := refuseForeign(c.Start); err != nil {
		return err
	}
	return c.readFrom(transform.NewReader(c.Reader, unicode.BOMOverride(text.NewDecoder())))
}

// enter goes on with what one layer of packing holds.
func (c *Content) enter(r io.Reader, broken error) error {
	c.body = &bounded{ctx: c.body.ctx, from: r, left: MaxBytes, broken: broken}
	return c.readFrom(c.body)
}

func (c *Content) readFrom(r io.Reader) (err error) {
	c.Reader = bufio.NewReaderSize(r, sniffBytes)
	if c.Start, err = c.Peek(sniffBytes); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Close frees the temporary file, if there is one. It leaves the source open.
func (c *Content) Close() { _ = c.spool.Close() }

// blame returns the upload's own failure, if any, in place of err: a parser may take a broken end for a broken file.
func (c *Content) blame(err error) error {
	if c.body.err != nil {
		return c.body.err
	}
	return err
}

// bounded limits what is read, and remembers how it failed.
type bounded struct {
	ctx    context.Context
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
	switch b.left -= n; {
	case b.left < 0:
		b.err = errTooManyBytes
	case problem.ReasonOf(err) != "":
		b.err = err
	case err != nil && err != io.EOF: // a wrapped EOF, as from a multipart body, is a cut
		b.err = b.broken
	default:
		b.err = b.ctx.Err()
	}
	if b.err != nil {
		return n, b.err
	}
	return n, err
}

// unzip finds a workbook, or goes on with the one file in a zip.
func (c *Content) unzip() (err error) {
	if c.spool, err = os.CreateTemp("", "doorbuster-upload-"); err != nil {
		return fmt.Errorf("spool a zip: %w", err)
	}
	_ = os.Remove(c.spool.Name()) // it lasts while it is open, so a crash leaves nothing
	size, err := io.Copy(c.spool, c.Reader)
	if err != nil {
		return fmt.Errorf("spool a zip: %w", err)
	}
	metered := &meteredFile{c.spool, maxDirectoryBytes}
	archive, err := zip.NewReader(metered, size)
	if metered.left < 0 {
		return tooMuch("parts", maxDirectoryBytes, "bytes in the list of its parts")
	} else if err != nil {
		return errBadZip
	}
	metered.left = math.MaxInt
	files := map[string]*zip.File{}
	for _, f := range archive.File {
		if name := strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/")); !strings.HasSuffix(name, "/") && path.Base(name)[0] != '.' { // macOS adds hidden ones
			files[name] = f
		}
	}
	names := slices.Sorted(maps.Keys(files))
	if files[workbookPart] != nil {
		c.body.left, c.body.broken = MaxBytes, errBadZip
		c.book = &workbook{parts: files, body: c.body, spool: c.spool, styles: map[int]format{}, ends: []uint32{uint32(size)}}
		return nil
	} else if len(names) != 1 {
		return invalid("The file is not an xlsx workbook, but a zip of %d files, such as %.60q; send the one that is meant.", len(names), names[:min(len(names), 3)]).Coded("several_files", "")
	}
	only, err := files[names[0]].Open()
	if err != nil {
		return errBadZip
	}
	return c.enter(only, errBadZip)
}

// A meteredFile bounds a zip's directory, all of which archive/zip holds in memory.
type meteredFile struct {
	file *os.File
	left int
}

func (m *meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	if m.left -= len(p); m.left < 0 {
		return 0, errBadZip
	}
	return m.file.ReadAt(p, offset)
}
