package export

import (
	"encoding/json"
	"io"
	"strings"
)

type jsonlEncoder struct {
	out  io.Writer
	keys [][]byte // `"name":`, in the order of the columns
	line []byte
}

func newJSONL(w io.Writer, header []Cell) *jsonlEncoder {
	e := &jsonlEncoder{out: w}
	for _, name := range header {
		e.keys = append(e.keys, append(appendJSON(nil, name), ':'))
	}
	return e
}

func (e *jsonlEncoder) row(cells []Cell) error {
	e.line = append(e.line[:0], '{')
	for i, cell := range cells {
		if i > 0 {
			e.line = append(e.line, ',')
		}
		e.line = appendJSON(append(e.line, e.keys[i]...), cell)
	}
	e.line = append(e.line, "}\n"...)
	_, err := e.out.Write(e.line)
	return err
}

func (e *jsonlEncoder) close() error { return nil }

func appendJSON(line []byte, cell Cell) []byte {
	switch {
	case cell.kind == null:
		return append(line, "null"...)
	case cell.kind == number, cell.kind == object:
		return append(line, cell.value...)
	case strings.ContainsFunc(cell.value, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }):
		quoted, _ := json.Marshal(cell.value) // a string always marshals
		return append(line, quoted...)
	default:
		return append(append(append(line, '"'), cell.value...), '"')
	}
}
