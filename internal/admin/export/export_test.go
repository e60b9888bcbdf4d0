package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"doorbuster/internal/kit/problem"
)

var formats = []Format{CSV, XLSX, JSONL}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, format Format, columns []string, rows ...[]Cell) *bytes.Buffer {
	t.Helper()
	var file bytes.Buffer
	w := must(New(&file, format, columns))
	for _, cells := range rows {
		if err := w.Row(cells...); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return &file
}

// awkwardTexts returns texts made of whatever means something to one of the formats.
func awkwardTexts() ([]string, [][]Cell) {
	pieces := []string{"=", "+", "-", "@", "＝", ";", ",", "\t", "\r", "\n", `"`, `\`, " ", "\x01", "<", "&", "]]>", "_x0041_", "007", "a", "券", "😀", "\ufeff"}
	random := rand.New(rand.NewPCG(1, 2))
	var texts []string
	var rows [][]Cell
	for range 2000 {
		var value string
		for range 1 + random.IntN(5) {
			value += pieces[random.IntN(len(pieces))]
		}
		texts, rows = append(texts, value), append(rows, []Cell{Text(value)})
	}
	return texts, rows
}

func TestEachKindOfCell(t *testing.T) {
	at := time.Date(2027, 3, 1, 11, 0, 0, 12_000_000, time.FixedZone("", 3600))
	columns := []string{"code", "points", "big", "at", "paid_at", "note"}
	row := []Cell{Text("007"), Int(-50), Int(int64(math.MaxInt64)), Time(&at), Time(nil), Text("=1+1")}

	for format, want := range map[Format]string{
		CSV:   "code,points,big,at,paid_at,note\n007,-50,9223372036854775807,2027-03-01T10:00:00.012Z,,'=1+1\n",
		JSONL: `{"code":"007","points":-50,"big":9223372036854775807,"at":"2027-03-01T10:00:00.012Z","paid_at":null,"note":"=1+1"}` + "\n",
	} {
		if got := write(t, format, columns, row).String(); got != want {
			t.Errorf("%s:\n got %q\nwant %q", format, got, want)
		}
	}

	book := must(excelize.OpenReader(write(t, XLSX, columns, row)))
	want := [][]string{columns, {"007", "-50", "9223372036854775807", "2027-03-01T10:00:00.012Z", "", "=1+1"}}
	if got := must(book.GetRows("Sheet1")); !reflect.DeepEqual(got, want) {
		t.Errorf("xlsx holds %q, want %q", got, want)
	}
	for cell, wantText := range map[string]bool{"A2": true, "B2": false, "C2": true, "F2": true} {
		if isText := must(book.GetCellType("Sheet1", cell)) == excelize.CellTypeInlineString; isText != wantText {
			t.Errorf("%s is text: %t, want %t", cell, isText, wantText)
		}
	}
}

func TestNoCSVCellStartsAFormulaWhateverSplitsIt(t *testing.T) {
	texts, rows := awkwardTexts()
	file := write(t, CSV, []string{"=header"}, rows...)
	if found := regexp.MustCompile(`(^|[;\t\r\n])[\s"\x01\x{feff}]*[-=+@＝]`).Find(file.Bytes()); found != nil {
		t.Errorf("a formula starts at %q", found)
	}
	for i, record := range must(csv.NewReader(file).ReadAll())[1:] {
		got, want := strings.NewReplacer("'", "", "\r", "").Replace(record[0]), strings.ReplaceAll(texts[i], "\r", "")
		if got != want {
			t.Fatalf("%q became %q, which differs in more than apostrophes", texts[i], record[0])
		}
	}
}

func TestJSONLinesKeepEveryText(t *testing.T) {
	texts, rows := awkwardTexts()
	var got []string
	for line := range bytes.Lines(write(t, JSONL, []string{"v"}, rows...).Bytes()) {
		var record map[string]string
		if err := json.Unmarshal(line, &record); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		got = append(got, record["v"])
	}
	if !slices.Equal(got, texts) {
		t.Error("the texts changed")
	}
}

func TestWorkbookKeepsEveryText(t *testing.T) {
	texts, rows := awkwardTexts()
	got := must(must(excelize.OpenReader(write(t, XLSX, []string{"v"}, rows...))).GetRows("Sheet1"))[1:]
	for i, want := range texts {
		if got[i][0] != strings.ReplaceAll(want, "\x01", "\ufffd") { // no id or code has a control character
			t.Fatalf("%q became %q", want, got[i][0])
		}
	}
}

func TestFullSheetGoesOnInTheNext(t *testing.T) {
	var file bytes.Buffer
	e := must(newXLSX(&file, []Cell{Text("n")}, 3))
	for i := range 4 {
		if err := e.row([]Cell{Int(i)}); err != nil {
			t.Fatal(err)
		}
	}
	if err := e.close(); err != nil {
		t.Fatal(err)
	}
	book := must(excelize.OpenReader(&file))
	var got [][][]string
	for _, sheet := range book.GetSheetList() {
		got = append(got, must(book.GetRows(sheet)))
	}
	if want := [][][]string{{{"n"}, {"0"}, {"1"}}, {{"n"}, {"2"}, {"3"}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("sheets hold %q, want %q", got, want)
	}
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestRowsLeaveBeforeCloseAndAFailedWriteIsFinal(t *testing.T) {
	for _, format := range []Format{CSV, JSONL} {
		w := must(New(brokenWriter{}, format, []string{"n"})) // nothing is sent yet
		var err error
		for i := 0; i < 100_000 && err == nil; i++ {
			err = w.Row(Text(strconv.Itoa(i)))
		}
		if closeErr := w.Close(); !errors.Is(err, io.ErrShortWrite) || !errors.Is(closeErr, io.ErrShortWrite) {
			t.Errorf("%s: Row gave %v and Close %v, want the writer's error", format, err, closeErr)
		}
	}
}

func TestRowOfTheWrongWidthFailsTheExport(t *testing.T) {
	for _, format := range formats {
		w := must(New(io.Discard, format, []string{"a", "b"}))
		if w.Row(Null) == nil || w.Close() == nil {
			t.Errorf("%s took one cell for two columns", format)
		}
	}
}

func TestParseFormat(t *testing.T) {
	for _, format := range formats {
		if got, err := ParseFormat(strings.ToUpper(string(format))); got != format || err != nil {
			t.Errorf("ParseFormat(%s) = %q, %v", format, got, err)
		}
	}
	if _, err := ParseFormat("pdf"); problem.ReasonOf(err) != problem.Invalid {
		t.Errorf("ParseFormat(pdf) = %v, want a refusal", err)
	}
}
