package codefile

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"

	"doorbuster/internal/coupon/code"
)

// delimiters in the order that settles a tie: a comma beside any of the others
// is more likely a decimal mark or prose.
const delimiters = "\t;|,"

// A dialect is how one text file writes its cells.
type dialect struct {
	delimiter byte // 0 for a plain list
	legacy    bool // not UTF-8
	gbk       bool // and GBK rather than Windows-1252
}

// sniffDialect judges by the start of a file, or by the whole of a short one.
func sniffDialect(start []byte, whole bool, opts Options) dialect {
	if !whole {
		start = start[:bytes.LastIndexAny(start, "\r\n")+1]
	}
	best := dialect{legacy: !utf8.Valid(start), gbk: looksLikeGBK(start)}
	_, first, _ := splitLines(start, true)
	if delimiter, ok := declaredDelimiter(string(first)); ok {
		best.delimiter = delimiter
		return best
	}
	bestFit := 0
	for _, delimiter := range []byte(delimiters) {
		candidate := best
		candidate.delimiter = delimiter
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

// declaredDelimiter reads Excel's "sep=;" line.
func declaredDelimiter(line string) (byte, bool) {
	const declaration = "sep="
	if line == "" || line[0] != 's' && line[0] != 'S' && line[0] != '"' {
		return 0, false
	}
	line = strings.TrimPrefix(line, `"`)
	if len(line) <= len(declaration) || !strings.EqualFold(line[:len(declaration)], declaration) {
		return 0, false
	}
	delimiter, rest := line[len(declaration)], line[len(declaration)+1:]
	return delimiter, strings.IndexByte(delimiters+" :^~", delimiter) >= 0 && strings.Trim(rest, `" `+delimiters) == ""
}

// cut splits text at its first delimiter.
func (d dialect) cut(text string) (cell, rest string, found bool) {
	if d.delimiter == 0 {
		return text, "", false
	}
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == d.delimiter:
			return text[:i], text[i+1:], true
		case d.gbk && text[i] >= utf8.RuneSelf && i+1 < len(text) && text[i+1] >= '@':
			i++ // the second byte of a GBK character can be a bar
		}
	}
	return text, "", false
}

// tidy cleans a cell and undoes ="007", which exporters write to keep Excel
// from reading a number. Text in a legacy encoding stays as it is, so that it
// is refused as a code: which encoding is only a guess.
func (d dialect) tidy(cell string) string {
	cell = code.Clean(cell)
	if cell == "" || isVisibleASCII(cell[0]) && cell[0] != '=' && isVisibleASCII(cell[len(cell)-1]) {
		return cell
	}
	if inside, ok := strings.CutPrefix(cell, `="`); ok && inside != "" && strings.IndexByte(inside, '"') == len(inside)-1 {
		return code.Clean(inside[:len(inside)-1])
	}
	if !utf8.ValidString(cell) {
		const ideographicSpace, noBreakSpace = "\xa1\xa1", "\xa0" // in GBK, in Windows-1252
		spaced := strings.ReplaceAll(strings.ReplaceAll(cell, ideographicSpace, " "), noBreakSpace, " ")
		if bare := strings.TrimSpace(spaced); isASCII(bare) && strings.Contains(cell, bare) {
			return bare
		}
	}
	return cell
}

// looksLikeGBK tells GBK, in which most characters are two high bytes, from
// Windows-1252, in which high bytes mostly stand alone.
func looksLikeGBK(text []byte) bool {
	if utf8.Valid(text) {
		return false
	}
	var pairs, alone int
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] < utf8.RuneSelf:
		case i+1 < len(text) && text[i+1] >= utf8.RuneSelf:
			pairs++
			i++
		default:
			alone++
		}
	}
	return pairs > alone
}

// legible returns a header or title as UTF-8.
func legible(cell string) string {
	if utf8.ValidString(cell) {
		return cell
	}
	decoder := charmap.Windows1252.NewDecoder()
	if looksLikeGBK([]byte(cell)) {
		decoder = simplifiedchinese.GB18030.NewDecoder()
	}
	text, _ := decoder.String(cell) // these decoders substitute and never fail
	return code.Clean(text)
}
