package codefile

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
)

// The bounds of a table's head: the rows that decide its layout.
const (
	headRows  = 50
	headBytes = 4 * maxRowBytes
)

// A table yields the rows of a text or a sheet that are not blank, then io.EOF.
type table interface {
	next() (row, error)
}

// A row's slices are good until the next one is read.
type row struct {
	at     place
	cells  []string       // cleaned
	flaws  map[int]string // by column, why a sheet's cell could not be a code
	legacy bool           // from a file that is not UTF-8, whatever one cell looks like
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (r row) blank() bool { return !slices.ContainsFunc(r.cells, isFilled) }

func (r row) filled() []int { return indexes(r.cells, isFilled) }

// flaw says why a filled cell cannot be an entry, or returns "".
func (r row) flaw(column int, subject Subject) string {
	if flaw := r.flaws[column]; flaw != "" {
		return flaw
	}
	if r.legacy && !isASCII(r.cells[column]) {
		return subject.notUTF8()
	}
	return subject.flaw(r.cells[column])
}

func (r row) clone() row {
	r.cells = slices.Clone(r.cells)
	return r
}

func isFilled(cell string) bool { return cell != "" }

// readHead returns the first rows, also when an error ends them.
func readHead(t table) ([]row, error) {
	var head []row
	for size := 0; len(head) < headRows && size < headBytes; {
		r, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return head, err
		}
		head = append(head, r.clone())
		for _, cell := range r.cells {
			size += len(cell)
		}
	}
	return head, nil
}

// unfenced leaves out the Markdown fences that come along when a list is copied from a chat.
type unfenced struct{ table }

func (u unfenced) next() (row, error) {
	for {
		r, err := u.table.next()
		if err != nil || !strings.HasPrefix(r.cell(0), "```") || len(r.filled()) > 1 {
			return r, err
		}
	}
}

func (r *Reader) openTable(t table) error {
	rows := unfenced{t}
	head, err := readHead(rows)
	if err != nil {
		return err
	}
	if len(head) == 0 {
		return empty(r.opts.Subject)
	}
	l, err := findLayout(head, r.opts)
	if err != nil {
		return err
	}
	if lostDigits(values(head[l.header+1:], l.column)) {
		return head[l.header+1].at.refuse("every %s is zeros after its 15th digit, as when a spreadsheet has rounded long numbers; %s, or send them as JSON if they are right", r.opts.Subject, formatAsText)
	}
	c := &column{layout: l, opts: r.opts, rest: rows, ahead: head[l.header+1:], notes: &r.notes}
	if l.header >= 0 {
		c.names, c.titles = head[l.header].cells, head[:l.header]
		c.name = head[l.header].cell(l.column)
		for _, title := range head[:l.header] {
			r.notes.at(title.at, skippedTitle)
		}
	}
	r.column = legible(c.name)
	if r.column == "" && len(filledColumns(head)) > 1 {
		r.column = strconv.Itoa(l.column + 1)
	}
	c.width = maxColumns
	if _, isText := t.(*delimited); isText {
		c.width = widthOf(head, l)
	}
	r.list = c
	return nil
}

// widthOf returns how many cells a row may fill. More mean a delimiter inside a
// cell, which has cut the code short or moved another cell into its place.
func widthOf(head []row, l layout) int {
	if l.header >= 0 && l.column == 0 && len(head[l.header].filled()) > 1 {
		return maxColumns
	}
	if l.header >= 0 && !l.chosen {
		return len(head[l.header].cells)
	}
	return slices.Max(filledColumns(head)) + 1
}
