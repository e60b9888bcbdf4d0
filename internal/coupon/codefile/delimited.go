package codefile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"doorbuster/internal/kit/problem"
)

// delimited reads plain lists and CSV. encoding/csv would not do: it knows no
// bare CR, buffers a row of any length, and either refuses a stray quote in a
// cell or lets an unclosed one swallow the rest of the file.
type delimited struct {
	dialect
	lines *bufio.Scanner
	line  int
	cells []string
}

func newDelimited(in io.Reader, d dialect) *delimited {
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, sniffBytes), maxRowBytes)
	lines.Split(splitLines)
	return &delimited{dialect: d, lines: lines}
}

// splitLines is a [bufio.SplitFunc] for lines that end in LF, CR LF or CR.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	for i, c := range data {
		switch {
		case c > '\r':
		case c == '\n':
			return i + 1, data[:i], nil
		case c == '\r' && i+1 == len(data) && !atEOF:
			return 0, nil, nil
		case c == '\r' && bytes.HasPrefix(data[i+1:], []byte("\n")):
			return i + 2, data[:i], nil
		case c == '\r':
			return i + 1, data[:i], nil
		}
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (d *delimited) here() place { return place{"line", d.line} }

func (d *delimited) next() (row, error) {
	for {
		text, err := d.readLine()
		if err != nil {
			return row{}, err
		}
		text = strings.TrimPrefix(text, utf8BOM) // where two files were joined
		if _, declares := declaredDelimiter(text); text == "" || declares {
			continue
		}
		at := d.here()
		if err := d.split(text); err != nil {
			return row{}, err
		}
		if r := (row{at: at, cells: d.cells, legacy: d.legacy}); !r.blank() {
			return r, nil
		}
	}
}

func (d *delimited) readLine() (string, error) {
	d.line++
	if d.line > maxLines {
		return "", problem.New(problem.TooLarge, "The upload has more than %d lines; split it.", maxLines)
	}
	if d.lines.Scan() {
		return d.lines.Text(), nil
	}
	switch err := d.lines.Err(); {
	case err == nil:
		return "", io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return "", d.here().refuse("the line is longer than %d bytes; put each entry on its own line", maxRowBytes)
	default:
		return "", err
	}
}

// split fills d.cells from the row that starts with text.
func (d *delimited) split(text string) error {
	d.cells = d.cells[:0]
	for more := true; more; {
		if len(d.cells) == maxColumns {
			return d.here().refuse("the row has more than %d cells; put each entry on its own line", maxColumns)
		}
		var cell string
		if inside, ok := strings.CutPrefix(trimLeadingSpaces(text), `"`); ok {
			var err error
			cell, text, more, err = d.cutQuoted(inside)
			if err != nil {
				return err
			}
		} else {
			cell, text, more = d.cut(text)
		}
		d.cells = append(d.cells, d.tidy(cell))
	}
	return nil
}

func trimLeadingSpaces(text string) string {
	if text != "" && isVisibleASCII(text[0]) {
		return text
	}
	return strings.TrimLeft(text, " \u00a0")
}

// cutQuoted reads a cell from just after its opening quote, over as many lines
// as it takes, and returns what follows its delimiter.
func (d *delimited) cutQuoted(text string) (cell, rest string, more bool, err error) {
	opened := d.here()
	var long strings.Builder // used only by cells with a quote or a line break
	for long.Len() <= maxRowBytes {
		inside, after, closed := strings.Cut(text, `"`)
		switch {
		case !closed:
			long.WriteString(inside + "\n")
			text, err = d.readLine()
			if errors.Is(err, io.EOF) {
				return "", "", false, opened.refuse("a quote opens and never closes; the file may be cut off")
			} else if err != nil {
				return "", "", false, err
			}
		case strings.HasPrefix(after, `"`):
			long.WriteString(text[:len(inside)+1])
			text = after[1:]
		default:
			stray, rest, more := d.cut(after)
			if d.tidy(stray) != "" {
				return "", "", false, opened.refuse("text follows a closing quote; quote the whole cell and double the quotes in it")
			}
			return long.String() + inside, rest, more, nil
		}
	}
	return "", "", false, opened.refuse("a quote opens and does not close within %d bytes", maxRowBytes)
}
