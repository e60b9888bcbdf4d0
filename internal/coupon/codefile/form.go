package codefile

import (
	"bytes"
	"regexp"
)

// foreignForms are the files most often sent by mistake, by how they start.
var foreignForms = map[string]string{
	"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
	"%PDF-":            "a PDF", `{\rtf`: "rich text", "\x89PNG": "a picture", "\xff\xd8\xff": "a picture",
	"7z\xbc\xaf": "a 7z archive", "Rar!\x1a": "a RAR archive", "\xfd7zXZ": "an xz archive", "\x28\xb5\x2f\xfd": "a zstd archive",
	"\xff\xfe\x00\x00": "UTF-32", gzipMagic: "gzipped twice",
}

var (
	// Wider than JSON, so that what a shell left of it is refused and not sold.
	jsonStart   = regexp.MustCompile(`^\s*'?(\{\s*(["'}]|\w+\s*:|$)|\[\s*(["'{\[\]]|$|(-?\d[\d.eE+]*|null|true|false)\s*(,|\]\s*$|$)))`)
	markupStart = regexp.MustCompile(`(?i)^\s*<(!doctype|html|\?xml|table|head|meta)`)
)

func (r *Reader) open() error {
	switch start := r.content.Start; {
	case bytes.HasPrefix(start, []byte(zipMagic)):
		return r.openWorkbook()
	case jsonStart.Match(start):
		return r.openJSON()
	case markupStart.Match(start):
		return unreadable("a web page or XML")
	case !bytes.ContainsAny(start, "\r\n") && len(start) > 0:
		return r.openOneLine(string(start))
	default:
		return r.openText()
	}
}

func (r *Reader) openText() error {
	return r.openTable(newDelimited(r.content, sniffDialect(r.content.Start, r.opts)))
}

func foreignForm(start []byte) string {
	for magic, name := range foreignForms {
		if bytes.HasPrefix(start, []byte(magic)) {
			return name
		}
	}
	if bytes.Index(start, []byte("\x00ustar")) == 256 {
		return "a tar archive"
	}
	return ""
}

func unreadable(what string) error {
	return invalid("The file is %s; send plain text, CSV, xlsx or JSON, gzipped if you like.", what)
}
