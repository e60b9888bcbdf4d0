package codefile

import (
	"cmp"
	"errors"
	"io"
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
	cells  []string       // cleaned
	flaws  map[int]string // by column, why the cell could not be an entry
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
		return notUTF8
	}
	return subject.flaw(r.cells[column])
}

func (r *row) add(cell, flaw string) {
	if flaw != "" {
		if r.flaws == nil {
			r.flaws = make(map[int]string)
		}
		r.flaws[len(r.cells)] = flaw
	}
	r.cells = append(r.cells, cell)
}

func isFilled(cell string) bool { return cell != "" }

// nextFilled passes over blank rows, and the Markdown fences that come along when a list is copied from a chat.
func nextFilled(t table) (row, error) {
	for {
		r, err := t.next()
		if err != nil || !r.blank() && (!strings.HasPrefix(r.cell(0), "```") || len(r.filled()) > 1 || r.at.unit == "item") {
			return r, err
		}
	}
}

// readHead returns the first rows, also when an error ends them.
func readHead(t table) ([]row, error) {
	var head []row
	for size := 0; len(head) < headRows && size < headBytes; {
		r, err := nextFilled(t)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return head, err
		}
		head = append(head, r)
		for _, cell := range r.cells {
			size += 1 + len(cell)
		}
	}
	return head, nil
}

func (r *Reader) openTable(t table) error {
	head, err := readHead(t)
	if err != nil || len(head) == 0 {
		return cmp.Or(err, empty(r.opts.Subject))
	}
	l, err := findLayout(head, r.opts)
	if err != nil {
		return err
	}
	r.rest, r.ahead, r.index = t, head[l.header+1:], l.column
	r.literal = r.opts.headerIs(false)
	if l.header >= 0 {
		r.names, r.titles = head[l.header].cells, head[:l.header]
		r.defused = isOwnExport(r.names)
		r.literal = r.defused
	}
	for _, title := range r.titles {
		r.notes.at(title.at, skippedTitle)
	}
	if err := r.useColumns(head); err != nil {
		return err
	}
	if _, isText := t.(*delimited); isText {
		r.width = widthOf(head, l, len(r.also) > 0)
	} else {
		r.defused = false
	}
	return nil
}

// widthOf returns how many cells a row may fill, or zero for any number. More mean a delimiter
// inside a cell, which has cut it short or moved another into its place.
func widthOf(head []row, l layout, others bool) int {
	switch {
	case l.header >= 0 && l.column == 0 && !others && len(head[l.header].filled()) > 1:
		return 0
	case l.header >= 0 && (others || !l.chosen):
		return len(head[l.header].cells)
	case l.header < 0 && others:
		return len(head[0].cells)
	default:
		return slices.Max(filledColumns(head)) + 1
	}
}
