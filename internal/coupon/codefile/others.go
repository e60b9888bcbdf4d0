package codefile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxCellBytes = 1024
	missing      = "\x00" // the cell of a field that a JSON record lacks
)

// useColumns finds the further columns that were asked for, and names the rest.
func (c *column) useColumns(head []row) (err error) {
	filled := filledColumns(append(head, row{cells: c.names}))
	c.headed, c.ignored = c.index, []string{}
	width := slices.Max(filled) + 1
	if c.opts.Subject == Balances {
		width = len(head[0].cells) // a wider row further down is refused by its line
	}
	c.also, err = findAlso(c.names, width, c.opts)
	for _, i := range filled {
		label := cmp.Or(legible(row{cells: c.names}.cell(i)), strconv.Itoa(i+1))
		if i == c.index && (len(filled) > 1 || c.name() != "") {
			c.label = label
		} else if i != c.index && !slices.Contains(c.also, i) {
			c.ignored = append(c.ignored, label)
		}
	}
	return err
}

func findAlso(header []string, width int, opts Options) (columns []int, err error) {
	if opts.Subject == Balances {
		if header == nil && width == 2 {
			return []int{1}, nil
		}
		if at := balanceColumn(header); at >= 0 {
			return []int{at}, nil
		}
		return nil, invalid("The file must have two columns, like u1,50, or a header that names user_id and balance.")
	}
	for _, name := range opts.Also {
		found := columnsNamed(header, Options{Column: name})
		if at, byPosition := position(name); byPosition {
			found = slices.DeleteFunc([]int{at}, func(at int) bool { return at < 0 || at >= width })
		}
		if len(found) != 1 {
			return nil, invalid("%d columns are named %s. The header has %s; a column can also be given by its position from 1.",
				len(found), quote(name), cmp.Or(candidates(row{cells: header}), "no names"))
		}
		columns = append(columns, found[0])
	}
	return columns, nil
}

// cells returns a row's further cells. They may be any text that has come through whole.
func (c *column) cells(r row) (cells []string, err error) {
	for _, i := range c.also {
		cell, flaw := r.cell(i), ""
		switch {
		case cell == "" || cell == missing:
			cell = ""
		case r.legacy && !isASCII(cell), !utf8.ValidString(cell), strings.Contains(cell, missing):
			flaw = notUTF8
		case len(cell) > maxCellBytes:
			flaw = "it has more than " + strconv.Itoa(maxCellBytes) + " bytes"
		case r.flaws[i] == lostDigits, cellError.MatchString(cell), scientific.MatchString(cell):
			flaw = "a spreadsheet has left " + quote(cell) + " of it; " + formatAsText
		}
		if flaw != "" {
			return nil, r.at.refuse("in column %d, %s", i+1, flaw)
		}
		cells = append(cells, cell)
	}
	return cells, nil
}
