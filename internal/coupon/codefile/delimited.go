package codefile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"doorbuster/internal/kit/problem"
)

// padded matches spaces after a closing quote, or between a tab and an opening one.
var padded = regexp.MustCompile(`(")[ \x{a0}]+([\t;|,\n])|(^|\t) +(")`)

// delimited reads plain lists and CSV.
type delimited struct {
	dialect
	lines  *lines
	strict *csv.Reader
}

func newDelimited(in io.Reader, d dialect) *delimited {
	l := &lines{from: bufio.NewScanner(in)}
	l.from.Buffer(nil, maxRowBytes)
	l.from.Split(splitLines)
	return &delimited{dialect: d, lines: l, strict: d.reader(l)}
}

func (d dialect) reader(from io.Reader) *csv.Reader {
	r := csv.NewReader(from)
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = d.delimiter, -1, d.delimiter != '\t' && d.delimiter != ' '
	return r
}

func (d *delimited) next() (row, error) {
	d.lines.record = d.lines.record[:0]
	cells, err := d.strict.Read()
	if _, misquoted := errors.AsType[*csv.ParseError](err); misquoted && !d.lines.ended {
		// Only this row is read leniently, or one open quote could swallow the file.
		again := d.reader(io.MultiReader(bytes.NewReader(padded.ReplaceAll(d.lines.record, []byte(`$1$2$3$4`))), d.lines))
		again.LazyQuotes = errors.Is(err, csv.ErrBareQuote)
		cells, err = again.Read()
		if slices.ContainsFunc(cells, func(c string) bool { return strings.Contains(c, `"`) && strings.Contains(c, "\n") }) {
			err = csv.ErrQuote // it has swallowed the next line
		}
	}
	at := place{"line", d.lines.first}
	switch {
	case d.lines.ended && len(d.lines.record) > 0:
		return row{}, at.refuse("a quote opens and never closes; the file may be cut off")
	case errors.Is(err, csv.ErrQuote), errors.Is(err, csv.ErrBareQuote):
		return row{}, at.refuse("text follows a closing quote; quote the whole cell and double the quotes in it")
	case errors.Is(err, bufio.ErrTooLong):
		return row{}, at.refuse("the line is longer than %d bytes, or a quote does not close; put each entry on its own line", maxRowBytes)
	}
	for i, cell := range cells {
		cells[i] = tidy(cell)
	}
	return row{at: at, cells: cells, legacy: d.legacy}, err
}

// lines hands a csv.Reader one line at a time, whatever its ending, and keeps those of the present record.
type lines struct {
	from   *bufio.Scanner
	number int
	first  int // the record's
	record []byte
	unread []byte // of the record
	ended  bool
}

func (l *lines) Read(p []byte) (int, error) {
	for len(l.unread) == 0 {
		l.number++
		if len(l.record) == 0 {
			l.first = l.number
		}
		switch {
		case l.number > maxLines:
			return 0, problem.New(problem.TooLarge, "The upload has more than %d lines; split it.", maxLines)
		case len(l.record) > maxRowBytes:
			return 0, bufio.ErrTooLong
		case !l.from.Scan():
			l.ended = l.from.Err() == nil
			return 0, cmp.Or(l.from.Err(), io.EOF)
		}
		line := bytes.TrimPrefix(l.from.Bytes(), []byte("\ufeff")) // where two files were joined
		if len(l.record) > 0 || len(line) > 0 && declaredDelimiter(line) == 0 {
			l.record = append(append(l.record, line...), '\n')
			l.unread = l.record[len(l.record)-len(line)-1:]
		}
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

// splitLines is a [bufio.SplitFunc] for lines that end in LF, CR LF or CR.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	i := bytes.IndexAny(data, "\r\n")
	if i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
