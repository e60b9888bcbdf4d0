package codefile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	offsetBytes = 8
	windowBytes = 4 << 10
)

// sharedStrings is a workbook's table of texts, kept on disk: Excel puts every
// code there, so it is as large as the upload.
type sharedStrings struct {
	texts   window // end to end
	offsets window // where each text starts, and then where the last ends
	count   int
}

func (b *workbook) spoolStrings(part string, files *spools) (*sharedStrings, error) {
	textFile, err := files.create()
	if err != nil {
		return nil, err
	}
	offsetFile, err := files.create()
	if err != nil {
		return nil, err
	}
	table := &sharedStrings{texts: window{file: textFile}, offsets: window{file: offsetFile}}
	texts, offsets := bufio.NewWriter(textFile), bufio.NewWriter(offsetFile)
	var end uint64
	// A bufio.Writer keeps its first error for Flush.
	mark := func() { _, _ = offsets.Write(binary.LittleEndian.AppendUint64(offsets.AvailableBuffer(), end)) }
	mark()
	err = b.walk(part, func(stream *xmlStream, e element) error {
		if e.name() != "si" {
			return nil
		}
		table.count++
		if table.count > maxLines {
			return tooMany(Codes)
		}
		text, _, err := stream.text()
		_, _ = texts.WriteString(text)
		end += uint64(len(text))
		mark()
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(texts.Flush(), offsets.Flush()); err != nil {
		return nil, fmt.Errorf("spool shared strings: %w", err)
	}
	return table, nil
}

func (s *sharedStrings) at(index int) (string, error) {
	if index < 0 || index >= s.count {
		return "", damagedWorkbook()
	}
	bounds, err := s.offsets.read(int64(index)*offsetBytes, 2*offsetBytes)
	if err != nil {
		return "", err
	}
	start, end := binary.LittleEndian.Uint64(bounds), binary.LittleEndian.Uint64(bounds[offsetBytes:])
	text, err := s.texts.read(int64(start), int(end-start)) //nolint:gosec // both are under MaxBytes
	return string(text), err
}

// A window saves most reads of a file that is mostly read in order.
type window struct {
	file  io.ReaderAt
	start int64
	bytes []byte
}

func (w *window) read(offset int64, size int) ([]byte, error) {
	if offset < w.start || offset+int64(size) > w.start+int64(len(w.bytes)) {
		want := max(size, windowBytes)
		if cap(w.bytes) < want {
			w.bytes = make([]byte, want)
		}
		n, err := w.file.ReadAt(w.bytes[:want], offset)
		w.start, w.bytes = offset, w.bytes[:n]
		if n < size {
			return nil, fmt.Errorf("read shared strings: %v", err) //nolint:errorlint // an EOF here must not pass for the file's end
		}
	}
	return w.bytes[offset-w.start:][:size], nil
}
