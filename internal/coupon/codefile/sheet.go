package codefile

import (
	"errors"
	"io"
	"strconv"

	"doorbuster/internal/coupon/code"
)

const hiddenRow = "A row that is hidden or filtered out was read like the others"

// A sheet is the table in a worksheet. One that is full to Excel's last row
// goes on in the next, whose rows are numbered onward.
type sheet struct {
	book   *workbook
	stream *xmlStream
	later  []sheetRef
	notes  *notes
	before int // rows in the sheets already read
	number int // of the last row read in this one
	row    row
	size   int // bytes in row
}

func (b *workbook) openSheets(refs []sheetRef, n *notes) (*sheet, error) {
	stream, err := openXML(b.parts[refs[0].part])
	return &sheet{book: b, stream: stream, later: refs[1:], notes: n}, err
}

func (s *sheet) next() (row, error) {
	for {
		e, err := s.stream.nextElement()
		switch {
		case errors.Is(err, io.EOF) && s.row.at.number-s.before >= sheetRows && !s.row.blank() && len(s.later) > 0:
			s.before, s.number = s.before+s.number, 0
			s.stream, err = openXML(s.book.parts[s.later[0].part])
			s.later = s.later[1:]
			s.notes.at(place{"row", s.before}, "A sheet was full, so the next was read too")
		case err == nil && e.name() == "row":
			err = s.readRow(e)
			if err == nil && !s.row.blank() {
				return s.row, nil
			}
		}
		if err != nil {
			return row{}, err
		}
	}
}

func (s *sheet) readRow(e element) error {
	s.number++
	if number, err := strconv.Atoi(e.attr("r")); err == nil {
		s.number = number
	}
	if s.number < 1 || s.number > maxLines {
		return damagedWorkbook()
	}
	s.row, s.size = row{at: place{"row", s.before + s.number}, cells: s.row.cells[:0]}, 0
	err := s.stream.within(s.readCell)
	if hidden, _ := strconv.ParseBool(e.attr("hidden")); hidden && !s.row.blank() {
		s.notes.at(s.row.at, hiddenRow)
	}
	return err
}

func (s *sheet) readCell(e element) error {
	if e.name() != "c" {
		return nil
	}
	column := max(columnIndex(e.attr("r")), len(s.row.cells))
	text, flaw, err := s.value(e)
	if err != nil {
		return err
	}
	s.size += len(text)
	if column >= maxColumns || s.size > maxRowBytes {
		return s.row.at.refuse("the row has more than %d cells or %d bytes", maxColumns, maxRowBytes)
	}
	s.row.cells = append(append(s.row.cells, make([]string, column-len(s.row.cells))...), code.Clean(text))
	if flaw != "" {
		if s.row.flaws == nil {
			s.row.flaws = map[int]string{}
		}
		s.row.flaws[column] = flaw
	}
	return nil
}

// value returns a cell's text and, if that is not what was typed, why not.
func (s *sheet) value(e element) (text, flaw string, err error) {
	text, formula, err := s.stream.text()
	switch kind := e.attr("t"); {
	case err != nil:
		return "", "", err
	case text == "" && formula && kind != "str":
		return "=", "the cell is a formula without a saved result; open the workbook and save it again", nil
	case text == "" || kind == "inlineStr" || kind == "str":
		return text, "", nil
	case kind == "s":
		index, err := strconv.Atoi(text)
		if err != nil {
			return "", "", damagedWorkbook()
		}
		text, err = s.book.strings.at(index)
		return text, "", err
	case kind == "" || kind == "n":
		text, flaw = numberAsShown(text, s.book.format(e.attr("s")))
		return text, flaw, nil
	default:
		return text, "the cell holds a date, a truth value or an error instead of text; " + formatAsText, nil
	}
}

// columnIndex reads the letters of a reference such as "AB7"; -1 without any.
func columnIndex(reference string) int {
	n := 0
	for _, c := range []byte(reference) {
		if c < 'A' || c > 'Z' || n > maxColumns {
			break
		}
		n = n*26 + int(c-'A') + 1
	}
	return n - 1
}
