package codefile

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"doorbuster/internal/coupon/code"
)

const (
	// delimiters are in the order that settles a tie: a comma beside any of the others
	// is more likely a decimal mark or prose.
	delimiters = "\t;|,"
	plainList  = '\uffff' // in no text
)

// A dialect is how one text file writes its cells.
type dialect struct {
	delimiter rune
	legacy    bool // not UTF-8, so only its ASCII can be trusted
}

// sniffDialect judges by the start of a file.
func sniffDialect(start []byte, opts Options) dialect {
	if len(start) == sniffBytes {
		start = start[:bytes.LastIndexAny(start, "\r\n")+1]
	}
	best, bestFit := dialect{plainList, !utf8.Valid(start)}, 0
	if _, first, _ := splitLines(start, true); declaredDelimiter(first) != 0 {
		return dialect{declaredDelimiter(first), best.legacy}
	}
	for _, delimiter := range delimiters {
		candidate := dialect{delimiter, best.legacy}
		// A row that fails here only ends the sample; if it matters, it fails again.
		head, _ := readHead(newDelimited(bytes.NewReader(start), candidate))
		if fit := fitOf(head, opts); fit > bestFit {
			best, bestFit = candidate, fit
		}
	}
	return best
}

// fitOf scores how much rows look like a table of several columns; 0 is not at all.
func fitOf(head []row, opts Options) int {
	widths := map[int]int{}
	var split, alike int
	for _, r := range head {
		if len(r.cells) > 1 {
			split++
			widths[len(r.cells)]++
			alike = max(alike, widths[len(r.cells)])
		}
	}
	if at := findHeader(head, opts); at >= 0 && len(head[at].cells) > 1 {
		return headRows + alike
	}
	if 2*split <= len(head) {
		return 0
	}
	return alike
}

var declaration = regexp.MustCompile(`^"?(?i:sep)=([\t;|, :^~])["\t;|, ]*$`)

// declaredDelimiter reads Excel's "sep=;" line, or returns 0.
func declaredDelimiter(line []byte) rune {
	if bytes.IndexByte(line, '=') < 0 || !declaration.Match(line) {
		return 0
	}
	return rune(declaration.FindSubmatch(line)[1][0])
}

// tidy cleans a cell, and undoes ="007", which exporters write to keep Excel from reading a number.
func tidy(cell string) string {
	cell = code.Clean(cell)
	if inside, ok := strings.CutPrefix(cell, `="`); ok && inside != "" && strings.IndexByte(inside, '"') == len(inside)-1 {
		return code.Clean(inside[:len(inside)-1])
	}
	if utf8.ValidString(cell) {
		return cell
	}
	bare := strings.TrimSpace(legacySpaces.Replace(cell))
	if isASCII(bare) && strings.Contains(cell, bare) {
		return bare
	}
	return cell
}

// legacySpaces are the ideographic space of GBK and the no-break space of Windows-1252.
var legacySpaces = strings.NewReplacer("\xa1\xa1", " ", "\xa0", " ")
