package codefile

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"
)

// A format is how a workbook shows the cells of one style. The zero format shows them as they are.
type format struct {
	dated, monthly bool
	render         func(number string) string
	prefix, suffix string // around a text
}

type numberFormat struct {
	ID   int    `xml:"numFmtId,attr"`
	Code string `xml:"formatCode,attr"`
}

func (b *workbook) readStyles() error {
	sheet, err := decodeWhole[struct {
		Formats []numberFormat `xml:"numFmts>numFmt"`
		Styles  []numberFormat `xml:"cellXfs>xf"`
	}](b, "xl/styles.xml", "styleSheet")
	render, custom := newRenderer(), map[int]format{}
	for _, f := range sheet.Formats {
		if len(f.Code) > maxFormatBytes || len(sheet.Formats) > maxFormats {
			return tooMuch("formats", maxFormats, "number formats, or an overlong one")
		}
		custom[f.ID] = customFormat(f.Code, render)
	}
	for i, style := range sheet.Styles {
		f, isCustom := custom[style.ID]
		switch id := style.ID; {
		case isCustom:
		case 14 <= id && id <= 22, 27 <= id && id <= 36, 45 <= id && id <= 47, 50 <= id && id <= 58:
			f = format{dated: true, monthly: id == 17}
		case 0 < id && id < 45 && id != 11: // the others would round, or show an exponent
			f.render = func(number string) string { return render(numberFormat{ID: id}, number) }
		}
		b.styles[i] = f
	}
	return err
}

// newRenderer has excelize apply formats, which it does only to a cell of a workbook.
func newRenderer() func(f numberFormat, value string) string {
	book := excelize.NewFile() // whose first cell and first style cause no errors
	style, _ := book.NewStyle(&excelize.Style{CustomNumFmt: new("0.0")})
	_ = book.SetCellStyle("Sheet1", "A1", "A1", style)
	custom := book.Styles.NumFmts.NumFmt[0]
	return func(f numberFormat, value string) string {
		custom.FormatCode, book.Styles.CellXfs.Xf[style].NumFmtID = f.Code, new(cmp.Or(f.ID, custom.NumFmtID))
		_ = book.SetCellDefault("Sheet1", "A1", value)
		shown, _ := book.GetCellValue("Sheet1", "A1")
		return shown
	}
}

// customFormat takes a format for a date's only if it has no place for a number: the S and the D of 0.00 USD are mere letters.
func customFormat(code string, render func(numberFormat, string) string) (f format) {
	parser := nfp.NumberFormatParser()
	var dateLetters, previous string
	var numeric bool
	for _, token := range append(parser.Parse(code), nfp.Section{})[0].Items {
		switch token.TType {
		case nfp.TokenTypeExponential, nfp.TokenTypeGeneral:
			return f
		case nfp.TokenTypeDateTimes, nfp.TokenTypeElapsedDateTimes:
			dateLetters += strings.ToLower(token.TValue)
		case nfp.TokenTypeZeroPlaceHolder, nfp.TokenTypeHashPlaceHolder, nfp.TokenTypeDigitalPlaceHolder:
			numeric = numeric || previous != nfp.TokenTypeDecimalPoint // not the fraction of ss.000
		}
		previous = token.TType
	}
	f.dated, f.monthly = dateLetters != "" && !numeric, strings.Contains(dateLetters, "y") && !strings.ContainsAny(dateLetters, "dh")
	if numeric && dateLetters == "" {
		f.render = func(number string) string { return render(numberFormat{Code: code}, number) }
	}
	f.prefix, f.suffix, _ = strings.Cut(render(numberFormat{Code: code}, "\ufdd0"), "\ufdd0") // which is no character
	return f
}

// date cuts a moment like 2027-03-01 00:00:00 down to its day or its month, if that is all it stands for.
func (f format) date(moment string) string {
	if f.monthly {
		return moment[:min(len(moment), len("2006-01"))]
	}
	return strings.TrimSuffix(moment[:min(len(moment), len(time.DateTime))], " 00:00:00")
}

func (f format) number(written string, from1904 bool) (shown string, held stored) {
	n, err := strconv.ParseFloat(written, 64)
	if err != nil {
		return written, held
	}
	n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'g', exactDigits, 64), 64) // 0.1 + 0.2 is 0.3
	held.number = strconv.FormatFloat(n, 'f', -1, 64)
	if whole, _, _ := strings.Cut(held.number, "."); len(whole) > exactDigits || strings.ContainsAny(written, "Ee") && len(whole) >= scientificLength && strings.Trim(whole[scientificDigits:], "0") == "" {
		held.flaw = lostDigits
	} else if moment, err := excelize.ExcelDateToTime(n, from1904); err == nil && (f.dated || len(whole) == len("46477")) {
		held.day = f.date(moment.Round(time.Second).Format(time.DateTime))
	}
	switch {
	case f.dated && held.day != "":
		return held.day, stored{flaw: isDate}
	case f.render != nil:
		return f.render(held.number), held
	}
	return held.number, held
}
