package codefile

import (
	"errors"
	"io"
	"slices"
	"strings"
)

// The warnings about single rows.
const (
	skippedTitle  = "Text above the header was left out"
	skippedHeader = "A repeated header was left out"
	skippedEmpty  = "A row with nothing in the chosen column was left out"
	skippedTotal  = "A last row that reads like a total was left out"
	oddSpace      = "An entry has a space in it, unlike the first; check that it is not a note or a total"
	oddTotal      = "An entry reads like the label of a total, and was kept"
	oddDate       = "An entry looks like a date that a spreadsheet made of it, and was kept"
	oddDelimiter  = "An entry has a comma, semicolon or bar in it and was kept whole"
	oddApostrophe = "An entry starts with an apostrophe, which was kept; spreadsheets and CSV exports add one to mark text"
)

const maxTitleBytes = 512

// A column is the list of codes in a table.
type column struct {
	layout
	opts   Options
	rest   table
	ahead  []row    // read from rest but not yet used
	names  []string // the header row; nil without one
	name   string
	titles []row // above the header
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
		if c.resemblesTitle(r) {
			r = r.clone() // looking ahead reuses its cells
			if joined, err := c.headerFollows(); err != nil {
				return Code{}, err
			} else if joined {
				c.notes.at(r.at, skippedTitle)
				continue
			}
		}
		if isTotal(r.cell(c.column)) && hasDigit(c.first) {
			r = r.clone()
			if more, err := c.lookAhead(0); err != nil {
				return Code{}, err
			} else if !more {
				c.notes.at(r.at, skippedTotal)
				return Code{}, io.EOF
			}
		}
		if r.cell(c.column) == "" {
			c.notes.at(r.at, skippedEmpty)
		} else if at := c.headerColumn(r); at >= 0 {
			c.column = at // the second of two joined files may order its columns otherwise
			c.notes.at(r.at, skippedHeader)
		} else {
			return c.code(r)
		}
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

// resemblesTitle reports whether r is a phrase, alone in its row, that shares a
// word with one of the file's titles.
func (c *column) resemblesTitle(r row) bool {
	text := r.cell(c.column)
	if len(c.titles) == 0 || !hasSpace(text) || len(text) > maxTitleBytes || len(r.filled()) > 1 {
		return false
	}
	words := strings.Fields(text)
	return slices.ContainsFunc(c.titles, func(title row) bool {
		return slices.ContainsFunc(words, func(word string) bool { return len(word) > 2 && strings.Contains(title.cell(c.column), word) })
	})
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
		if more, err := c.lookAhead(i); err != nil || !more {
			return false, err
		}
		if c.headerColumn(c.ahead[i]) >= 0 {
			return true, nil
		}
	}
	return false, nil
}

// lookAhead reports whether there is a row ahead[i], given those before it.
func (c *column) lookAhead(i int) (bool, error) {
	if i < len(c.ahead) {
		return true, nil
	}
	r, err := c.rest.next()
	if errors.Is(err, io.EOF) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	c.ahead = append(c.ahead, r.clone())
	return true, nil
}

func isTotal(text string) bool {
	return text == "Total" || text == "TOTAL" || text == "Sum" || text == "Summe" || text == "合计"
}

func (c *column) code(r row) (Code, error) {
	text := r.cell(c.column)
	if len(r.cells) > c.width && slices.ContainsFunc(r.cells[c.width:], isFilled) {
		return Code{}, r.at.refuse("the row has %d cells where %d were expected; put quotes round a cell that holds the delimiter, or choose with ?column=", len(r.cells), c.width)
	}
	if flaw := r.flaw(c.column, c.opts.Subject); flaw != "" {
		return Code{}, r.at.refuse("%s", flaw)
	}
	if c.first == "" {
		c.first = text
	}
	if code, ok := strings.CutSuffix(text, c.name); ok && hasLower(c.name) && !hasLower(code) && !hasLower(c.first) {
		return Code{}, r.at.refuse("%s ends in the header, as when two files are joined without a line break between them", quote(text))
	}
	if warning := c.oddity(text, r); warning != "" {
		c.notes.at(r.at, warning)
	}
	return Code{Text: text, Line: r.at.number}, nil
}

func (c *column) oddity(text string, r row) string {
	switch {
	case text[0] == '\'':
		return oddApostrophe
	case isTotal(text):
		return oddTotal
	case looksLikeDate(text):
		return oddDate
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
