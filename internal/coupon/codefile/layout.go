package codefile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"doorbuster/internal/kit/problem"
)

// maxCandidates bounds the columns that a refusal lists.
const maxCandidates = 50

// A layout says where in a table the codes are.
type layout struct {
	header int // index into the head; -1 without one
	column int
	chosen bool // by the caller
}

// findLayout decides from a table's head, and refuses rather than guess.
func findLayout(head []row, opts Options) (l layout, err error) {
	header, top, filled := findHeader(head, opts), head[topIndex(head)], filledColumns(head)
	number, _ := strconv.Atoi(opts.Column)
	l = layout{header: -1, column: number - 1, chosen: opts.Column != ""}
	switch {
	case opts.byName() && opts.headerIs(false):
		return l, invalid("With {?header=false}, {?column=} takes a position counted from 1.")
	case opts.byName() && header < 0, allDigits(opts.Column) && !slices.Contains(filled, l.column):
		return l, which("There is no column "+quote(opts.Column)+".", "column", top, nil)
	case header >= 0:
		return layoutUnder(head, header, opts)
	case l.chosen:
	case len(filled) == 1 || opts.Subject == Balances && len(top.filled()) == 2:
		l.column = top.filled()[0]
	case len(head) == 1:
		return l, which("The file is one row; put each "+opts.Subject.String()+" on a line of its own, unless one column has them.", "column", top, nil)
	default:
		return l, whichColumn(top, nil, opts.Subject)
	}
	if opts.headerIs(true) || opts.Header == nil && (opts.Subject != Balances || !slices.ContainsFunc(head[0].cells, hasDigit)) {
		l.header, err = guessHeader(head, l.column, opts)
	}
	return l, err
}

// findHeader returns the row that names the wanted column, or -1.
func findHeader(head []row, opts Options) int {
	if opts.headerIs(false) {
		return -1
	}
	if !opts.byName() {
		opts.Column = "" // a position does not tell a header from any other row
	}
	found := -1
	for i, r := range head {
		columns := columnsNamed(r.cells, opts)
		if columns == nil || opts.Subject == Balances && len(r.filled())-len(indexes(r.cells, allDigits)) < 2 || !opts.byName() && isData(head, i, columns[0], opts.Subject) {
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
	if below := values(head[i+1:], column); 2*len(indexes(below, func(v string) bool { return hasDigit(v) || strings.Contains(v, "@") })) > len(below) {
		return false // records follow, so the digit is in a header such as Address1
	}
	afterPeer := i > 0 && len(head[i-1].filled()) >= width && head[i-1].at.number == r.at.number-1
	repeated := i+1 < len(head) && head[i+1].cell(column) == r.cells[column]
	return afterPeer || repeated || subject == Codes && subject.rank(r.cells[column]) == likely
}

// layoutUnder picks the column under a recognised header.
func layoutUnder(head []row, header int, opts Options) (layout, error) {
	l := layout{header: header, chosen: opts.Column != ""}
	columns := columnsNamed(head[header].cells, opts)
	if len(columns) != 1 {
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
			return layout{}, r.at.refuse("%s may be a %s, yet %s looks like a header; choose {?header=true} to start below that header, or {?header=false} to read every row",
				quote(r.cell(l.column)), opts.Subject, head[header].at)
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

func values(rows []row, column int) (found []string) {
	for _, r := range rows {
		if text := r.cell(column); text != "" {
			found = append(found, text)
		}
	}
	return found
}

// filledColumns returns the columns that hold anything, in order.
func filledColumns(rows []row) (columns []int) {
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

// which asks the caller to choose with a parameter among some columns, or else among all of a row.
func which(question, parameter string, r row, columns []int) error {
	if len(columns) < 2 {
		columns = r.filled()
	}
	var names []string
	v := problem.Values{Finding: question, Count: int64(len(columns))}
	for _, i := range columns[:min(len(columns), maxCandidates)] {
		v.Columns = append(v.Columns, problem.Column{Position: i + 1, Name: fmt.Sprintf("%.40s", legible(r.cells[i]))})
		names = append(names, fmt.Sprintf("%s (%d)", quote(r.cells[i]), i+1))
	}
	return invalid("%s At %s there are %s. Choose with %s, by name or number.", question, r.at, strings.Join(names, ", "), problem.Param(parameter, "")).
		Coded("which_column", parameter).With(v)
}

func whichColumn(r row, columns []int, subject Subject) error {
	return which("Which column holds the "+subject.String()+"s?", "column", r, columns)
}

func maybeHeader(r row, column int, subject Subject) error {
	return r.at.refuse("%s may be a header rather than a %s; choose {?header=true} to leave it out, or {?header=false} to keep it", quote(r.cell(column)), subject)
}
