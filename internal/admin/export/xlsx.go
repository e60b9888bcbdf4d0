package export

import (
	"archive/zip"
	"bufio"
	"compress/flate"
	"encoding/xml"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Excel's limits.
const (
	sheetRows      = 1 << 20
	cellCharacters = 32_767
	exactDigits    = 15
)

const (
	mainSchema     = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
	packageSchema  = "http://schemas.openxmlformats.org/package/2006"
	relationSchema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	partType       = "application/vnd.openxmlformats-officedocument.spreadsheetml."

	// The first row stays in view, and a column fits a code or a time.
	sheetStart = `<worksheet xmlns="` + mainSchema + `"><sheetViews><sheetView workbookViewId="0">` +
		`<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>` +
		`<sheetFormatPr defaultColWidth="26" defaultRowHeight="15"/><sheetData>`
	sheetEnd = `</sheetData></worksheet>`

	// Style 1 is the format Text, under which even editing a cell keeps it text.
	styles = `<styleSheet xmlns="` + mainSchema + `">` +
		`<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border/></borders><cellStyleXfs count="1"><xf numFmtId="0"/></cellStyleXfs>` +
		`<cellXfs count="2"><xf numFmtId="0" xfId="0"/><xf numFmtId="49" xfId="0" applyNumberFormat="1"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`
)

// An xlsxEncoder writes sheets straight into the zip and lists them at the end.
// excelize's stream writer would not do: it sends nothing until the last row.
type xlsxEncoder struct {
	archive *zip.Writer
	sheet   *bufio.Writer // the open part
	header  []Cell
	letters []string // of each column
	limit   int      // rows a sheet, with its header
	sheets  int
	rows    int // in the open sheet
	line    []byte
}

func newXLSX(w io.Writer, header []Cell, limit int) (*xlsxEncoder, error) {
	e := &xlsxEncoder{archive: zip.NewWriter(w), sheet: bufio.NewWriterSize(nil, bufferBytes), header: header, limit: limit}
	// The export shares its processor with a running sale.
	e.archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	for i := range header {
		e.letters = append(e.letters, columnLetters(i))
	}
	return e, e.startSheet()
}

func columnLetters(index int) string {
	letter := string(rune('A' + index%26))
	if index < 26 {
		return letter
	}
	return columnLetters(index/26-1) + letter
}

func (e *xlsxEncoder) startPart(name, content string) (io.Writer, error) {
	part, err := e.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(part, xml.Header+content)
	return part, err
}

func (e *xlsxEncoder) startSheet() error {
	e.sheets, e.rows = e.sheets+1, 0
	part, err := e.startPart(fmt.Sprintf("xl/worksheets/sheet%d.xml", e.sheets), sheetStart)
	if err != nil {
		return err
	}
	e.sheet.Reset(part)
	return e.row(e.header)
}

func (e *xlsxEncoder) endSheet() error {
	if _, err := e.sheet.WriteString(sheetEnd); err != nil {
		return err
	}
	return e.sheet.Flush()
}

func (e *xlsxEncoder) row(cells []Cell) error {
	if e.rows == e.limit {
		if err := e.endSheet(); err != nil {
			return err
		}
		if err := e.startSheet(); err != nil {
			return err
		}
	}
	e.rows++
	position := strconv.Itoa(e.rows)
	e.line = appendAll(e.line[:0], `<row r="`, position, `">`)
	for i, cell := range cells {
		switch {
		case cell.kind == null:
		case cell.kind == number && len(strings.TrimPrefix(cell.value, "-")) <= exactDigits:
			e.line = appendAll(e.line, `<c r="`, e.letters[i], position, `"><v>`, cell.value, `</v></c>`)
		case utf8.RuneCountInString(cell.value) > cellCharacters:
			return fmt.Errorf("column %s has more than Excel's %d characters", e.header[i].value, cellCharacters)
		default:
			e.line = appendAll(e.line, `<c r="`, e.letters[i], position, `" s="1" t="inlineStr"><is><t xml:space="preserve">`)
			e.line = append(appendXML(e.line, cell.value), `</t></is></c>`...)
		}
	}
	e.line = append(e.line, `</row>`...)
	_, err := e.sheet.Write(e.line)
	return err
}

func appendAll(line []byte, pieces ...string) []byte {
	for _, piece := range pieces {
		line = append(line, piece...)
	}
	return line
}

// appendXML escapes text. What XML cannot hold becomes _x0001_, and so must an
// underscore that could be taken for the start of that.
func appendXML(line []byte, value string) []byte {
	for i, r := range value {
		switch {
		case r == '<' || r == '>' || r == '&' || r == '\t' || r == '\n' || r == '\r':
			line = fmt.Appendf(line, "&#%d;", r)
		case r < ' ' || r == 0xfffe || r == 0xffff || r == '_' && strings.HasPrefix(value[i:], "_x"):
			line = fmt.Appendf(line, "_x%04X_", r)
		default:
			line = utf8.AppendRune(line, r)
		}
	}
	return line
}

func (e *xlsxEncoder) close() error {
	if err := e.endSheet(); err != nil {
		return err
	}
	for _, part := range []struct{ name, content string }{
		{"xl/styles.xml", styles},
		{"xl/workbook.xml", `<workbook xmlns="` + mainSchema + `" xmlns:r="` + relationSchema + `"><bookViews><workbookView/></bookViews><sheets>` +
			e.perSheet(`<sheet name="Sheet%[1]d" sheetId="%[1]d" r:id="rId%[1]d"/>`) + `</sheets></workbook>`},
		{"xl/_rels/workbook.xml.rels", relations(
			e.perSheet(relation("rId%[1]d", "worksheet", "worksheets/sheet%[1]d.xml")) + relation("rId0", "styles", "styles.xml"))},
		{"_rels/.rels", relations(relation("rId1", "officeDocument", "xl/workbook.xml"))},
		{"[Content_Types].xml", `<Types xmlns="` + packageSchema + `/content-types">` +
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
			contentType("workbook", "sheet.main") + contentType("styles", "styles") +
			e.perSheet(contentType("worksheets/sheet%d", "worksheet")) + `</Types>`},
	} {
		if _, err := e.startPart(part.name, part.content); err != nil {
			return err
		}
	}
	return e.archive.Close()
}

// perSheet repeats format with the number of each sheet.
func (e *xlsxEncoder) perSheet(format string) string {
	var all []byte
	for i := range e.sheets {
		all = fmt.Appendf(all, format, i+1)
	}
	return string(all)
}

func relations(list string) string {
	return `<Relationships xmlns="` + packageSchema + `/relationships">` + list + `</Relationships>`
}

func relation(id, kind, target string) string {
	return `<Relationship Id="` + id + `" Type="` + relationSchema + `/` + kind + `" Target="` + target + `"/>`
}

func contentType(part, kind string) string {
	return `<Override PartName="/xl/` + part + `.xml" ContentType="` + partType + kind + `+xml"/>`
}
