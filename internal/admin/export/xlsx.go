package export

import (
	"archive/zip"
	"compress/flate"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"
)

const (
	exactDigits = 15
	columnWidth = 26 // of a code or a time
	textFormat  = 49 // under which even editing a cell keeps it text
)

// An xlsxEncoder gathers its sheets in temporary files, and sends them at the end.
type xlsxEncoder struct {
	book   *excelize.File
	sheet  *excelize.StreamWriter
	header []Cell
	asText int
	limit  int // rows a sheet, with its header
	sheets int
	rows   int // in the open sheet
}

func newXLSX(w io.Writer, header []Cell, limit int) (e *xlsxEncoder, err error) {
	e = &xlsxEncoder{book: excelize.NewFile(), header: header, limit: limit}
	// Straight to w rather than to excelize's buffer, and cheaply, since a sale shares the processor.
	e.book.SetZipWriter(func(io.Writer) excelize.ZipWriter {
		archive := zip.NewWriter(w)
		archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
		return archive
	})
	e.asText, err = e.book.NewStyle(&excelize.Style{NumFmt: textFormat})
	if err != nil {
		return e, err
	}
	return e, e.startSheet()
}

func (e *xlsxEncoder) startSheet() (err error) {
	e.sheets, e.rows = e.sheets+1, 0
	name := fmt.Sprint("Sheet", e.sheets)
	if _, err := e.book.NewSheet(name); err != nil {
		return err
	}
	e.sheet, err = e.book.NewStreamWriter(name)
	if err != nil {
		return err
	}
	firstRowStays := &excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}
	if err := e.sheet.SetPanes(firstRowStays); err != nil {
		return err
	}
	if err := e.sheet.SetColWidth(1, len(e.header), columnWidth); err != nil {
		return err
	}
	return e.row(e.header)
}

func (e *xlsxEncoder) row(cells []Cell) error {
	if e.rows == e.limit {
		if err := e.sheet.Flush(); err != nil {
			return err
		}
		if err := e.startSheet(); err != nil {
			return err
		}
	}
	values := make([]any, len(cells))
	for i, cell := range cells {
		switch {
		case cell.kind == null:
		case cell.kind == number && len(strings.TrimPrefix(cell.value, "-")) <= exactDigits:
			values[i], _ = strconv.ParseInt(cell.value, 10, 64)
		case utf8.RuneCountInString(cell.value) > excelize.TotalCellChars:
			return fmt.Errorf("column %s has more than Excel's %d characters", e.header[i].value, excelize.TotalCellChars)
		default:
			values[i] = excelize.Cell{StyleID: e.asText, Value: cell.value}
		}
	}
	e.rows++
	return e.sheet.SetRow("A"+strconv.Itoa(e.rows), values)
}

func (e *xlsxEncoder) close() error {
	if err := e.sheet.Flush(); err != nil {
		return err
	}
	return e.book.Write(io.Discard)
}
