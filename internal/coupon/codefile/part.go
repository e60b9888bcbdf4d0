package codefile

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

// The bounds of a workbook, which are above what spreadsheets write.
const (
	maxDirectoryBytes = 1 << 20
	maxPacking        = 200 // a part's bytes for each of the zip's
	maxDepth          = 64
	maxWholeBytes     = 32 << 20 // of a part that is decoded at once: the styles, or the list of sheets
	maxWholeTags      = 600_000
	maxSheets         = 1000
	maxFormats        = 5000
	maxFormatBytes    = 1024
	maxStrings        = 12_000_000 // and one for each byte of the zip, since they all differ
	maxStringBytes    = 256 << 10
)

// A part is one XML file of a workbook. It is read here, since excelize knows no bound on what a small file makes it hold.
type part struct {
	in           io.LimitedReader
	raw, decoder *xml.Decoder // the second reads the first through Token
	depth, tags  int
	failure      error
}

// open takes a part that is missing for an empty one.
func (b *workbook) open(name string) *part {
	p := &part{in: io.LimitedReader{R: b.body}}
	p.raw, p.decoder, b.body.from = xml.NewDecoder(&p.in), xml.NewTokenDecoder(p), strings.NewReader("")
	if file := b.parts[name]; file != nil && file.UncompressedSize64 > max(maxPacking*uint64(b.ends[0]), 4*maxRowBytes) {
		p.failure = tooMuch("packing", maxPacking, "bytes inside for each that it takes")
	} else if file != nil {
		b.body.from, p.failure = file.Open()
	}
	return p
}

// Token implements [xml.TokenReader].
func (p *part) Token() (xml.Token, error) {
	if p.failure != nil {
		return nil, p.failure
	}
	token, err := p.raw.RawToken()
	switch token.(type) {
	case xml.StartElement:
		p.depth, p.tags = p.depth+1, p.tags+1
	case xml.EndElement:
		p.depth--
	}
	if p.depth > maxDepth {
		p.failure = tooMuch("depth", maxDepth, "levels of tags")
	} else if p.tags > maxWholeTags {
		p.failure = tooMuch("tags", maxWholeTags, "tags in its styles or its list of sheets")
	}
	return token, err
}

// decode returns the next element of a name, which may take most bytes, or else io.EOF.
func decode[T any](p *part, name string, most int) (element T, err error) {
	for found := false; err == nil && !found; {
		p.in.N, p.tags = int64(most), 0
		var token xml.Token
		token, err = p.decoder.Token()
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == name {
			found, err = true, p.decoder.DecodeElement(&element, &start)
		}
	}
	switch {
	case p.in.N == 0:
		return element, tooMuch("bytes", most, "bytes in one <"+name+">")
	case err == nil, errors.Is(err, io.EOF):
		return element, err
	case p.failure != nil:
		return element, p.failure
	}
	return element, errBadZip
}

// decodeWhole returns the root of a part, or nothing if the part is missing.
func decodeWhole[T any](b *workbook, name, root string) (T, error) {
	whole, err := decode[T](b.open(name), root, maxWholeBytes)
	if err == nil {
		_, err = io.Copy(io.Discard, b.body) // which tests the checksum
	}
	return whole, unlessEOF(err)
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
