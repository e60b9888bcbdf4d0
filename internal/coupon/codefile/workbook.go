package codefile

import (
	"archive/zip"
	"bufio"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const workbookPart = "xl/workbook.xml"

// A workbook is what the sheets of an xlsx file share.
type workbook struct {
	parts    map[string]*zip.File // by their names in lower case, and by their ids
	body     *bounded             // reads one part at a time, and counts them all
	spool    *os.File             // has the shared strings behind the zip
	ends     []uint32             // in spool: of the zip, and of each string
	sheets   []sheetName          // the visible ones
	styles   map[int]format
	from1904 bool
}

type sheetName struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
}

// openWorkbook picks the first sheet with a known header, or else the first with anything in it.
func (rd *Reader) openWorkbook(b *workbook) error {
	for _, read := range []func() error{b.listSheets, b.linkSheets, b.readStyles, b.spoolStrings} {
		if err := read(); err != nil {
			return err
		}
	}
	var filled, headed []int
	for i := range b.sheets {
		if head, err := readHead(&sheet{book: b, names: b.sheets[i : i+1], notes: &notes{}}); err != nil {
			return err
		} else if findHeader(head, rd.opts) >= 0 {
			headed = append(headed, i)
		} else if len(head) > 0 {
			filled = append(filled, i)
		}
	}
	ranked := slices.Concat(headed, filled)
	if len(ranked) == 0 {
		return empty(rd.opts.Subject)
	} else if len(ranked) > 1 {
		rd.Warn("file", "", "The workbook has several sheets, and %s was read.", quote(b.sheets[ranked[0]].Name))
	}
	return rd.openTable(&sheet{book: b, names: b.sheets[ranked[0]:], notes: &rd.notes})
}

func (b *workbook) listSheets() error {
	root, err := decodeWhole[struct {
		Sheets     []sheetName `xml:"sheets>sheet"`
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
	}](b, workbookPart, "workbook")
	if len(root.Sheets) > maxSheets {
		return tooMuch("sheets", maxSheets, "sheets")
	}
	b.sheets = slices.DeleteFunc(root.Sheets, func(s sheetName) bool { return s.State != "" && s.State != "visible" })
	b.from1904 = root.Properties.From1904
	return err
}

// linkSheets lets each sheet's part be opened by the id that the workbook has for it.
func (b *workbook) linkSheets() error {
	type link struct {
		ID     string `xml:"Id,attr"`
		Target string `xml:",attr"`
	}
	links, err := decodeWhole[struct{ Relationship []link }](b, "xl/_rels/workbook.xml.rels", "Relationships")
	for _, l := range links.Relationship {
		b.parts[l.ID] = b.parts[path.Join("xl", strings.TrimPrefix(strings.ToLower(l.Target), "/xl/"))]
	}
	return err
}

func (b *workbook) spoolStrings() error {
	in, out, most := b.open("xl/sharedstrings.xml"), bufio.NewWriter(b.spool), min(maxStrings, int(b.ends[0]))
	for len(b.ends) <= most+1 {
		text, err := decode[richText](in, "si", maxStringBytes)
		if unlessEOF(err) != nil {
			return err
		} else if err != nil {
			return out.Flush()
		}
		n, _ := out.WriteString(text.String()) // Flush tells of a failure
		b.ends = append(b.ends, b.ends[len(b.ends)-1]+uint32(n))
	}
	return tooMuch("strings", most, "strings")
}

func (b *workbook) sharedString(index string) (string, error) {
	i, err := strconv.Atoi(strings.TrimSpace(index))
	if err != nil || i < 0 || i >= len(b.ends)-1 {
		return "", errBadZip
	}
	text := make([]byte, b.ends[i+1]-b.ends[i])
	_, err = b.spool.ReadAt(text, int64(b.ends[i]))
	return string(text), err
}

// richText is a string of a workbook, whole or in runs with a font each.
type richText struct {
	Whole string   `xml:"t"`
	Runs  []string `xml:"r>t"`
}

// escaped matches a character that XML cannot hold, such as _x000D_.
var escaped = regexp.MustCompile(`_x[[:xdigit:]]{4}_`)

func (t richText) String() string {
	return escaped.ReplaceAllStringFunc(t.Whole+strings.Join(t.Runs, ""), func(escape string) string {
		n, _ := strconv.ParseUint(escape[2:6], 16, 16)
		return string(rune(n))
	})
}
