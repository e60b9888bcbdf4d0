// Package code says what a coupon code is: how long it may be, which characters
// around it mean nothing, and when two spellings are the same code. It also makes new ones.
package code

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"doorbuster/internal/kit/problem"
)

// MaxLength is the most characters in a code.
const MaxLength = 128

// MaxBatch is the most codes, or units, in one batch.
const MaxBatch = 10_000_000

// ErrTooMany is the refusal of more.
var ErrTooMany = problem.New(problem.TooLarge, "A batch holds %d codes at most; split it.", MaxBatch)

// Clean trims a code of spaces of every width, and of the invisible marks that
// copying from a page or a joined file leaves behind.
func Clean(text string) string {
	if text == "" || isVisibleASCII(text[0]) && isVisibleASCII(text[len(text)-1]) {
		return text
	}
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// Fold returns the key under which codes that differ only in letter case are
// equal. It allocates nothing for ASCII without lower-case letters.
func Fold(text string) string {
	if isASCII(text) {
		return strings.ToUpper(text)
	}
	// Down and then up, since some letters have two capitals (K and the Kelvin sign).
	return strings.ToUpper(strings.ToLower(text))
}

// Possible reports whether text could be a stored code. PostgreSQL would refuse
// even to look for some that could not.
func Possible(text string) bool {
	return utf8.ValidString(text) && !strings.Contains(text, "\x00") && utf8.RuneCountInString(text) <= MaxLength
}

// Printable reports whether text could be a code that somebody can type.
func Printable(text string) bool {
	return Possible(text) && !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) })
}

func isVisibleASCII(c byte) bool { return '!' <= c && c <= '~' }
