package codefile

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/problem"
)

// An author writes files as people's tools do, from a seed.
type author struct{ *rand.Rand }

func oneOf[T any](a author, choices ...T) T { return choices[a.IntN(len(choices))] }

// codes each hold a digit and none of the shapes that spreadsheets leave.
func (a author) codes(characters string) []string {
	alphabet := []rune(characters)
	codes := make([]string, oneOf(a, 1, 2, 5, headRows+10))
	for i := range codes {
		runes := []rune{rune('0' + a.IntN(10))}
		for range a.IntN(12) {
			runes = slices.Insert(runes, a.IntN(len(runes)+1), oneOf(a, alphabet...))
		}
		codes[i] = code.Clean(strings.TrimLeft(string(runes), "' "))
	}
	return codes
}

const (
	usualCharacters = "ABCDXYZ0123456789-"
	asciiCharacters = "ABCxyz007-_/$%*&<@ ,;|\"'\\"
	anyCharacters   = asciiCharacters + "éß券😀"
)

// rows puts codes under a known header, among other columns and after titles.
func (a author) rows(codes []string, word string) [][]string {
	width := 2 + a.IntN(3)
	at := a.IntN(width)
	header := slices.Insert([]string{"No", word, "Expires"}[:width-1], at, oneOf(a, "code", "Coupon Code", "VOUCHER_CODE", "Gutscheincode"))
	rows := append(slices.Repeat([][]string{{"Export of 1 May"}}, a.IntN(3)), header)
	for _, code := range codes {
		row := make([]string, width)
		for i := range row {
			row[i] = oneOf(a, "", "10,50", "a;b|c\td", "two\nlines", `5" nail`, word)
		}
		row[at] = oneOf(a, "", " ", "\u00a0") + code + oneOf(a, "", " ")
		rows = append(rows, row)
		if a.IntN(10) == 0 {
			rows = append(rows, oneOf(a, make([]string, width), header))
		}
	}
	return rows
}

func (a author) csv(rows [][]string) string {
	var file strings.Builder
	w := csv.NewWriter(&file)
	w.Comma = oneOf(a, []rune(delimiters)...)
	if a.IntN(4) == 0 {
		fmt.Fprintf(&file, "sep=%c\n", w.Comma)
	}
	must(0, w.WriteAll(rows))
	return strings.ReplaceAll(file.String(), "\n", oneOf(a, "\n", "\r\n", "\r"))
}

func (a author) unicode(text string) string {
	return oneOf(a, text, "\ufeff"+text, encoded(utf16LE, text), encoded(utf16BE, "\ufeff"+text))
}

var authors = map[string]func(author) (codes []string, file string){
	"plain": func(a author) ([]string, string) {
		codes, end := a.codes(usualCharacters), oneOf(a, "\n", "\r\n", "\r", " \n\n")
		return codes, a.unicode(oneOf(a, "", "code"+end) + strings.Join(codes, end) + end)
	},
	"csv": func(a author) ([]string, string) {
		codes := a.codes(anyCharacters)
		return codes, a.unicode(a.csv(a.rows(codes, "备注")))
	},
	"csv in Windows-1252": func(a author) ([]string, string) {
		codes := a.codes(asciiCharacters)
		return codes, encoded(latin, strings.ReplaceAll(a.csv(a.rows(codes, oneOf(a, "Größe", "Qualité"))), "\u00a0", " "))
	},
	"csv in GBK": func(a author) ([]string, string) {
		codes := a.codes(asciiCharacters)
		return codes, encoded(gbk, strings.ReplaceAll(a.csv(a.rows(codes, "一亿元整")), "\u00a0", " "))
	},
	"json": func(a author) ([]string, string) {
		codes := a.codes(anyCharacters)
		return codes, a.unicode(fmt.Sprintf(oneOf(a, "%s", `{"codes": %s}`), must(json.MarshalIndent(codes, "", oneOf(a, "", "\t")))))
	},
	"xlsx": func(a author) ([]string, string) {
		codes := a.codes(anyCharacters)
		return codes, saved(func(book *excelize.File) {
			for i, row := range a.rows(codes, "备注") {
				must(0, book.SetSheetRow("Sheet1", fmt.Sprint("B", i+1), &row))
			}
		})
	},
}

func TestWrittenFilesReadBack(t *testing.T) {
	for form, write := range authors {
		t.Run(form, func(t *testing.T) {
			seeds := uint64(60)
			if form == "xlsx" {
				seeds = 15 // writing one costs as much as ten of the others
			}
			for seed := range seeds {
				a := author{rand.New(rand.NewPCG(seed, 0))}
				codes, file := write(a)
				if a.IntN(5) == 0 {
					file = gzipped(file)
				}
				if got := readAll(t.Context(), iotest.HalfReader(strings.NewReader(file)), "", Options{Accept: []string{"stray_text"}}); got.err != nil || !slices.Equal(got.codes, codes) {
					t.Fatalf("seed %d: got %q, %v\nwant %q\nfrom %.600q", seed, got.codes, got.err, codes, file)
				}
			}
		})
	}
}

// checkOutcome holds for any input: a refusal, or codes that are fit to store.
func checkOutcome(t *testing.T, got result) {
	t.Helper()
	if got.err != nil && problem.ReasonOf(got.err) == "" {
		t.Fatalf("a fault instead of a refusal: %v", got.err)
	}
	if !utf8.ValidString(got.column) || !utf8.ValidString(got.warnings) {
		t.Fatalf("column %q or warnings %q are not UTF-8", got.column, got.warnings)
	}
	for i, code := range got.codes {
		if code == "" || code != strings.TrimSpace(code) || !utf8.ValidString(code) || utf8.RuneCountInString(code) > MaxLength ||
			strings.ContainsFunc(code, unicode.IsControl) || got.lines[i] < 1 {
			t.Fatalf("code %q at %d is not fit to store", code, got.lines[i])
		}
	}
}

func FuzzReader(f *testing.F) {
	for form, write := range authors {
		for seed := range uint64(8) {
			if _, file := write(author{rand.New(rand.NewPCG(seed, 0))}); len(file) < 400 && form != "xlsx" {
				f.Add(file, "", "", false)
			}
		}
	}
	f.Add(gzipped("a;b\n1;2\n"), "2", "true", true)
	f.Add("Title\n\nleft,right\nA1,=\"02\"\n", "right", "", false)
	f.Add(`{"generate":{"count":1}}`, "", "", false)
	f.Add(`{"code":"A1"} {"code":"B2"}`, "", "false", false)
	f.Fuzz(func(t *testing.T, file, column, header string, users bool) {
		opts := Options{Column: column, Header: map[string]*bool{"true": new(true), "false": new(false)}[header]}
		if users {
			opts.Subject = Users
		}
		checkOutcome(t, readAll(t.Context(), strings.NewReader(file), "", opts))
	})
}

// FuzzSheet gets past the zip's checksums, which FuzzReader would not.
func FuzzSheet(f *testing.F) {
	f.Add(textRow(1, "code") + `<row hidden="1"><c r="A2" t="s"><v>0</v></c><c r="C2" s="1"><f>1</f><v>1.5E3</v></c></row>`)
	f.Fuzz(func(t *testing.T, rows string) {
		checkOutcome(t, readText(t, rawBook(rows)))
	})
}
