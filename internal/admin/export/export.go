// Package export streams a table as CSV, xlsx or JSON Lines, in memory that does
// not grow with it. No cell of the first two can run as a formula; the third
// keeps every value exact.
package export

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"doorbuster/internal/kit/problem"
)

const bufferBytes = 32 << 10

// Format is a kind of file, named by its extension.
type Format string

// The formats.
const (
	CSV   Format = "csv"
	XLSX  Format = "xlsx"
	JSONL Format = "jsonl"
)

// ParseFormat reads the query parameter `format`.
func ParseFormat(name string) (Format, error) {
	switch format := Format(strings.ToLower(name)); format {
	case CSV, XLSX, JSONL:
		return format, nil
	default:
		return "", problem.New(problem.Invalid, "{?format=} must be csv, xlsx or jsonl, not %.20q.", name)
	}
}

// ContentType returns the format's media type.
func (f Format) ContentType() string {
	switch f {
	case CSV:
		return "text/csv; charset=utf-8"
	case XLSX:
		return "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
	case JSONL:
		return "application/x-ndjson"
	default:
		return "application/octet-stream"
	}
}

type kind int

const (
	null kind = iota
	text
	number
	object
)

// Cell is one value of a row.
type Cell struct {
	kind  kind
	value string
}

// Null is an empty cell, and null in JSON.
var Null Cell

// Text returns a cell of text. Ids and codes are text.
func Text(s string) Cell { return Cell{kind: text, value: strings.ToValidUTF8(s, "\ufffd")} }

// Object returns a cell that holds a JSON object, or Null for an empty one.
func Object(members map[string]string) Cell {
	if len(members) == 0 {
		return Null
	}
	encoded, _ := json.Marshal(members) //nolint:errchkjson // strings
	return Cell{kind: object, value: string(encoded)}
}

// Int returns a cell to calculate with.
func Int[N ~int | ~int16 | ~int32 | ~int64](n N) Cell {
	return Cell{kind: number, value: strconv.FormatInt(int64(n), 10)}
}

// Time returns a cell of RFC 3339 text in UTC, or Null for nil.
func Time(t *time.Time) Cell {
	if t == nil {
		return Null
	}
	return Cell{kind: text, value: t.UTC().Format(time.RFC3339Nano)}
}

// An encoder writes one format.
type encoder interface {
	row(cells []Cell) error
	close() error
}

// Writer streams one table. Its first error is final. It is not safe for
// concurrent use.
type Writer struct {
	out     *bufio.Writer
	encoder encoder
	width   int
	err     error
}

// New starts a table. Output is buffered, so a caller that fails before its
// first rows can drop the Writer and still answer with an error.
func New(w io.Writer, format Format, columns []string) (*Writer, error) {
	header := make([]Cell, len(columns))
	for i, name := range columns {
		header[i] = Text(name)
	}
	writer := &Writer{out: bufio.NewWriterSize(w, bufferBytes), width: len(columns)}
	var err error
	switch format {
	case CSV:
		writer.encoder, err = newCSV(writer.out, header)
	case XLSX:
		writer.encoder, err = newXLSX(writer.out, header, excelize.TotalRows)
	case JSONL:
		writer.encoder = newJSONL(writer.out, header)
	default:
		err = fmt.Errorf("unknown format %q", format)
	}
	if err != nil {
		return nil, fmt.Errorf("start export: %w", err)
	}
	return writer, nil
}

// Release frees the Writer's temporary files, whether or not it was closed.
func (w *Writer) Release() {
	if workbook, ok := w.encoder.(*xlsxEncoder); ok {
		_ = workbook.book.Close() // nothing in them is wanted any more
	}
}

// Width returns the number of columns.
func (w *Writer) Width() int { return w.width }

// Row writes one cell for each column.
func (w *Writer) Row(cells ...Cell) error {
	if w.err != nil {
		return w.err
	}
	if len(cells) != w.width {
		w.err = fmt.Errorf("export row: %d cells for %d columns", len(cells), w.width)
	} else if err := w.encoder.row(cells); err != nil {
		w.err = fmt.Errorf("export row: %w", err)
	}
	return w.err
}

// Close completes the file, and leaves the destination open. Call it only when
// every row is written, so that a part is never made to look like the whole.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	w.err = io.ErrClosedPipe
	err := w.encoder.close()
	if err == nil {
		err = w.out.Flush()
	}
	if err != nil {
		return fmt.Errorf("finish export: %w", err)
	}
	return nil
}
