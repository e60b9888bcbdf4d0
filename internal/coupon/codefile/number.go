package codefile

import (
	"math"
	"strconv"
	"strings"
)

// The bounds of a workbook's styles: Excel's own, and a format's length.
const (
	maxStyles      = 1 << 16
	maxFormatBytes = 255
)

const (
	plainFormat = "General"
	otherFormat = "?" // dates, money, fractions: whatever shows more than digits
)

// readFormats learns the number format of each cell style.
func (b *workbook) readFormats(part string) error {
	// The built-in formats General, 0, 0.00E+00 and @ leave the digits alone.
	formats := map[int]string{0: plainFormat, 1: plainFormat, 11: plainFormat, 49: plainFormat}
	return b.walk(part, func(stream *xmlStream, e element) error {
		if e.name() != "numFmts" && e.name() != "cellXfs" {
			return nil
		}
		return stream.within(func(e element) error {
			id, _ := strconv.Atoi(e.attr("numFmtId")) // absent means General
			switch code := e.attr("formatCode"); {
			case len(formats) >= maxStyles || len(b.formats) >= maxStyles:
				return damagedWorkbook()
			case e.name() == "numFmt" && len(code) <= maxFormatBytes:
				formats[id] = code
			case e.name() == "xf" && formats[id] == "":
				b.formats = append(b.formats, otherFormat)
			case e.name() == "xf":
				b.formats = append(b.formats, formats[id])
			}
			return nil
		})
	})
}

func (b *workbook) format(style string) string {
	index, _ := strconv.Atoi(style) // absent means the first
	if index < 0 || index >= len(b.formats) {
		return plainFormat
	}
	return b.formats[index]
}

// numberAsShown returns the digits that a numeric cell shows, or a flaw where
// the cell cannot be trusted to hold what was typed.
func numberAsShown(stored, format string) (text, flaw string) {
	// What is left of a long number that passed through a CSV as 6.93217E+12.
	const longDigits, keptDigits = 12, 6

	number, err := strconv.ParseFloat(stored, 64)
	if err != nil || number < 0 || number != math.Trunc(number) {
		return stored, "the spreadsheet stored the cell as a fraction, a time or a negative number; " + formatAsText
	}
	text = strconv.FormatFloat(number, 'f', 0, 64)
	rounded := strings.ContainsAny(stored, "Ee") && len(text) >= longDigits && len(strings.TrimRight(text, "0")) <= keptDigits
	switch {
	case len(text) > exactDigits || rounded:
		return stored, "the spreadsheet stored a long code as a number and lost digits; " + formatAsText
	case strings.EqualFold(format, plainFormat) || format == "@" || format == "#" || format == "0_ ":
		return text, ""
	case strings.Trim(format, "0") == "":
		return format[:max(0, len(format)-len(text))] + text, ""
	default:
		return text, "the cell is a number that is shown as a date or in a pattern, so what it holds is not what you see; " + formatAsText
	}
}
