// Package formula keeps a spreadsheet from running the cells of a CSV export as formulas, and undoes that when the export is uploaded again.
package formula

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	formulaStarts = "=+-@＝＋－＠"
	// A spreadsheet set to split on something other than the comma ignores our
	// quotes, and starts a cell after any of these.
	cellBreaks = ";\t\r\n"
)

// Defuse puts an apostrophe wherever a spreadsheet could start a formula in a cell of a CSV export.
func Defuse(cell string) string {
	return atFormulas(cell, func(rest string) string { return "'" + rest })
}

// Restore returns the cell that Defuse was given.
func Restore(cell string) string {
	return atFormulas(cell, func(rest string) string { return strings.TrimPrefix(rest, "'") })
}

func atFormulas(cell string, change func(rest string) string) (done string) {
	for {
		// A spreadsheet may drop these from the start of a cell. A value's own apostrophe gets a second, so that it comes back.
		bare := strings.TrimLeftFunc(cell, func(r rune) bool { return r == '"' || r == '\'' || r == ' ' || !unicode.IsPrint(r) })
		if first, _ := utf8.DecodeRuneInString(bare); strings.ContainsRune(formulaStarts, first) {
			cell = change(cell)
		}
		end := strings.IndexAny(cell, cellBreaks) + 1
		if end == 0 {
			return done + cell
		}
		done, cell = done+cell[:end], cell[end:]
	}
}
