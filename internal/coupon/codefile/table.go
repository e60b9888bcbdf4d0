package codefile

import (
	"slices"
	"strings"
)

// The bounds of a table's head: the rows that decide its layout.
const (
	headRows  = 50
	headBytes = 4 * maxRowBytes
)

// A table yields the rows of a text, a sheet or a JSON list, then io.EOF.
type table interface {
	next() (row, error)
}

type row struct {
	at     place
	cells  []string // cleaned
	stored map[int]stored
}

// stored is what a workbook or JSON holds in a cell besides the text that it shows.
type stored struct {
	flaw        string // why the text cannot be taken character by character
	number, day string // a number in plain digits, and as a date if it could be one
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (r row) blank() bool { return !slices.ContainsFunc(r.cells, isFilled) }

func (r row) filled() []int { return indexes(r.cells, isFilled) }

func (r *row) set(column int, text string, held stored) {
	r.cells = append(r.cells, make([]string, max(0, column+1-len(r.cells)))...)
	r.cells[column] = text
	if held != (stored{}) {
		if r.stored == nil {
			r.stored = map[int]stored{}
		}
		r.stored[column] = held
	}
}

func isFilled(cell string) bool { return cell != "" }

// nextFilled passes over blank rows, and the Markdown fences that come along when a list is copied from a chat.
func nextFilled(t table) (row, error) {
	for {
		r, err := t.next()
		if len(r.cells) > maxColumns && slices.ContainsFunc(r.cells[maxColumns:], isFilled) {
			return r, tooMuch("columns", maxColumns, "columns")
		}
		if err != nil || !r.blank() && (!strings.HasPrefix(r.cell(0), "```") || len(r.filled()) > 1 || r.at.unit == "item") {
			return r, err
		}
	}
}

// readHead returns the first rows, also when an error ends them.
func readHead(t table) (head []row, err error) {
	for size := 0; len(head) < headRows && size < headBytes; {
		r, err := nextFilled(t)
		if err != nil {
			return head, unlessEOF(err)
		}
		head = append(head, r)
		size += len(strings.Join(r.cells, ","))
	}
	return head, nil
}

func (rd *Reader) openTable(t table) error {
	head, err := readHead(t)
	if err != nil {
		return err
	}
	if len(head) == 0 {
		return empty(rd.opts.Subject)
	}
	l, err := findLayout(head, rd.opts)
	if err != nil {
		return err
	}
	if l.header == len(head)-1 {
		return empty(rd.opts.Subject)
	}
	rd.start(t, head, l)
	if text, isText := t.(*delimited); isText {
		rd.defused, rd.Commas, rd.shape = rd.Exported, text.Comma == ',', shapeOf(head, l)
	}
	return nil
}

func (rd *Reader) start(t table, head []row, l layout) {
	rd.rest, rd.ahead, rd.topRow, rd.filled = t, head[l.header+1:], head[topIndex(head)], filledColumns(head[max(0, l.header):])
	if l.header >= 0 {
		rd.titles, rd.topRow = head[:l.header], head[l.header]
		for _, name := range rd.topRow.cells {
			rd.Header = append(rd.Header, legible(name))
		}
	}
	rd.field, rd.Exported = field{kind: rd.opts.Subject.kind(), index: l.column, name: row{cells: rd.Header}.cell(l.column)}, isOwnExport(rd.Header)
	for _, title := range rd.titles {
		rd.notes.add(skippedTitle, title.at, "")
	}
}

// A shape is how many cells the rows of a text have. More mean a delimiter inside
// a cell, which has cut it short or moved another into its place.
type shape struct {
	width     int // that a row may fill; zero for any number
	widest    int // with the empty ones, where every row ends in a delimiter
	narrowest int // that the header names, or that the shortest row has
}

func shapeOf(head []row, l layout) shape {
	top := head[max(0, l.header)]
	if filled := filledColumns(head); len(filled) == 1 || l.chosen && len(top.cells) == 1 {
		return shape{width: slices.Max(filled) + 1, widest: maxRowBytes}
	}
	shortest := len(slices.MinFunc(head[l.header+1:], func(a, b row) int { return len(a.cells) - len(b.cells) }).cells)
	return shape{len(top.cells), max(len(top.cells), shortest), min(slices.Max(top.filled())+1, shortest)}
}

func (s shape) fits(r row) bool {
	return s.width == 0 || len(r.cells) <= s.width || len(r.cells) <= s.widest && !slices.ContainsFunc(r.cells[s.width:], isFilled)
}

// isOwnExport recognises the headers of our exports.
func isOwnExport(header []string) bool {
	has := func(name string) bool { return slices.Contains(header, name) }
	return has("user_id") && has("status") && (has("claim_id") || has("batch_id"))
}
