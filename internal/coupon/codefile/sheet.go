package codefile

import (
	"errors"
	"io"
	"strings"

	"github.com/xuri/excelize/v2"

	"doorbuster/internal/coupon/code"
)

// cellBytes is what each column of a row counts towards MaxBytes, filled or not.
const cellBytes = 32

// A sheet is the table in a worksheet. One that is full to Excel's last row
// goes on in the next, whose rows are numbered onward.
type sheet struct {
	book   *workbook
	names  []sheetName // its own, and those of the later ones
	notes  *notes
	rows   *part
	before int // rows in the full sheets
	number int
	full   bool
}

type xmlRow struct {
	Number int       `xml:"r,attr"`
	Hidden bool      `xml:"hidden,attr"`
	Cells  []xmlCell `xml:"c"`
}

type xmlCell struct {
	Name    string    `xml:"r,attr"`
	Type    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Value   string    `xml:"v"`
	Inline  richText  `xml:"is"`
	Formula *struct{} `xml:"f"`
}

func (s *sheet) next() (r row, err error) {
	if s.book.parts[s.names[0].ID] == nil {
		return r, errBadZip
	} else if s.rows == nil {
		s.rows = s.book.open(s.names[0].ID)
	}
	written, err := decode[xmlRow](s.rows, "row", maxRowBytes)
	switch {
	case err == nil:
		return s.read(written)
	case !errors.Is(err, io.EOF) || !s.full || len(s.names) == 1:
		return r, err
	}
	*s = sheet{book: s.book, names: s.names[1:], notes: s.notes, before: s.before + s.number}
	s.notes.add(sheetWasFull, place{"row", s.before}, "")
	return s.next()
}

func (s *sheet) read(written xmlRow) (r row, err error) {
	if s.number = max(s.number+1, written.Number); s.number > excelize.TotalRows {
		return r, tooMuch("rows", excelize.TotalRows, "rows in a sheet")
	}
	r.at = place{"row", s.before + s.number}
	var column, size int
	for _, cell := range written.Cells {
		if column++; cell.Name != "" {
			if column, _, err = excelize.CellNameToCoordinates(cell.Name); err != nil {
				return r, errBadZip
			}
		}
		text, held, err := s.book.show(cell)
		switch size += len(text); {
		case err != nil:
			return r, err
		case size > maxRowBytes:
			return r, tooMuch("bytes", maxRowBytes, "bytes in one row")
		case text != "":
			r.set(column-1, code.Clean(text), held)
		case cell.Formula != nil:
			s.notes.add(emptyFormula, r.at, "")
		}
	}
	if written.Hidden && !r.blank() {
		s.notes.add(hiddenRows, r.at, "")
	}
	s.full = s.number == excelize.TotalRows && !r.blank()
	if s.book.body.left -= size + cellBytes*len(r.cells); s.book.body.left < 0 {
		return r, errTooManyBytes
	}
	return r, nil
}

// show returns a cell as a spreadsheet shows it, and what it holds besides.
func (b *workbook) show(cell xmlCell) (text string, held stored, err error) {
	f := b.styles[cell.Style]
	switch kind := cell.Type; {
	case cell.Value == "":
	case kind == "" || kind == "n":
		text, held = f.number(strings.TrimSpace(cell.Value), b.from1904)
		return text, held, nil
	case kind == "d":
		return f.date(strings.NewReplacer("T", " ", "Z", "").Replace(cell.Value)), stored{flaw: isDate}, nil
	case kind == "b":
		return map[string]string{"0": "FALSE", "1": "TRUE"}[cell.Value], held, nil
	case kind == "s":
		cell.Value, err = b.sharedString(cell.Value)
	}
	if text = cell.Inline.String() + cell.Value; text != "" {
		text = f.prefix + text + f.suffix
	}
	return text, held, err
}
