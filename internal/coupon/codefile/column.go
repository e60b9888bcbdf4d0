package codefile

import (
	"cmp"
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
	oddZeros      = "An entry ends in many zeros, as when a spreadsheet has rounded it, and was kept"
	oddCapitals   = "An address has capitals, and user ids are compared exactly: it matches only a user whose id has the same ones"
	oddApostrophe = "An entry starts with an apostrophe, which was kept; spreadsheets and CSV exports add one to mark text"
)

const maxTitleBytes = 512

// A column is the list of entries in a table.
type column struct {
	opts    Options
	rest    table
	ahead   []row // read from rest but not yet used
	index   int
	headed  int      // where it is in the header
	names   []string // the header row; nil without one
	titles  []row    // above the header
	width   int
	literal bool // no row is taken for a header or a total
	defused bool // one of our own CSV exports
	also    []int
	label   string
	ignored []string

	first    string // entry
	rounding rounding
	notes    notes
}

func (c *column) next() (Entry, error) {
	for {
		if more, err := c.lookAhead(0); !more {
			return Entry{}, cmp.Or(err, io.EOF)
		}
		r := c.ahead[0]
		c.ahead = c.ahead[1:]
		why, err := c.skips(r)
		if err != nil {
			return Entry{}, err
		}
		if why == "" {
			return c.entry(r)
		}
		c.notes.at(r.at, why)
	}
}

// skips returns why a row holds no entry, or "".
func (c *column) skips(r row) (why string, err error) {
	text := r.cell(c.index)
	switch {
	case text == "":
		return skippedEmpty, nil
	case c.literal && (c.names == nil || !slices.Equal(r.cells, c.names)):
		return "", nil
	case c.resemblesTitle(r):
		if joined, err := c.headerFollows(); joined || err != nil {
			return skippedTitle, err
		}
	case isTotal(text) && (hasDigit(c.first) || c.opts.Subject == Balances):
		if more, err := c.lookAhead(0); !more {
			return skippedTotal, err
		}
	}
	at := c.headerColumn(r)
	if at < 0 {
		return "", nil
	}
	c.index = at // the second of two joined files may order its columns otherwise
	if len(c.also) > 0 && c.names != nil {
		c.also, err = findAlso(r.cells, len(r.cells), c.opts)
	}
	return skippedHeader, err
}

func (c *column) name() string { return row{cells: c.names}.cell(c.headed) }

// resemblesTitle reports whether r is a phrase, alone in its row, that shares a
// word with one of the file's titles.
func (c *column) resemblesTitle(r row) bool {
	text := r.cell(c.index)
	if len(c.titles) == 0 || !hasSpace(text) || len(text) > maxTitleBytes || len(r.filled()) > 1 {
		return false
	}
	words := strings.Fields(text)
	return slices.ContainsFunc(c.titles, func(title row) bool {
		return slices.ContainsFunc(words, func(word string) bool { return len(word) > 2 && strings.Contains(title.cell(c.index), word) })
	})
}

// headerColumn returns where the code is if r is a header again, or else -1.
func (c *column) headerColumn(r row) int {
	text := r.cell(c.index)
	switch {
	case c.name() != "" && text == c.name():
		return c.index
	case text == "" || hasDigit(text) || c.opts.Subject == Balances && balanceColumn(r.cells) < 0:
		return -1
	case slices.Contains(c.names, text):
		return slices.Index(r.cells, c.name())
	case readsAsHeader(text) && c.opts.Subject.rank(text) == certain:
		return c.index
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
	r, err := nextFilled(c.rest)
	if errors.Is(err, io.EOF) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	c.ahead = append(c.ahead, r)
	return true, nil
}

func isTotal(text string) bool {
	return text == "Total" || text == "TOTAL" || text == "Sum" || text == "Summe" || text == "合计"
}

func (c *column) entry(r row) (Entry, error) {
	if c.defused {
		for i, cell := range r.cells {
			r.cells[i] = undefuse(cell)
		}
	}
	text := r.cell(c.index)
	if c.width > 0 && len(r.cells) > c.width && slices.ContainsFunc(r.cells[c.width:], isFilled) {
		return Entry{}, r.at.refuse("the row has %d cells where %d were expected; put quotes round a cell that holds the delimiter, or choose with ?column=", len(r.cells), c.width)
	}
	if flaw := r.flaw(c.index, c.opts.Subject); flaw != "" {
		return Entry{}, r.at.refuse("%s", flaw)
	}
	c.first = cmp.Or(c.first, text)
	if code, ok := strings.CutSuffix(text, c.name()); ok && !c.literal && hasLower(c.name()) && !hasLower(code) && !hasLower(c.first) {
		return Entry{}, r.at.refuse("%s ends in the header, as when two files are joined without a line break between them", quote(text))
	}
	if warning := c.oddity(text, r); warning != "" {
		c.notes.at(r.at, warning)
	}
	c.rounding.see(text, r.at)
	cells, err := c.cells(r)
	return Entry{Text: text, Cells: cells, Line: r.at.number}, err
}

func (c *column) oddity(text string, r row) string {
	switch {
	case c.opts.Subject != Codes && strings.Contains(text, "@") && text != strings.ToLower(text):
		return oddCapitals
	case r.at.unit == "item":
		return ""
	case text[0] == '\'':
		return oddApostrophe
	case isTotal(text):
		return oddTotal
	case looksLikeDate(text):
		return oddDate
	case endsInZeros(text):
		return oddZeros
	case hasSpace(text) && !hasSpace(c.first):
		return oddSpace
	case len(r.cells) == 1 && strings.ContainsAny(text, ",;|"):
		return oddDelimiter
	}
	return ""
}
