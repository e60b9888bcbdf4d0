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
	at    place
	cells []string       // cleaned
	flaws map[int]string // by column, why a sheet's cell could not be a code
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (r row) blank() bool { return !slices.ContainsFunc(r.cells, isFilled) }

func (r row) filled() []int { return indexes(r.cells, isFilled) }

func (r row) clone() row { return row{at: r.at, cells: slices.Clone(r.cells), flaws: r.flaws} }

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

func (r *Reader) openTable(t table) error {
	head, err := readHead(t)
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
	c := &column{layout: l, opts: r.opts, rest: t, ahead: head[l.header+1:], notes: &r.notes}
	if l.header >= 0 {
		c.names, c.titles = head[l.header].cells, l.header
		c.name = head[l.header].cell(l.column)
		for _, title := range head[:l.header] {
			r.notes.at(title.at, skippedTitle)
		}
	}
	if r.column = legible(c.name); r.column == "" && len(filledColumns(head)) > 1 {
		r.column = strconv.Itoa(l.column + 1)
	}
	c.width = widthOf(head, l)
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

const (
	skippedTitle  = "Text above the header was left out"
	skippedHeader = "A repeated header was left out"
	skippedEmpty  = "A row with nothing in the chosen column was left out"
	oddSpace      = "An entry has a space in it, unlike the first; check that it is not a note or a total"
	oddDelimiter  = "An entry has a comma, semicolon or bar in it and was kept whole"
	oddApostrophe = "An entry starts with an apostrophe, which was kept; spreadsheets and CSV exports add one to mark text"
)

// A column is the list of codes in a table.
type column struct {
	layout
	opts   Options
	rest   table
	ahead  []row    // read from rest but not yet used
	names  []string // the header row; nil without one
	name   string
	titles int // rows above the header
	width  int
	first  string // the first code
	notes  *notes
}

func (c *column) next() (Code, error) {
	for {
		r, err := c.nextRow()
		if err != nil {
			return Code{}, err
		}
		if c.titles > 0 && hasSpace(r.cell(c.column)) && len(r.filled()) == 1 {
			r = r.clone() // looking ahead reuses its cells
		}
		skipped, err := c.skip(r)
		if err != nil {
			return Code{}, err
		}
		if skipped == "" {
			return c.code(r)
		}
		c.notes.at(r.at, skipped)
	}
}

func (c *column) nextRow() (row, error) {
	if len(c.ahead) == 0 {
		return c.rest.next()
	}
	r := c.ahead[0]
	c.ahead = c.ahead[1:]
	return r, nil
}

// skip returns the warning under which a row is left out, or "".
func (c *column) skip(r row) (string, error) {
	text := r.cell(c.column)
	if text == "" && r.flaws[c.column] == "" {
		return skippedEmpty, nil
	}
	if at := c.headerColumn(r); at >= 0 {
		c.column = at // the second of two joined files may order its columns otherwise
		return skippedHeader, nil
	}
	if c.titles > 0 && hasSpace(text) && len(r.filled()) == 1 {
		if title, err := c.headerFollows(); title || err != nil {
			return skippedTitle, err
		}
	}
	return "", nil
}

// headerColumn returns where the code is if r is a header again, or else -1.
func (c *column) headerColumn(r row) int {
	text := r.cell(c.column)
	switch {
	case c.name != "" && text == c.name:
		return c.column
	case text == "" || hasDigit(text) || c.opts.headerIs(false):
		return -1
	case slices.Contains(c.names, text):
		return slices.Index(r.cells, c.name)
	case readsAsHeader(text) && c.opts.Subject.rank(text) == certain:
		return c.column
	}
	return -1
}

// headerFollows reports whether a header comes within as many rows as the first
// one had titles, which makes the present row the title of a joined file.
func (c *column) headerFollows() (bool, error) {
	for i := range c.titles {
		if i == len(c.ahead) {
			r, err := c.rest.next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return false, err
			}
			c.ahead = append(c.ahead, r.clone())
		}
		if c.headerColumn(c.ahead[i]) >= 0 {
			return true, nil
		}
	}
	return false, nil
}

func (c *column) code(r row) (Code, error) {
	text := r.cell(c.column)
	if r.at.unit == "line" && len(r.cells) > c.width && slices.ContainsFunc(r.cells[c.width:], isFilled) {
		return Code{}, r.at.refuse("the row has %d cells where %d were expected; put quotes round a cell that holds the delimiter, or choose with ?column=", len(r.cells), c.width)
	}
	flaw := r.flaws[c.column]
	if flaw == "" {
		flaw = c.opts.Subject.flaw(text)
	}
	if flaw != "" {
		return Code{}, r.at.refuse("%s", flaw)
	}
	if c.first == "" {
		c.first = text
	}
	if warning := c.oddity(text, r); warning != "" {
		c.notes.at(r.at, warning)
	}
	return Code{Text: text, Line: r.at.number}, nil
}

func (c *column) oddity(text string, r row) string {
	if text[0] == '\'' {
		return oddApostrophe
	}
	for i := range len(text) {
		switch text[i] {
		case ' ':
			if !strings.Contains(c.first, " ") {
				return oddSpace
			}
		case ',', ';', '|':
			if len(r.cells) == 1 {
				return oddDelimiter
			}
		}
	}
	return ""
}
