package export

import (
	"encoding/csv"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	formulaStarts = "=+-@＝＋－＠"

	// A spreadsheet set to split on something other than the comma ignores our
	// quotes, and starts a cell after any of these.
	cellBreaks = ";\t\r\n"
)

type csvEncoder struct {
	out    *csv.Writer
	record []string
}

func newCSV(w io.Writer, header []Cell) (*csvEncoder, error) {
	e := &csvEncoder{out: csv.NewWriter(w), record: make([]string, len(header))}
	return e, e.row(header)
}

func (e *csvEncoder) row(cells []Cell) error {
	for i, cell := range cells {
		e.record[i] = cell.value
		if cell.kind == text {
			e.record[i] = defuse(cell.value)
		}
	}
	return e.out.Write(e.record)
}

func (e *csvEncoder) close() error {
	e.out.Flush()
	return e.out.Error()
}

// defuse puts an apostrophe wherever a spreadsheet could start a formula.
func defuse(value string) string {
	var done strings.Builder
	for rest := value; ; {
		if startsFormula(rest) {
			done.WriteByte('\'')
		}
		end := strings.IndexAny(rest, cellBreaks) + 1
		if end == 0 {
			return done.String() + rest
		}
		done.WriteString(rest[:end])
		rest = rest[end:]
	}
}

// startsFormula looks past what a spreadsheet may drop from the start of a cell.
func startsFormula(value string) bool {
	value = strings.TrimLeftFunc(value, func(r rune) bool { return r == '"' || r == ' ' || !unicode.IsPrint(r) })
	first, _ := utf8.DecodeRuneInString(value)
	return strings.ContainsRune(formulaStarts, first)
}
