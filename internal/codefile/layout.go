package codefile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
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
	position, byPosition := opts.position()
	header := findHeader(head, opts)
	switch {
	case byPosition && !slices.Contains(filledColumns(head), position):
		return layout{}, invalid("?column=%s is empty or missing. The columns, counted from 1, are %s.", opts.Column, candidates(topRow(head)))
	case opts.Column != "" && !byPosition && opts.headerIs(false):
		return layout{}, invalid("With ?header=false, ?column= takes a position counted from 1.")
	case opts.Column != "" && !byPosition && header < 0:
		return layout{}, invalid("No column is named %s. Give ?column= one of %s.", quote(opts.Column), candidates(topRow(head)))
	case header >= 0:
		return layoutUnder(head, header, opts)
	}
	if !byPosition {
		columns := filledColumns(head)
		if len(columns) > 1 {
			return layout{}, whichColumn(topRow(head), topRow(head).filled(), opts.Subject)
		}
		position = columns[0]
	}
	header, err := guessHeader(head, position, opts)
	return layout{header: header, column: position, chosen: byPosition}, err
}

// findHeader returns the row that names the wanted column, or -1.
func findHeader(head []row, opts Options) int {
	if opts.headerIs(false) {
		return -1
	}
	_, byPosition := opts.position()
	named := opts.Column != "" && !byPosition
	found := -1
	for i, r := range head {
		switch {
		case found >= 0 && len(head[found].filled()) > 1:
			return found
		case columnsNamed(r.cells, opts) == nil:
		case found < 0 && (named || i == 0 || !followsData(head, i)):
			found = i
		case found >= 0 && len(r.filled()) > 1 && !slices.ContainsFunc(r.cells, hasDigit):
			return i // the earlier one was a title, such as "Vouchers"
		}
	}
	return found
}

// followsData reports whether row i of a table with several columns comes after
// one as full as itself: then a cell such as "voucher" is a value.
func followsData(head []row, i int) bool {
	n := len(head[i].filled())
	above := head[i-1]
	return n > 1 && len(above.filled()) >= n && above.at.number == head[i].at.number-1 && slices.ContainsFunc(head[i].cells, hasDigit)
}

// layoutUnder picks the column under a recognised header.
func layoutUnder(head []row, header int, opts Options) (layout, error) {
	l := layout{header: header, chosen: opts.Column != ""}
	columns := columnsNamed(head[header].cells, opts)
	if position, ok := opts.position(); ok {
		columns = []int{position}
	}
	if len(columns) > 1 {
		return layout{}, whichColumn(head[header], columns, opts.Subject)
	}
	l.column = columns[0]
	if _, byPosition := opts.position(); opts.Header != nil || l.chosen && !byPosition {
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

// guessHeader decides whether a column without a known header has one at all.
func guessHeader(head []row, column int, opts Options) (int, error) {
	if opts.headerIs(false) {
		return -1, nil
	}
	top := slices.IndexFunc(head, func(r row) bool { return r.cell(column) != "" })
	if opts.headerIs(true) {
		return max(top, topIndex(head)), nil
	}
	first, below := head[top].cell(column), values(head[top+1:], column)
	wordsOnly := len(head[top].filled()) > 1 && !slices.ContainsFunc(head[top].cells, hasDigit)
	switch {
	case opts.Subject.rank(first) == generic && (hasLower(first) || standsOut(first, below)):
		return top, nil
	case !standsOut(first, below) && topIndex(head) <= top:
		return -1, nil
	case wordsOnly || opts.Subject == Codes && strings.HasSuffix(strings.ToLower(first), " code"):
		return top, nil
	}
	return 0, maybeHeader(head[top], column, opts.Subject)
}

// readsAsHeader tells "Promo code" from PROMOCODE, which may well be one.
func readsAsHeader(text string) bool {
	return hasLower(text) || hasSpace(text) || !isASCII(text) || text == "CODE" || strings.HasSuffix(text, "_CODE")
}

// standsOut reports whether first is more like words than like the values below
// it. A random code may lack digits by chance, but then it has their length.
func standsOut(first string, below []string) bool {
	initial, _ := utf8.DecodeRuneInString(legible(first))
	if len(below) == 0 || !unicode.IsLetter(initial) && initial != '#' {
		return false
	}
	none := func(has func(string) bool) bool { return !slices.ContainsFunc(below, has) }
	if hasSpace(first) && 2*len(indexes(below, hasSpace)) < len(below) {
		return true
	}
	if hasDigit(first) {
		return false
	}
	numbered := 2*len(indexes(below, hasDigit)) > len(below)
	ownLength := none(func(v string) bool { return len(v) == len(first) })
	uniform := len(below) >= 3 && none(func(v string) bool { return len(v) != len(below[0]) })
	switch {
	case !isASCII(first):
		return none(func(v string) bool { return !isASCII(v) }) || numbered && ownLength
	case hasLower(first) && none(hasLower):
		return numbered || ownLength
	default:
		return numbered && ownLength && (uniform || hasLower(first))
	}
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
