package codefile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
)

// sniffBytes is how much of a file decides its form and its delimiter.
const sniffBytes = 64 << 10

const (
	gzipMagic = "\x1f\x8b"
	zipMagic  = "PK\x03\x04"
	utf8BOM   = "\ufeff"
)

// foreignForms are the files most often sent by mistake.
var foreignForms = []struct{ magic, name string }{
	{"\xd0\xcf\x11\xe0", "an old .xls workbook, or one with a password"},
	{"%PDF-", "a PDF"},
	{`{\rtf`, "rich text"},
	{"\x89PNG", "a picture"},
	{"\xff\xd8\xff", "a picture"},
	{"7z\xbc\xaf", "a 7z archive"},
	{"Rar!\x1a", "a RAR archive"},
	{"\xfd7zXZ", "an xz archive"},
	{"\x28\xb5\x2f\xfd", "a zstd archive"},
	{"\xff\xfe\x00\x00", "UTF-32"},
	{gzipMagic, "gzipped twice"},
}

var (
	// Wider than JSON, so that what a shell left of it is refused and not sold.
	jsonStart   = regexp.MustCompile(`^\s*'?(\{\s*(["'}]|\w+\s*:|$)|\[\s*(["'{\[\]]|$|(-?\d[\d.eE+]*|null|true|false)\s*(,|\]\s*$|$)))`)
	markupStart = regexp.MustCompile(`(?i)^\s*<(!doctype|html|\?xml|table|head|meta)`)
)

// peek returns a reader for all of r, and the first bytes that it will give.
func peek(r io.Reader) (*bufio.Reader, []byte, error) {
	in := bufio.NewReaderSize(r, sniffBytes)
	start, err := in.Peek(sniffBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return in, start, err
}

func (r *Reader) open(from io.Reader) error {
	in, start, err := peek(from)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(start, []byte(gzipMagic)) {
		return r.openGzip(in)
	}
	return r.openUnpacked(in)
}

func (r *Reader) openUnpacked(from io.Reader) error {
	in, start, err := peek(from)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(start, []byte(zipMagic)) {
		return r.openWorkbook(in)
	}
	if name := foreignForm(start); name != "" {
		return unreadable(name)
	}
	if order, ok := utf16Order(start); ok {
		return r.openText(unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(in))
	}
	return r.openText(in)
}

func (r *Reader) openText(from io.Reader) error {
	in, start, err := peek(from)
	if err != nil {
		return err
	}
	whole := len(start) < sniffBytes
	if rest, ok := bytes.CutPrefix(start, []byte(utf8BOM)); ok {
		start = rest
		_, _ = in.Discard(len(utf8BOM)) // buffered, so it cannot fail
	}
	switch {
	case jsonStart.Match(start):
		return r.openJSON(in, start)
	case markupStart.Match(start):
		return unreadable("a web page or XML")
	case !bytes.ContainsAny(start, "\r\n") && len(start) > 0:
		return r.openOneLine(string(start), whole)
	}
	return r.openTable(newDelimited(in, sniffDialect(start, whole, r.opts)))
}

func foreignForm(start []byte) string {
	for _, form := range foreignForms {
		if bytes.HasPrefix(start, []byte(form.magic)) {
			return form.name
		}
	}
	const tarMagic, tarMagicAt = "ustar", 257
	if len(start) > tarMagicAt && start[tarMagicAt-1] == 0 && bytes.HasPrefix(start[tarMagicAt:], []byte(tarMagic)) {
		return "a tar archive"
	}
	return ""
}

func unreadable(what string) error {
	return invalid("The file is %s; send plain text, CSV, xlsx or JSON, gzipped if you like.", what)
}

// utf16Order recognises UTF-16 by its mark, or else by the zero byte that comes
// with every ASCII character.
func utf16Order(start []byte) (unicode.Endianness, bool) {
	var zeros [2]int
	for i, c := range start {
		if c == 0 {
			zeros[i%2]++
		}
	}
	enough := max(2, len(start)/4)
	switch {
	case bytes.HasPrefix(start, []byte("\xff\xfe")):
		return unicode.LittleEndian, true
	case bytes.HasPrefix(start, []byte("\xfe\xff")):
		return unicode.BigEndian, true
	case zeros[1] >= enough && zeros[0] < enough:
		return unicode.LittleEndian, true
	default:
		return unicode.BigEndian, zeros[0] >= enough && zeros[1] < enough
	}
}
