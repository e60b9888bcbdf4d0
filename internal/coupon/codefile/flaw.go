package codefile

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// "12E34" is an ordinary code; a sign or a decimal mark is a spreadsheet's.
	scientific = regexp.MustCompile(`^-?\d([.,]\d+[Ee][+-]?|[Ee]\+)\d{1,3}$`)
	floated    = regexp.MustCompile(`^\d{6,}[.,]00?$`)
	shortDate  = regexp.MustCompile(`^(\d\d?-` + month + `|` + month + `-\d\d)$`)
	cellError  = regexp.MustCompile(`^#(N/A|REF!|NAME\?|VALUE!|DIV/0!|NUM!|NULL!|SPILL!|ERROR!|#{4,})$`)
)

const (
	month        = `(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`
	formatAsText = "format the column as text and fill it again from the original"
	notUTF8      = "a character is not UTF-8; save the file as CSV UTF-8 or xlsx"
	lostDigits   = "the spreadsheet stored a long code as a number and lost digits; " + formatAsText
	isDate       = "the spreadsheet has made a date or a time of the cell; " + formatAsText
)

// flaw says why a cleaned, non-empty text cannot be an entry, or returns "".
func (s Subject) flaw(text string) string {
	if len(text) > MaxLength {
		if s != Codes {
			return fmt.Sprintf("the user id has %d bytes, and the most is %d", len(text), MaxLength)
		}
		if n := utf8.RuneCountInString(text); n > MaxLength {
			return fmt.Sprintf("the code has %d characters, and the most is %d", n, MaxLength)
		}
	}
	for _, r := range text {
		switch {
		case r == utf8.RuneError:
			return notUTF8
		case r == '\n':
			return fmt.Sprintf("the %s holds a line break; put each in a cell of its own", s)
		case unicode.IsControl(r):
			return fmt.Sprintf("the %s holds the control character %U; remove it", s, r)
		case s == Codes && !unicode.IsPrint(r):
			return fmt.Sprintf("the code holds the invisible character %U, which nobody could type; remove it", r)
		}
	}
	return s.damage(text)
}

// damage recognises what spreadsheets leave of a code. The cheap tests keep
// nearly every good code away from the regular expressions.
func (s Subject) damage(text string) string {
	switch {
	case text[0] == '#' && cellError.MatchString(text):
		return fmt.Sprintf("%s is a spreadsheet's error, not a %s; mend the cell", text, s)
	case !isDigit(text[len(text)-1]) || !isDigit(text[0]) && text[0] != '-' || !strings.ContainsAny(text, ".,+"):
		return ""
	case scientific.MatchString(text):
		return fmt.Sprintf("a spreadsheet turned the %s into scientific notation (%s) and its digits are lost; %s", s, text, formatAsText)
	case floated.MatchString(text):
		return fmt.Sprintf("the %s was stored as a floating-point number (%s) and may have lost digits; %s", s, text, formatAsText)
	}
	return ""
}

// looksLikeDate recognises what Excel makes of the codes MAR27 and 1-3.
func looksLikeDate(text string) bool {
	return len(text) <= len("27-Mar") && strings.Contains(text, "-") && hasLower(text) && shortDate.MatchString(text)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func hasLower(text string) bool { return strings.ContainsFunc(text, unicode.IsLower) }

func hasSpace(text string) bool { return strings.Contains(text, " ") }
