package codefile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"doorbuster/internal/kit/formula"
)

var (
	// "12E34" is an ordinary code; a sign or a decimal mark is a spreadsheet's.
	scientific = regexp.MustCompile(`^-?\d([.,]\d+[Ee][+-]?|[Ee]\+)\d{1,3}$`)
	floated    = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}([.,]\d{3})+)([.,]00?)?$`)
	shortDate  = regexp.MustCompile(`^(\d\d?-` + month + `|` + month + `-\d\d)$`)
	cellError  = regexp.MustCompile(`^#(N/A|REF!|NAME\?|VALUE!|DIV/0!|NUM!|NULL!|SPILL!|ERROR!|#{4,})$`)
	marked     = regexp.MustCompile(`^'[+-]?\d[\d.,]*$`)
	isASCII    = regexp.MustCompile(`^[[:ascii:]]*$`).MatchString
	totals     = []string{"Total", "TOTAL", "Sum", "Summe", "合计"}
	split      = regexp.MustCompile(`^\D?\d{1,3},\d{2,3}(\.\d+)?$`)
)

const (
	month        = `(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`
	formatAsText = "format the column as text and fill it again from the original"
	badEncoding  = "a character is not valid in the encoding, which is UTF-8 unless {?encoding=} names another, such as windows-1252 for Excel's plain CSV"
	lostDigits   = "the spreadsheet stored a long code as a number and lost digits; " + formatAsText
	isDate       = "the spreadsheet has made a date or a time of the cell; " + formatAsText
)

// A Kind is what the cells of a column are, as messages name it.
type Kind string

// The kinds.
const (
	Kept    Kind = "kept cell"
	Details Kind = "details" // the JSON object of our own exports
	Day     Kind = "last day"
	Balance Kind = "balance"

	codeKind Kind = "code"
	userKind Kind = "user id"
	pinKind  Kind = "PIN" // a kept cell under a header that says so
)

func (k Kind) isSubject() bool { return k == codeKind || k == userKind }

// isExact reports whether each character matters, so that no number or date can stand for the cell.
func (k Kind) isExact() bool { return k.isSubject() || k == pinKind }

// read is the one way from a cell to the caller. It refuses a cell that is damaged, and notes one that may be.
func (rd *Reader) read(r row, f *field) (string, error) {
	text, held := r.cell(f.index), r.stored[f.index]
	switch {
	case f.kind == Balance && held.number != "":
		text = held.number
	case f.kind == Day && held.day != "":
		text = held.day
	case rd.defused:
		text = formula.Restore(text)
	case !rd.verbatim && strings.HasPrefix(text, "'") && marked.MatchString(text):
		text = text[1:] // as Shopify marks its ids
	}
	flaw := f.kind.Flaw(text)
	if held.flaw == lostDigits || held.flaw != "" && f.kind.isExact() {
		flaw = held.flaw
	}
	switch {
	case flaw == badEncoding:
		return "", r.at.refuse(badEncoding).Coded("encoding", "encoding")
	case flaw != "":
		return "", r.at.refuse("%s (column %d)", flaw, f.index+1).Coded("damaged_cell", "")
	}
	text = strings.Clone(text) // or whoever keeps it would keep its whole row
	f.first = cmp.Or(f.first, text)
	rd.suspect(text, r, f)
	return text, nil
}

// Flaw says why a cleaned text cannot be of the kind, or returns "".
func (k Kind) Flaw(text string) string {
	for _, r := range text {
		switch {
		case r == utf8.RuneError:
			return badEncoding
		case r == '\n' && k.isExact():
			return fmt.Sprintf("the %s holds a line break; put each in a cell of its own", k)
		case unicode.IsControl(r) && (k.isExact() || !unicode.IsSpace(r)):
			return fmt.Sprintf("the %s holds the control character %U; remove it", k, r)
		case (k == codeKind || k == pinKind) && !unicode.IsPrint(r):
			return fmt.Sprintf("the %s holds the invisible character %U, which nobody could type; remove it", k, r)
		}
	}
	switch { // the cheap tests keep nearly every good cell away from the regular expressions
	case k == codeKind && utf8.RuneCountInString(text) > MaxLength:
		return fmt.Sprintf("the code has %d characters, and the most is %d", utf8.RuneCountInString(text), MaxLength)
	case k == userKind && len(text) > MaxLength:
		return fmt.Sprintf("the user id has %d bytes, and the most is %d", len(text), MaxLength)
	case k != Details && len(text) > maxCellBytes:
		return fmt.Sprintf("the %s has %d bytes, and the most is %d", k, len(text), maxCellBytes)
	case strings.HasPrefix(text, "#") && cellError.MatchString(text):
		return fmt.Sprintf("%s is a spreadsheet's error, not a %s; mend the cell", text, k)
	case strings.ContainsAny(text, ".,+") && scientific.MatchString(text):
		return fmt.Sprintf("a spreadsheet turned the %s into scientific notation (%s) and its digits are lost; %s", k, text, formatAsText)
	}
	return ""
}

// suspect notes what may be wrong with a cell that has no flaw.
func (rd *Reader) suspect(text string, r row, f *field) {
	exact, kept, subject := f.kind.isExact(), f.kind == Kept || f.kind == pinKind, f.kind.isSubject()
	note := func(finding *Finding) { rd.notes.add(finding, r.at, text) }
	switch {
	case text == "" && kept:
		note(emptyCells)
	case !subject && rd.Commas && len(r.cells) > rd.narrowest && split.MatchString(text+","+r.cell(f.index+1)):
		rd.notes.add(splitNumber, r.at, text+","+r.cell(f.index+1))
	case !subject && !kept:
	case strings.ContainsAny(text, ".,") && floated.MatchString(text) && (exact || len(text) >= len("7731.0") && strings.HasSuffix(text, ".0")):
		note(decimals) // 25.0, 1000.00 and 1,250 are amounts
	case f.kind == pinKind && len(text) != len(f.first):
		note(pinLengths)
	case subject && rd.opts.Subject == Balances && strings.Contains(text, "@") && text != strings.ToLower(text):
		note(capitals)
	case rd.verbatim:
	case exact && len(text) <= len("27-Mar") && hasLower(text) && shortDate.MatchString(text): // what Excel makes of MAR27 and 1-3
		note(dateLike)
	case text[0] == '\'' && !rd.Exported:
		note(apostrophes)
	case subject && !rd.Exported && (isTotal(text) || hasSpace(text) && !hasSpace(f.first)):
		note(strayText)
	case subject && len(r.cells) == 1 && strings.ContainsAny(text, ",;|"):
		note(runTogether)
	default:
		rd.countRound(text, r.at)
	}
}

func isTotal(text string) bool   { return slices.Contains(totals, text) }
func hasDigit(text string) bool  { return strings.ContainsAny(text, "0123456789") }
func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
func hasLower(text string) bool  { return strings.ContainsFunc(text, unicode.IsLower) }
func hasSpace(text string) bool  { return strings.Contains(text, " ") }
