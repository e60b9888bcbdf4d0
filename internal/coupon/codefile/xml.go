package codefile

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// maxCellBytes holds Excel's 32,767 characters a cell.
const maxCellBytes = 128 << 10

// An xmlStream reads one part of a workbook in bounded memory.
type xmlStream struct {
	ration  ration
	decoder *xml.Decoder
	depth   int
	buffer  []byte
}

type element xml.StartElement

func (e element) name() string { return e.Name.Local }

func (e element) attr(name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// openXML needs no Close: a zip entry holds nothing but memory.
func openXML(part *zip.File) (*xmlStream, error) {
	content, err := part.Open()
	if err != nil {
		return nil, damagedWorkbook()
	}
	s := &xmlStream{ration: ration{from: content}}
	s.decoder = xml.NewDecoder(&s.ration)
	return s, nil
}

// token uses RawToken, which keeps no stack for a hostile file to grow. It
// returns io.EOF only outside every element, when the checksum has held.
func (s *xmlStream) token() (xml.Token, error) {
	s.ration.refill()
	token, err := s.decoder.RawToken()
	switch token.(type) {
	case xml.StartElement:
		s.depth++
	case xml.EndElement:
		s.depth--
	}
	if err != nil && (s.depth != 0 || !errors.Is(err, io.EOF)) {
		return nil, damagedWorkbook()
	}
	return token, err
}

// nextElement returns the next element to open, at any depth.
func (s *xmlStream) nextElement() (element, error) {
	for {
		token, err := s.token()
		if start, ok := token.(xml.StartElement); ok || err != nil {
			return element(start), err
		}
	}
}

// within calls visit for each element inside the one that has just opened.
func (s *xmlStream) within(visit func(element) error) error {
	for depth := s.depth; s.depth >= depth; {
		token, err := s.token()
		if start, ok := token.(xml.StartElement); ok {
			err = visit(element(start))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// text reads the rest of a cell or shared string: its value, or its runs of
// text without their phonetic guides. It also reports a formula.
func (s *xmlStream) text() (text string, formula bool, err error) {
	s.buffer = s.buffer[:0]
	var wanted, phonetic bool
	for depth := s.depth; s.depth >= depth; {
		token, err := s.token()
		if err != nil || len(s.buffer) > maxCellBytes {
			return "", false, damagedWorkbook()
		}
		switch token := token.(type) {
		case xml.StartElement:
			name := token.Name.Local
			phonetic, formula = phonetic || name == "rPh", formula || name == "f"
			wanted = !phonetic && (name == "t" || name == "v")
		case xml.EndElement:
			wanted, phonetic = false, phonetic && token.Name.Local != "rPh"
		case xml.CharData:
			if wanted {
				s.buffer = append(s.buffer, token...)
			}
		}
	}
	return unescape(string(s.buffer)), formula, nil
}

var escapedCharacter = regexp.MustCompile(`_x[[:xdigit:]]{4}_`)

// unescape undoes _x000D_, the way xlsx writes what XML cannot hold.
func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapedCharacter.ReplaceAllStringFunc(text, func(escape string) string {
		r, _ := strconv.ParseInt(escape[2:6], 16, 32) // four hex digits, by the pattern
		return string(rune(r))
	})
}
