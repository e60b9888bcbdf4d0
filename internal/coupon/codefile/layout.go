package codefile

import (
	"fmt"
	"slices"
	"strings"
)

// maxCandidates bounds the columns that a refusal lists.
const maxCandidates = 20

// A layout says where in a table the codes are.
type layout struct {
	header int // index into the head; -1 without one
	column int
	chosen bool // by the caller
}

// findLayout decides from a table's head, and refuses rather than guess.
func findLayout(head []row, opts Options) (layout, error) {
	index, byPosition := position(opts.Column)
	header := findHeader(head, opts)
	switch {
	case byPosition && !slices.Contains(filledColumns(head), index):
		return layout{}, invalid("?column=%s is empty or missing. The columns, counted from 1, are %s.", opts.Column, candidates(topRow(head)))
	case opts.byName() && opts.headerIs(false):
		return layout{}, invalid("With ?header=false, ?column= takes a position counted from 1.")
	case opts.byName() && header < 0:
		return layout{}, invalid("No column is named %s. Give ?column= one of %s.", quote(opts.Column), candidates(topRow(head)))
	case header >= 0:
		return layoutUnder(head, header, opts)
	case opts.Subject == Balances:
		return layout{header: -1}, nil
	}
	if !byPosition {
		columns := filledColumns(head)
		if len(columns) > 1 && len(head) == 1 {
			return layout{}, invalid("The file is one row, with %s. Put each %s on a line of its own, or choose with ?column=.", candidates(head[0]), opts.Subject)
		}
		if len(columns) > 1 {
			return layout{}, whichColumn(topRow(head), topRow(head).filled(), opts.Subject)
		}
		index = columns[0]
	}
	header, err := guessHeader(head, index, opts)
	return layout{header: header, column: index, chosen: byPosition}, err
}

// findHeader returns the row that names the wanted column, or -1.
func findHeader(head []row, opts Options) int {
	if opts.headerIs(false) {
		return -1
	}
	found := -1
	for i, r := range head {
		columns := columnsNamed(r.cells, opts)
		if columns == nil || opts.Subject == Balances && balanceColumn(r.cells) < 0 || !opts.byName() && isData(head, i, columns[0], opts.Subject) {
			continue
		}
		if len(r.filled()) > 1 {
			return i // any earlier match was a title, such as "Vouchers"
		}
		if found < 0 {
			found = i
		}
	}
	return found
}

// isData reports whether a word such as "voucher" in row i of a table with
// several columns is a value, as under "Type", rather than a header.
func isData(head []row, i, column int, subject Subject) bool {
	r, width := head[i], len(head[i].filled())
	if width == 1 || !slices.ContainsFunc(r.cells, hasDigit) {
		return false
	}
	afterPeer := i > 0 && len(head[i-1].filled()) >= width && head[i-1].at.number == r.at.number-1
	repeated := i+1 < len(head) && head[i+1].cell(column) == r.cells[column]
	return afterPeer || repeated || subject.rank(r.cells[column]) == likely
}

// layoutUnder picks the column under a recognised header.
func layoutUnder(head []row, header int, opts Options) (layout, error) {
	l := layout{header: header, chosen: opts.Column != ""}
	columns := columnsNamed(head[header].cells, opts)
	if index, ok := position(opts.Column); ok {
		columns = []int{index}
	}
	if len(columns) > 1 {
		return layout{}, whichColumn(head[header], columns, opts.Subject)
	}
	l.column = columns[0]
	if opts.Header != nil || opts.byName() {
		return l, nil
	}
	name, below := head[header].cell(l.column), values(head[header+1:], l.column)
	alone := len(head[header].filled()) == 1
	if alone && opts.Subject.rank(name) < certain && !readsAsHeader(name) && len(below) > 0 && !slices.ContainsFunc(below, hasDigit) {
		return layout{}, maybeHeader(head[header], l.column, opts.Subject) // COUPON, above SUMMER and WELCOME
	}
	for i, r := range head[:header] {
		if !isTitle(r, head[i+1], head[header], l.column, below) {
			return layout{}, r.at.refuse("%s may be a %s, yet %s looks like a header; add ?header=true to start below that header, or ?header=false to read every row",
				quote(legible(r.cell(l.column))), opts.Subject, head[header].at)
		}
	}
	return l, nil
}

// isTitle reports whether a row above the header is safe to leave out.
func isTitle(r, next, header row, column int, below []string) bool {
	text := r.cell(column)
	return text == "" || hasSpace(text) || len(r.filled()) < len(header.filled()) ||
		!hasDigit(text) && next.at.number > r.at.number+1 || standsOut(text, below) || strings.HasSuffix(text, ":")
}

func values(rows []row, column int) []string {
	var found []string
	for _, r := range rows {
		if text := r.cell(column); text != "" {
			found = append(found, text)
		}
	}
	return found
}

// filledColumns returns the columns that hold anything, in order.
func filledColumns(rows []row) []int {
	var columns []int
	for _, r := range rows {
		columns = append(columns, r.filled()...)
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// topIndex finds the first row that is no mere title: in a table of several
// columns, the first to fill more than one.
func topIndex(head []row) int {
	return max(0, slices.IndexFunc(head, func(r row) bool { return len(r.filled()) > 1 }))
}

func topRow(head []row) row { return head[topIndex(head)] }

func candidates(r row) string { return listColumns(r, r.filled()) }

func listColumns(r row, columns []int) string {
	var names []string
	for _, i := range columns[:min(len(columns), maxCandidates)] {
		names = append(names, fmt.Sprintf("%s (%d)", quote(legible(r.cells[i])), i+1))
	}
	if more := len(columns) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

func whichColumn(r row, columns []int, subject Subject) error {
	return invalid("Which column holds the %ss? At %s there are %s. Choose with ?column=, by name or number.", subject, r.at, listColumns(r, columns))
}

func maybeHeader(r row, column int, subject Subject) error {
	return r.at.refuse("%s may be a header rather than a %s; add ?header=true to leave it out, or ?header=false to keep it", quote(legible(r.cell(column))), subject)
}
