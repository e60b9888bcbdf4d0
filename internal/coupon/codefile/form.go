package codefile

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/problem"
)

// foreignForms are the files most often sent by mistake, by how they start.
var foreignForms = map[string]string{
	"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
	"%PDF-":            "a PDF", `{\rtf`: "rich text", "\x89PNG": "a picture", "\xff\xd8\xff": "a picture",
	"7z\xbc\xaf": "a 7z archive", "Rar!\x1a": "a RAR archive", "\xfd7zXZ": "an xz archive", "\x28\xb5\x2f\xfd": "a zstd archive",
	"\xff\xfe\x00\x00": "UTF-32", gzipMagic: "packed twice", zipMagic: "packed twice",
}

var (
	// Wider than JSON, so that what a shell left of it is refused and not sold.
	jsonStart   = regexp.MustCompile(`^\s*'?(\{\s*(["'}]|\w+\s*:|$)|\[\s*(["'{\[\]]|$|(-?\d[\d.eE+]*|null|true|false)\s*(,|\]\s*$|$)))`)
	markupStart = regexp.MustCompile(`(?i)^\s*<(!doctype|html|\?xml|table|head|meta)`)
	fileName    = regexp.MustCompile(`(?i)\.(csv|tsv|txt|xlsx|jsonl?|gz|zip)$`)
	gluedHeader = regexp.MustCompile(`^(?:(?i:coupon|voucher|promo|discount)[ _]?)?[Cc]odes?[A-Z0-9][^a-z]{3,}$`)
)

func (rd *Reader) open() error {
	switch start := rd.content.Start; {
	case rd.content.book != nil:
		return rd.openWorkbook(rd.content.book)
	case bytes.IndexByte(start[:min(len(start), 2)], 0) >= 0:
		return invalid("The file is not UTF-8. If it is text, name its encoding, as with {?encoding=utf-16le}.").Coded("encoding", "encoding")
	case jsonStart.Match(start):
		return rd.openJSON()
	case markupStart.Match(start):
		return unreadable("a web page or XML")
	case !bytes.ContainsAny(start, "\r\n") && len(start) > 0:
		return rd.openOneLine(string(start))
	}
	return rd.openText()
}

func (rd *Reader) openText() error {
	return rd.openTable(newDelimited(rd.content, sniffDelimiter(rd.content.Start, rd.opts)))
}

// openOneLine reads a text without line breaks: a single record, or a whole file that `curl -d` has run together.
func (rd *Reader) openOneLine(line string) error {
	const usualLength, hint = 40, "The file is one line. If you sent it with curl -d, which removes line breaks, use --data-binary."
	switch text := code.Clean(line); {
	case fileName.MatchString(line):
		return invalid("The upload is a file's name, %s, and not its content; with curl, write --data-binary @FILE.", quote(line))
	case rd.opts.Subject == Balances:
	case len(line) > MaxLength || rd.opts.Subject == Codes && (gluedHeader.MatchString(text) || isGlued(text)):
		return invalid("%s If it is one %s, end it with a line break.", hint, rd.opts.Subject)
	case len(line) > usualLength:
		rd.notes.add(runTogether, place{"line", 1}, line)
	}
	err := rd.openText()
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return invalid("%s %s", refusal.Sentence, hint)
	}
	return err
}

// isGlued reports whether text divides evenly into differing pieces that all start alike, as the codes of one campaign do.
func isGlued(text string) bool {
	const prefixLength, shortestRest = 3, 2
	rests := strings.Split(text, text[:min(len(text), prefixLength)])
	return len(rests) > 2 && unicode.IsLetter(rune(text[0])) && len(rests[1]) >= shortestRest && rests[1] != rests[2] &&
		!slices.ContainsFunc(rests[1:], func(rest string) bool { return len(rest) != len(rests[1]) })
}

func refuseForeign(start []byte) error {
	for magic, name := range foreignForms {
		if bytes.HasPrefix(start, []byte(magic)) {
			return unreadable(name)
		}
	}
	if bytes.Index(start, []byte("\x00ustar")) == 256 {
		return unreadable("a tar archive")
	}
	return nil
}

func unreadable(what string) error {
	return invalid("The file is %s; send plain text, CSV, xlsx or JSON, zipped or gzipped if you like.", what)
}
