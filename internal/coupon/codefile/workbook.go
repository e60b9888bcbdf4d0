package codefile

import (
	"archive/zip"
	"cmp"
	"errors"
	"io"
	"path"
	"strings"
)

// The bounds of a workbook's structure, which is held in memory.
const (
	maxDirectoryBytes = 4 << 20 // of the zip's list of files
	maxSheets         = 256
	sheetRows         = 1 << 20 // Excel's limit
)

// A workbook is an open xlsx file. excelize would not do: it loads the whole
// archive into memory, and hides whether a cell was a number.
type workbook struct {
	parts   map[string]*zip.File // by lower-case name
	sheets  []sheetRef           // the visible ones
	strings *sharedStrings
	formats []string // the number format of each cell style
}

type sheetRef struct{ label, part string }

func (r *Reader) openWorkbook(in io.Reader) error {
	file, err := r.spools.spool(in)
	if err != nil {
		return err
	}
	book := &workbook{}
	if err := book.readDirectory(file); err != nil {
		return err
	}
	if err := book.readParts(&r.spools); err != nil {
		return err
	}
	chosen, others, err := book.chooseSheet(r.opts)
	if err != nil {
		return err
	}
	if others {
		r.notes.add("The workbook has several sheets, and %s was read", book.sheets[chosen].label)
	}
	rows, err := book.openSheets(book.sheets[chosen:], &r.notes)
	if err != nil {
		return err
	}
	return r.openTable(rows)
}

// rationedAt bounds what archive/zip reads, and so keeps, of a directory.
type rationedAt struct {
	from io.ReaderAt
	left int64
}

func (r *rationedAt) ReadAt(p []byte, offset int64) (int, error) {
	r.left -= int64(len(p))
	if r.left < 0 {
		return 0, errRationSpent
	}
	return r.from.ReadAt(p, offset)
}

// readDirectory trusts the declared sizes, since archive/zip fails a file that
// outgrows its own.
func (b *workbook) readDirectory(file *io.SectionReader) error {
	rationed := &rationedAt{from: file, left: maxDirectoryBytes}
	archive, err := zip.NewReader(rationed, file.Size())
	if err != nil {
		return damagedWorkbook()
	}
	// A sheet is read twice at most, unless a hostile file lists it many times.
	rationed.left = 3*file.Size() + maxDirectoryBytes
	b.parts = map[string]*zip.File{}
	var size uint64
	for _, part := range archive.File {
		size += min(part.UncompressedSize64, MaxBytes+1)
		if size > MaxBytes {
			return tooManyBytes()
		}
		b.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	if b.parts["xl/workbook.xml"] == nil {
		return unreadable("a zip archive or document that is not an xlsx workbook")
	}
	return nil
}

func (b *workbook) readParts(files *spools) error {
	targets, stringsPart, stylesPart := map[string]string{}, "xl/sharedstrings.xml", "xl/styles.xml"
	err := b.walk("xl/_rels/workbook.xml.rels", func(_ *xmlStream, e element) error {
		target := strings.ToLower(e.attr("Target"))
		if !path.IsAbs(target) {
			target = path.Join("/xl", target)
		}
		switch kind := path.Base(e.attr("Type")); {
		case kind == "sharedStrings":
			stringsPart = target[1:]
		case kind == "styles":
			stylesPart = target[1:]
		case kind == "worksheet" && len(targets) < maxSheets && len(e.attr("Id")) <= maxNameBytes && b.parts[target[1:]] != nil:
			targets[e.attr("Id")] = target[1:]
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := b.readSheetList(targets); err != nil {
		return err
	}
	if err := b.readFormats(stylesPart); err != nil {
		return err
	}
	b.strings, err = b.spoolStrings(stringsPart, files)
	return err
}

func (b *workbook) readSheetList(targets map[string]string) error {
	listed := map[string]bool{}
	return b.walk("xl/workbook.xml", func(_ *xmlStream, e element) error {
		part := targets[e.attr("id")]
		if e.name() == "sheet" && part != "" && !listed[part] && cmp.Or(e.attr("state"), "visible") == "visible" {
			listed[part] = true
			b.sheets = append(b.sheets, sheetRef{label: quote(e.attr("name")), part: part})
		}
		return nil
	})
}

// chooseSheet picks the first sheet with a known header, or else the first with
// anything in it, and reports whether others have rows too.
func (b *workbook) chooseSheet(opts Options) (chosen int, others bool, err error) {
	first, headed, filled := -1, -1, 0
	for i := range b.sheets {
		rows, err := b.openSheets(b.sheets[i:i+1], &notes{})
		if err != nil {
			return 0, false, err
		}
		head, err := readHead(rows)
		if err != nil {
			return 0, false, err
		}
		if len(head) == 0 {
			continue
		}
		filled++
		if first < 0 {
			first = i
		}
		if headed < 0 && findHeader(head, opts) >= 0 {
			headed = i
		}
	}
	if filled == 0 {
		return 0, false, empty(opts.Subject)
	}
	return max(first, headed), filled > 1, nil
}

// walk calls visit for each element of a part, if the workbook has that part.
func (b *workbook) walk(name string, visit func(*xmlStream, element) error) error {
	if b.parts[name] == nil {
		return nil
	}
	stream, err := openXML(b.parts[name])
	for err == nil {
		var e element
		e, err = stream.nextElement()
		if err == nil {
			err = visit(stream, e)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func damagedWorkbook() error {
	return invalid("The workbook is cut off or damaged; save it again, and send it with curl's --data-binary, not -d.")
}
