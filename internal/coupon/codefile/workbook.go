package codefile

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"doorbuster/internal/kit/problem"
)

const (
	// excelize keeps sheets and texts of more than streamedAbove bytes on disk, and all else in memory.
	streamedAbove = 2 << 20
	maxInMemory   = 96 << 20
	maxSheets     = 256
)

var errBadWorkbook = invalid("The workbook is cut off or damaged; save it again, and send it with curl's --data-binary, not -d.")

func (r *Reader) openWorkbook() error {
	dir, err := os.MkdirTemp("", "doorbuster-upload-")
	if err != nil {
		return fmt.Errorf("spool a workbook: %w", err)
	}
	r.close = func() { _ = os.RemoveAll(dir) }
	path := filepath.Join(dir, "book.xlsx")
	rounded := make(roundedNumbers)
	if err := cmp.Or(spool(path, r.content), vet(path, rounded)); err != nil {
		return err
	}
	book, err := excelize.OpenFile(path, excelize.Options{TmpDir: dir, UnzipSizeLimit: MaxBytes, UnzipXMLSizeLimit: streamedAbove})
	if err != nil {
		return errBadWorkbook
	}
	rows := &sheet{book: book, rounded: rounded}
	r.close = func() { _ = errors.Join(rows.close(), book.Close(), os.RemoveAll(dir)) }
	if err := plainFormats(book, &r.notes); err != nil {
		return err
	}
	visible := slices.DeleteFunc(book.GetSheetList(), func(name string) bool {
		shown, _ := book.GetSheetVisible(name)
		return !shown
	})
	chosen, err := r.chooseSheet(rows, visible[:min(len(visible), maxSheets)])
	if err != nil {
		return err
	}
	return r.openTable(rows.start(visible[chosen:], &r.notes))
}

func spool(path string, from io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("spool a workbook: %w", err)
	}
	_, err = io.Copy(file, from)
	return cmp.Or(err, file.Close())
}

// vet does what excelize leaves undone. That would hold any part but a sheet in memory,
// take a sheet that breaks off for a whole one, and not tell a number from text.
func vet(path string, rounded roundedNumbers) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return errBadWorkbook
	}
	defer archive.Close()
	var unpacked, inMemory uint64 // archive/zip fails a part that outgrows its declared size
	var tables []*zip.File
	for _, part := range archive.File {
		name, size := strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/")), min(part.UncompressedSize64, MaxBytes+1)
		isTable := strings.HasPrefix(name, "xl/worksheets/sheet") || name == "xl/sharedstrings.xml"
		if isTable || name == "xl/workbook.xml" {
			tables = append(tables, part)
		}
		if !isTable || size <= streamedAbove {
			inMemory += size
		}
		unpacked += size
	}
	switch {
	case unpacked > MaxBytes:
		return errTooManyBytes
	case inMemory > maxInMemory:
		return problem.New(problem.TooLarge, "The workbook holds more than %d MiB besides its cells; copy the list into a new one.", maxInMemory>>20)
	case tables == nil:
		return unreadable("a zip archive or document that is not an xlsx workbook")
	case slices.ContainsFunc(tables, func(part *zip.File) bool { return !errors.Is(rounded.findIn(part), io.EOF) }):
		return errBadWorkbook
	}
	return nil
}

// roundedNumbers are the digits of the first few numbers in a workbook that have lost some.
type roundedNumbers map[string]bool

// findIn reads a part to its end, or to what is wrong with it.
func (found roundedNumbers) findIn(part *zip.File) error {
	const enough = 1 << 16
	content, err := part.Open()
	in, numeric := &ration{from: content}, false
	for decoder := xml.NewDecoder(in); err == nil; in.refill() {
		var token xml.Token
		token, err = decoder.Token()
		if e, ok := token.(xml.StartElement); ok && e.Name.Local == "c" {
			numeric = !slices.ContainsFunc(e.Attr, func(a xml.Attr) bool { return a.Name.Local == "t" && a.Value != "n" })
		}
		if stored, ok := token.(xml.CharData); ok && numeric && len(found) < enough {
			number, _ := strconv.ParseFloat(string(stored), 64)
			digits := strconv.FormatFloat(number, 'f', 0, 64)
			if len(digits) > exactDigits || bytes.ContainsAny(stored, "Ee") && endsInZeros(digits) {
				found[digits[:min(len(digits), exactDigits)]] = true
			}
		}
	}
	return err
}

func (found roundedNumbers) has(shown string) bool {
	if len(found) == 0 {
		return false
	}
	digits := strings.TrimLeft(notDigit.ReplaceAllString(shown, ""), "0")
	return found[digits[:min(len(digits), exactDigits)]] || scientific.MatchString(shown)
}

var notDigit = regexp.MustCompile(`\D`)

// chooseSheet picks the first sheet with a known header, or else the first with anything in it.
func (r *Reader) chooseSheet(rows *sheet, names []string) (int, error) {
	var filled, headed []int
	for i := range names {
		head, err := readHead(rows.start(names[i:i+1], &notes{}))
		if err != nil {
			return 0, err
		}
		if len(head) > 0 {
			filled = append(filled, i)
		}
		if findHeader(head, r.opts) >= 0 {
			headed = append(headed, i)
		}
	}
	if filled == nil {
		return 0, empty(r.opts.Subject)
	}
	chosen := append(headed, filled[0])[0]
	if len(filled) > 1 {
		r.notes.add("The workbook has several sheets, and %s was read", quote(names[chosen]))
	}
	return chosen, nil
}
