package codefile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
)

// openGzip spools and measures the upload before reading any code from it, so
// that a bomb or a damaged file is refused before the caller stores a row.
func (r *Reader) openGzip(in io.Reader) error {
	packed, err := r.spools.spool(in)
	if err != nil {
		return err
	}
	separators, err := measure(packed, r.body.limit)
	if err != nil {
		return err
	}
	if separators >= MaxCodes {
		if err := rehearse(packed, r.opts); err != nil {
			return err
		}
	}
	return r.openPacked(packed)
}

func (r *Reader) openPacked(packed *io.SectionReader) error {
	unpacked, err := unpack(packed)
	if err != nil {
		return err
	}
	return r.openUnpacked(unpacked)
}

func unpack(packed *io.SectionReader) (io.Reader, error) {
	unpacked, err := gzip.NewReader(io.NewSectionReader(packed, 0, packed.Size()))
	if err != nil {
		return nil, damagedGzip()
	}
	return unpacked, nil
}

// measure holds the content to limit bytes and returns the count of its commonest
// separator of entries, which their number exceeds by one at most.
func measure(packed *io.SectionReader, limit int) (int, error) {
	unpacked, err := unpack(packed)
	if err != nil {
		return 0, err
	}
	var size, feeds, returns, commas int
	chunk := make([]byte, sniffBytes)
	for {
		n, err := unpacked.Read(chunk)
		size += n
		feeds += bytes.Count(chunk[:n], []byte("\n"))
		returns += bytes.Count(chunk[:n], []byte("\r"))
		commas += bytes.Count(chunk[:n], []byte(","))
		switch {
		case size > limit:
			return 0, tooManyBytes()
		case errors.Is(err, io.EOF):
			return max(feeds, returns, commas), nil
		case err != nil:
			return 0, damagedGzip()
		}
	}
}

// rehearse reads the whole file for its refusal alone.
func rehearse(packed *io.SectionReader, opts Options) error {
	trial := &Reader{opts: opts, body: &body{}}
	defer trial.Close()
	err := trial.openPacked(packed)
	for err == nil {
		_, err = trial.Next()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func damagedGzip() error {
	return invalid("The gzip file is cut off or damaged; pack it again, and send it with curl's --data-binary, not -d.")
}
