package codefile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"doorbuster/internal/coupon/code"
)

const (
	delimiters = "\t;|,"  // in the order that settles a tie: a comma beside another is more likely a decimal mark or prose
	plainList  = '\uffff' // in no text
)

// delimited reads plain lists and CSV.
type delimited struct {
	*csv.Reader
	lines      *lines
	wellQuoted *regexp.Regexp
}

// newDelimited allows quotes within a cell that does not start with one, as in ="007" and 5" nail. That makes
// csv.Reader run on past a closing quote that text follows, so records with a quote in a cell are held to wellQuoted.
func newDelimited(in io.Reader, delimiter rune) *delimited {
	l := &lines{from: bufio.NewScanner(in)}
	l.from.Buffer(nil, maxRowBytes)
	l.from.Split(splitLines)
	r, padding := csv.NewReader(l), ""
	r.Comma, r.FieldsPerRecord, r.LazyQuotes = delimiter, -1, true
	if !unicode.IsSpace(delimiter) {
		r.TrimLeadingSpace, padding = true, `[\t\pZ]*`
	}
	return &delimited{r, l, regexp.MustCompile(fmt.Sprintf(`^((%s"([^"]|"")*"|[\t\pZ]*([^"\s\pZ%c][^\n%[2]c]*)?)[\n%[2]c])*$`, padding, delimiter))}
}

func (d *delimited) next() (row, error) {
	d.lines.record = d.lines.record[:0]
	cells, err := d.Read()
	at := place{"line", d.lines.first}
	switch {
	case err == nil && slices.ContainsFunc(cells, func(c string) bool { return strings.Contains(c, `"`) }) && !d.wellQuoted.Match(d.lines.record):
		return row{}, at.refuse("text or a space follows a closing quote, or a quote never closes; quote the whole cell and double the quotes in it")
	case d.lines.ended && len(d.lines.record) > 0:
		return row{}, at.refuse("a quote opens and never closes; the file may be cut off")
	case errors.Is(err, bufio.ErrTooLong):
		return row{}, at.refuse("the line is longer than %d bytes, or a quote does not close; put each value on its own line", maxRowBytes)
	}
	for i, cell := range cells {
		cells[i] = tidy(cell)
	}
	return row{at: at, cells: cells}, err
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
			return 0, tooMuch("lines", maxLines, "lines")
		case len(l.record) > maxRowBytes:
			return 0, bufio.ErrTooLong
		case !l.from.Scan():
			if err := l.from.Err(); err != nil {
				return 0, err
			}
			l.ended = true
			return 0, io.EOF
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

// sniffDelimiter judges by the start of a file.
func sniffDelimiter(start []byte, opts Options) rune {
	if len(start) == sniffBytes {
		start = start[:bytes.LastIndexAny(start, "\r\n")+1]
	}
	if _, first, _ := splitLines(start, true); declaredDelimiter(first) != 0 {
		return declaredDelimiter(first)
	}
	best, bestFit := plainList, 0
	for _, delimiter := range delimiters {
		// A row that fails here only ends the sample; if it matters, it fails again.
		head, _ := readHead(newDelimited(bytes.NewReader(start), delimiter))
		if fit := fitOf(head, opts); fit > bestFit {
			best, bestFit = delimiter, fit
		}
	}
	return best
}

// fitOf scores how much rows look like a table of several columns; 0 is not at all.
func fitOf(head []row, opts Options) int {
	widths := map[int]int{}
	var split, alike int
	for _, r := range head {
		if len(r.cells) > 1 {
			split++
			widths[len(r.cells)]++
			alike = max(alike, widths[len(r.cells)])
		}
	}
	if at := findHeader(head, opts); at >= 0 && len(head[at].cells) > 1 {
		return headRows + alike
	}
	if 2*split <= len(head) {
		return 0
	}
	return alike
}

var declaration = regexp.MustCompile(`^"?(?i:sep)=([\t;|, :^~])["\t;|, ]*$`)

// declaredDelimiter reads Excel's "sep=;" line, or returns 0.
func declaredDelimiter(line []byte) rune {
	if bytes.IndexByte(line, '=') < 0 || !declaration.Match(line) {
		return 0
	}
	return rune(declaration.FindSubmatch(line)[1][0])
}

// tidy cleans a cell, and undoes ="007", which exporters write to keep Excel from reading a number.
func tidy(cell string) string {
	cell = code.Clean(cell)
	if inside, ok := strings.CutPrefix(cell, `="`); ok && inside != "" && strings.IndexByte(inside, '"') == len(inside)-1 {
		return code.Clean(inside[:len(inside)-1])
	}
	return cell
}
