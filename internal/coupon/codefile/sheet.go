package codefile

import (
	"cmp"
	"io"
	"regexp"
	"strings"

	"github.com/xuri/excelize/v2"

	"doorbuster/internal/coupon/code"
)

// A sheet is the table in a worksheet. One that is full to Excel's last row
// goes on in the next, whose rows are numbered onward.
type sheet struct {
	book    *excelize.File
	rounded roundedNumbers
	names   []string // its own, and those of the later ones
	rows    *excelize.Rows
	notes   *notes
	number  int
	full    bool
}

func (s *sheet) start(names []string, n *notes) *sheet {
	s.names, s.notes, s.number, s.full = names, n, 0, false
	_ = s.close() // it was only read
	return s
}

func (s *sheet) close() (err error) {
	if s.rows != nil {
		s.rows, err = nil, s.rows.Close()
	}
	return err
}

func (s *sheet) next() (r row, err error) {
	if len(s.names) == 0 {
		return r, io.EOF
	}
	if s.rows == nil {
		s.rows, err = s.book.Rows(s.names[0])
	}
	switch {
	case err == nil && s.rows.Next():
		return s.read()
	case err != nil || s.close() != nil:
		return r, errBadWorkbook
	case !s.full || len(s.names) == 1:
		s.names = nil
		return r, io.EOF
	}
	s.names, s.full = s.names[1:], false
	s.notes.at(place{"row", s.number}, "A sheet was full, so the next was read too")
	return s.next()
}

func (s *sheet) read() (row, error) {
	s.number++
	r, hidden := row{at: place{"row", s.number}}, s.rows.GetRowOpts().Hidden
	cells, err := s.rows.Columns()
	if err != nil {
		return r, errBadWorkbook
	}
	for _, shown := range cells {
		r.add(s.judge(shown))
	}
	if len(cells) > 0 && cells[len(cells)-1] == "" { // excelize keeps such a cell only for its formula
		s.notes.at(r.at, "A formula shows nothing; if it should, open the workbook and save it again")
	}
	if hidden && !r.blank() {
		s.notes.at(r.at, "A row that is hidden or filtered out was read like the others")
	}
	s.full = s.number%excelize.TotalRows == 0 && !r.blank()
	return r, nil
}

// judge returns a cell's text and, if that cannot be an entry as it was typed, why not.
func (s *sheet) judge(shown string) (text, flaw string) {
	if _, date, found := strings.Cut(shown, dateMark); found {
		return strings.TrimSuffix(date, " 00:00:00"), isDate
	}
	if s.rounded.has(shown) {
		flaw = lostDigits
	}
	return code.Clean(shown), flaw
}

// dateMark is no character.
const dateMark = "\ufdd0"

var literals = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|\\.|(?i:general)`)

// plainFormats has excelize show dates in one marked form, and whole numbers without an exponent.
func plainFormats(book *excelize.File, n *notes) error {
	if book.Styles.CellXfs == nil {
		return nil
	}
	marked, err := book.NewStyle(&excelize.Style{CustomNumFmt: new(`"` + dateMark + `"yyyy\-mm\-dd\ hh:mm:ss`)})
	if err != nil {
		return errBadWorkbook
	}
	styles := book.Styles.CellXfs.Xf
	for i := range styles {
		style, err := book.GetStyle(i)
		if err != nil {
			continue
		}
		id, custom := *cmp.Or(styles[i].NumFmtID, new(0)), strings.ToLower(literals.ReplaceAllString(*cmp.Or(style.CustomNumFmt, new("")), ""))
		switch {
		case strings.ContainsAny(custom, "ymdhs"), 14 <= id && id <= 22, 27 <= id && id <= 36, 45 <= id && id <= 47, 50 <= id && id <= 58:
			styles[i].NumFmtID = styles[marked].NumFmtID
		case strings.Contains(custom, "e+"), id == 0, id == 11, id == 49, style.CustomNumFmt != nil && !strings.ContainsAny(custom, "0#"):
			styles[i].NumFmtID = new(-1) // no format at all; General would round to eleven places
		}
	}
	if *cmp.Or(styles[0].NumFmtID, new(0)) > 0 { // excelize never applies the first style
		n.add("The workbook's default style has a number format, which is not applied; check that the sample is what the cells show")
	}
	return nil
}
