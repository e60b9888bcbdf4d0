package codefile

import (
	"cmp"
	"slices"
	"strconv"
)

// A field is a column that is read.
type field struct {
	kind  Kind
	index int
	name  string // in the header
	first string // of its cells that are filled
}

// Named returns the columns that have a name, or a position from 1.
func (rd *Reader) Named(name string) []int {
	if allDigits(name) {
		return columnsNamed(rd.topRow.cells, Options{Column: name})
	}
	return columnsNamed(rd.Header, Options{Column: name})
}

// Use adds a column to the Cells of each record. Unless there is one candidate, it asks for a choice with a query parameter.
func (rd *Reader) Use(kind Kind, candidates []int, question, parameter string) error {
	if len(candidates) != 1 {
		return which(question, parameter, rd.topRow, candidates)
	}
	name := row{cells: rd.Header}.cell(candidates[0])
	if kind == Kept && isPIN(name) {
		kind = pinKind
	}
	rd.others = append(rd.others, field{kind: kind, index: candidates[0], name: name})
	return nil
}

// Unused returns the columns that hold something and are not read.
func (rd *Reader) Unused() []int {
	return slices.DeleteFunc(slices.Clone(rd.filled), func(i int) bool {
		return i == rd.index || slices.ContainsFunc(rd.others, func(f field) bool { return f.index == i })
	})
}

// Labels names columns by their headers, else by their positions.
func (rd *Reader) Labels(columns ...int) []string {
	labels := []string{}
	for _, i := range columns {
		labels = append(labels, cmp.Or(row{cells: rd.Header}.cell(i), strconv.Itoa(i+1)))
	}
	return labels
}

// Column returns the label of the records' column, or "" for a plain list.
func (rd *Reader) Column() string {
	if rd.name == "" && len(rd.filled) == 1 {
		return ""
	}
	return cmp.Or(rd.name, strconv.Itoa(rd.index+1))
}
