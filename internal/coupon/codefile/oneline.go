package codefile

import (
	"regexp"
	"strings"
	"unicode"

	"doorbuster/internal/coupon/code"
)

const dataBinary = "If you sent it with curl -d, which removes line breaks, use --data-binary."

// usualLength is more than nearly every real code has.
const usualLength = 40

var (
	fileName    = regexp.MustCompile(`(?i)\.(csv|tsv|txt|xlsx|jsonl?|gz)$`)
	gluedHeader = regexp.MustCompile(`^(?:(?i:coupon|voucher|promo|discount)[ _]?)?[Cc]odes?[A-Z0-9][^a-z]{3,}$`)
)

// openOneLine reads a text without line breaks: a single code, or a whole file
// that `curl -d` has run together.
func (r *Reader) openOneLine(line string) error {
	if len(line) == sniffBytes {
		return invalid("The file starts with one overlong line. %s", dataBinary)
	}
	if fileName.MatchString(line) {
		return invalid("The upload is a file's name, %s, and not its content; with curl, write --data-binary @FILE.", quote(line))
	}
	if text := code.Clean(line); r.opts.Subject == Codes && (gluedHeader.MatchString(text) || isGlued(text)) {
		return invalid("The file is one line that looks like several run together. %s If it is one code, end it with a line break.", dataBinary)
	}
	if len(line) > usualLength {
		r.notes.add("The file has no line break and was read as one %s. %s", r.opts.Subject, strings.TrimSuffix(dataBinary, "."))
	}
	r.advice = " The file is one line. " + dataBinary
	return r.openText()
}

// isGlued reports whether text divides evenly into differing pieces that all
// start alike, as the codes of one campaign do.
func isGlued(text string) bool {
	const shortestCode, prefixLength = 5, 3
	if len(text) < 2*shortestCode || !unicode.IsLetter(rune(text[0])) {
		return false
	}
	prefix := text[:prefixLength]
	size := strings.Index(text[1:], prefix) + 1
	if size < shortestCode || len(text)%size != 0 || text[:size] == text[size:2*size] {
		return false
	}
	for at := size; at < len(text); at += size {
		if !strings.HasPrefix(text[at:], prefix) {
			return false
		}
	}
	return true
}
