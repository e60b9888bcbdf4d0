package code

import (
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// MaxTyped is the most bytes of a typed code, with all that was added to it on its way.
const MaxTyped = 8 * MaxLength

// Loose returns the key under which codes are equal that have the same Shape, letter case aside.
// Codes with one Fold have one key. Keys are stored, so a change here needs a migration.
func Loose(text string) string {
	if !isASCII(text) {
		text = cases.Fold().String(norm.NFKD.String(Fold(text))) // which turns ß into ss
	}
	return Shape(Fold(text))
}

// Shape removes what keyboards, mail programs and PDFs do to a code: they add and drop dashes, spaces and
// quotes, break lines, put punctuation around it, and swap characters for others that read the same.
func Shape(text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
			return r
		case r == '`', r == '′', r == 'ʼ', unicode.In(r, unicode.White_Space, unicode.Dash, unicode.Quotation_Mark, unicode.Cf, unicode.Variation_Selector):
			return -1
		case unicode.IsDigit(r):
			zero := r
			for unicode.IsDigit(zero - 1) { // each script's ten digits lie in a row
				zero--
			}
			return '0' + (r-zero)%10
		}
		return r
	}, norm.NFKD.String(text))
	return strings.Trim(text, ".,;:!?*()<>[]。")
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}
