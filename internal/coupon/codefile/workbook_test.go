package codefile

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"doorbuster/internal/kit/problem"
)

// saved returns a workbook as a spreadsheet library writes it, with shared strings.
func saved(fill func(*excelize.File)) string {
	book := excelize.NewFile()
	fill(book)
	return must(book.WriteToBuffer()).String()
}

// savedCell returns a workbook with one value below the header.
func savedCell(value any, format string) string {
	return saved(func(book *excelize.File) {
		must(0, book.SetSheetCol("Sheet1", "C1", &[]any{"Code", value}))
		if format != "" {
			must(0, book.SetCellStyle("Sheet1", "C2", "C2", must(book.NewStyle(&excelize.Style{CustomNumFmt: &format}))))
		}
	})
}

func zipped(parts map[string]string) string {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range parts {
		must(io.WriteString(must(archive.CreateHeader(&zip.FileHeader{Name: name, Method: uint16(min(len(content)/sniffBytes, 1)) * zip.Deflate})), content))
	}
	must(0, archive.Close())
	return file.String()
}

// rawBook returns a workbook with these rows of XML in each sheet.
func rawBook(sheets ...string) string { return zipped(bookParts(sheets...)) }

func bookParts(sheets ...string) map[string]string {
	parts := map[string]string{"xl/sharedStrings.xml": `<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si><r><t>A</t></r><r><t>1</t></r><rPh><t>エー</t></rPh></si></sst>`}
	var list, relations strings.Builder
	for i, rows := range sheets {
		fmt.Fprintf(&list, `<sheet name="S%d" sheetId="1%[1]d" r:id="r%[1]d"/>`, i)
		fmt.Fprintf(&relations, `<Relationship Id="r%d" Type="x/worksheet" Target="/xl/worksheets/sheet%[1]d.xml"/>`, i)
		parts[fmt.Sprintf("xl/worksheets/sheet%d.xml", i)] = `<x:worksheet><x:sheetData>` + rows + `</x:sheetData></x:worksheet>`
	}
	parts["xl/workbook.xml"] = `<workbook xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" ` +
		`xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"><sheets>` + list.String() + `</sheets></workbook>`
	parts["xl/_rels/workbook.xml.rels"] = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` + relations.String() + `</Relationships>`
	return parts
}

func textRow(number int, text string) string {
	return fmt.Sprintf(`<row r="%d"><c t="inlineStr"><is><t>%s</t></is></c></row>`, number, text)
}

func TestWorkbooks(t *testing.T) {
	threeSheets := saved(func(book *excelize.File) {
		must(book.NewSheet("Old"))
		must(book.NewSheet("May"))
		must(0, book.SetCellStr("Sheet1", "A1", "Read me first"))
		must(0, book.SetSheetCol("Old", "A1", &[]string{"Code", "Z9"}))
		must(0, book.SetSheetVisible("Old", false))
		must(0, book.SetSheetRow("May", "A2", &[]any{"Until", "Code"}))
		must(0, book.SetSheetRow("May", "A4", &[]any{time.Unix(1_800_000_000, 0), "007"}))
	})
	cell := func(xml string) string { return rawBook(`<row>` + xml + `</row>`) }

	runCases(t, Codes, []fileCase{
		{name: "the visible sheet with a header", file: threeSheets, codes: "007", lines: []int{4}, column: "Code", warning: `"May" was read`},
		{name: "gzipped", file: gzipped(savedCell("A1", "")), codes: "A1", column: "Code"},
		{name: "number", file: savedCell(123456789012345, ""), codes: "123456789012345", column: "Code"},
		{name: "number with shown zeros", file: savedCell(451, "00000"), codes: "00451", column: "Code"},
		{name: "number written with an exponent", file: cell(`<c><v>4.51200345671E11</v></c>`), codes: "451200345671"},
		{name: "rich text", file: cell(`<c t="s"><v>0</v></c>`), codes: "A1"},
		{name: "formula's result", file: cell(`<c t="str"><f>"A"&amp;1</f><v>A1</v></c>`), codes: "A1"},
		{name: "hidden row", file: rawBook(`<row hidden="1"><c><v>7</v></c></row>`), codes: "7", doubt: "hidden_rows"},
		{name: "second sheet left", file: rawBook(textRow(1, "A1")+textRow(excelize.TotalRows, ""), textRow(1, "B2")), codes: "A1", warning: "several sheets"},
		{
			name: "full sheet goes on", file: rawBook(textRow(1, "code")+textRow(excelize.TotalRows, "A1"), textRow(1, "code")+textRow(2, "B2")),
			codes: "A1 / B2", lines: []int{excelize.TotalRows, excelize.TotalRows + 2}, column: "code", warning: "was full",
		},

		{name: "sixteen digits", file: savedCell(1234567890123450, ""), refusal: "row 2", names: "lost digits"},
		{name: "sixteen digits in a plain format", file: savedCell(1234567890123450, "0"), refusal: "lost digits"},
		{name: "sixteen digits in a pattern", file: savedCell(1234567890123450, "0000-0000-0000-0000"), refusal: "lost digits"},
		{name: "sixteen digits as text", file: savedCell("1234567890123451", "0"), codes: "1234567890123451", column: "Code"},
		{name: "number in a pattern", file: savedCell(451, `"SALE-"00\-000`), codes: "SALE-00-451", column: "Code"},
		{name: "number shown with an exponent", file: savedCell(451200345671, "0.00E+00"), codes: "451200345671", column: "Code"},
		{name: "long number in a styled cell", file: savedCell(451200345671, "General"), codes: "451200345671", column: "Code"},
		{name: "number in a text cell", file: savedCell(451, "@"), codes: "451", column: "Code"},
		{name: "rounded in a CSV", file: cell(`<c><v>4.512E+12</v></c>`), refusal: "lost digits"},
		{name: "date", file: savedCell(46447, "d-mmm"), refusal: "date"},
		{name: "built-in date", file: savedCell(time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC), ""), refusal: "date"},
		{name: "formula without a result", file: rawBook(textRow(1, "A1") + `<row><c><f>B1</f></c></row>`), codes: "A1", warning: "formula"},
		{name: "escaped control", file: rawBook(textRow(1, "A_x0007_1")), refusal: "U+0007"},
		{name: "column past the last", file: cell(`<c r="ZZZZZZZZZZZZZZZ1"><v>1</v></c>`), refusal: "damaged"},
		{name: "unclosed sheet", file: rawBook(textRow(1, "A1") + "<row>"), refusal: "damaged"},
		{name: "changed in transit", file: strings.Replace(rawBook(textRow(1, "ABC1")), "ABC1", "ABC2", 1), refusal: "damaged"},
		{name: "cut off", file: threeSheets[:len(threeSheets)/2], refusal: "cut off"},
		{name: "no rows", file: rawBook(""), refusal: "holds no codes"},
		{name: "another zip", file: zipped(map[string]string{"mimetype": "", "content.xml": ""}), refusal: "not an xlsx"},
	})
}

func TestCellsAreReadAsTheyAreShown(t *testing.T) {
	for _, c := range []struct {
		cell, format string
		from1904     bool
		kind         Kind
		want         string
	}{
		{`><v>25</v>`, `#,##0.00\ _K_M`, false, Kept, "25.00"},
		{`><v>25</v>`, `0.00 USD`, false, Kept, "25"},
		{`><v>25</v>`, `[Red]CHF 0.00`, false, Kept, "25"},
		{`><v>0.30000000000000004</v>`, `General`, false, Kept, "0.3"},
		{`t="s"><v>0</v>`, `&quot;X-&quot;@`, false, Kept, "X-A1"},
		{`><v>1250.4</v>`, `#,##0`, false, Balance, "1250.4"},
		{`><v>47178</v>`, `mm/yyyy`, false, Day, "2029-03"},
		{`><v>46477.75</v>`, `d.m.yy hh:mm:ss.000`, false, Day, "2027-03-31 18:00:00"},
		{`><v>45015</v>`, `d.m.yy`, true, Day, "2027-03-31"},
		{`><v>45015</v>`, `General`, true, Day, "2027-03-31"},
		{`t="d"><v>2027-03-31T00:00:00.000Z</v>`, `d.m.yy`, true, Day, "2027-03-31"},
	} {
		parts := bookParts(`<row><c><v>7</v></c><c s="1" ` + c.cell + `</c></row>`)
		parts["xl/styles.xml"] = `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="` + c.format + `"/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></styleSheet>`
		parts[workbookPart] = strings.Replace(parts[workbookPart], "<sheets>", fmt.Sprintf(`<workbookPr date1904="%t"/><sheets>`, c.from1904), 1)
		content := must(Unpack(t.Context(), strings.NewReader(zipped(parts)), ""))
		r := must(content.Open(Options{Column: "1"}))
		must(0, r.Use(c.kind, []int{1}, "", ""))
		if got := must(r.next()).Cells[0]; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
		content.Close()
	}
}

func TestSmallWorkbooksThatAreHugeInsideAreRefused(t *testing.T) {
	const styles, strs = "xl/styles.xml", "xl/sharedStrings.xml"
	long := func(n int) string { return "<sst><si><t>" + strings.Repeat("a", n) + "</t></si></sst>" }
	for want, c := range map[string]struct{ rows, part, content string }{
		"bytes in one <si>":  {"", strs, long(900_000)},
		"bytes in one row":   {"<row>" + strings.Repeat(`<c t="s"><v>0</v></c>`, 100) + "</row>", strs, long(30_000)},
		"bytes in one <row>": {rows: "<row>" + strings.Repeat("<c/>", maxRowBytes/3) + "</row>"},
		" strings;":          {"", strs, "<sst>" + strings.Repeat("<si/>", 50_000)},
		"1 GiB":              {rows: strings.Repeat(`<row><c r="FAN1"><v>1</v></c></row>`, 9000)},
		"columns":            {rows: `<row><c r="XFD1"><v>1</v></c></row>`},
		"rows in a sheet":    {rows: textRow(1<<40, "A1")},
		"levels of tags":     {rows: strings.Repeat("<a>", maxDepth)},
		"bytes inside":       {"", styles, strings.Repeat(" ", 5*maxRowBytes)},
		"tags in its styles": {"", styles, "<styleSheet><cellXfs>" + strings.Repeat("<xf/>", maxWholeTags)},
		"number formats":     {"", styles, "<styleSheet><numFmts>" + strings.Repeat("<numFmt/>", maxFormats+1) + "</numFmts></styleSheet>"},
		"1000 sheets":        {"", workbookPart, "<workbook><sheets>" + strings.Repeat("<sheet/>", maxSheets+1) + "</sheets></workbook>"},
	} {
		parts := bookParts(c.rows)
		parts[cmp.Or(c.part, "unused")] = c.content
		wantRefusal(t, readText(t, zipped(parts)).err, problem.TooLarge, want)
	}
	wantRefusal(t, readText(t, rawBook(make([]string, 20_000)...)).err, problem.TooLarge, "its parts")
}
