package codefile

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"doorbuster/internal/kit/problem"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A result is all that a caller learns from an upload.
type result struct {
	codes    []string
	lines    []int
	column   string
	warnings string
	err      error // nil after a whole file
}

// readAll appends to each entry the cells of the columns that are to be kept.
func readAll(ctx context.Context, from io.Reader, encoding string, opts Options, keep ...string) (got result) {
	content, err := Unpack(ctx, from, encoding)
	if err != nil {
		return result{err: err}
	}
	defer content.Close()
	r, err := content.Open(opts)
	for i := 0; err == nil && i < len(keep); i++ {
		err = r.Use(Kept, r.Named(keep[i]), "Which?", "keep")
	}
	if err != nil {
		return result{err: err}
	}
	got.err = r.Each(func(e Record) error {
		got.codes, got.lines = append(got.codes, strings.Join(append([]string{e.Text}, e.Cells...), " ")), append(got.lines, e.Line)
		return nil
	})
	got.column, got.warnings = r.Column(), strings.Join(r.Warnings, " ")
	return got
}

func readText(t *testing.T, file string) result {
	return readAll(t.Context(), strings.NewReader(file), "", Options{})
}

// A fileCase expects either codes or a refusal.
type fileCase struct {
	name, file     string
	pick, header   string // ?column= and ?header=
	encoding, keep string
	doubt          string // the code of a refusal that is then accepted
	codes          string // joined by " / "
	lines          []int
	column         string
	warning        string // part of one; "" expects none
	refusal, names string // two parts of it
}

func runCases(t *testing.T, subject Subject, cases []fileCase) {
	t.Helper()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			opts := Options{Subject: subject, Column: tc.pick, Header: map[string]*bool{"true": new(true), "false": new(false)}[tc.header]}
			read := func() result {
				return readAll(t.Context(), strings.NewReader(tc.file), tc.encoding, opts, strings.Fields(tc.keep)...)
			}
			if tc.doubt != "" {
				wantRefusal(t, read().err, problem.Invalid, "?accept="+tc.doubt)
				opts.Accept, tc.warning = []string{tc.doubt}, cmp.Or(tc.warning, "line")
			}
			got := read()
			if tc.refusal != "" {
				wantRefusal(t, got.err, problem.Invalid, tc.refusal, tc.names)
				return
			}
			if codes := strings.Join(got.codes, " / "); got.err != nil || codes != tc.codes || got.column != tc.column {
				t.Fatalf("got %q in column %q, %v; want %q in %q", codes, got.column, got.err, tc.codes, tc.column)
			}
			if tc.lines != nil && !slices.Equal(got.lines, tc.lines) {
				t.Errorf("lines %v, want %v", got.lines, tc.lines)
			}
			if !strings.Contains(got.warnings, tc.warning) || tc.warning == "" && got.warnings != "" {
				t.Errorf("warnings %q, want %q", got.warnings, tc.warning)
			}
		})
	}
}

func wantRefusal(t *testing.T, err error, reason problem.Reason, mentions ...string) {
	t.Helper()
	if problem.ReasonOf(err) != reason {
		t.Fatalf("got %v (%q), want %s", err, problem.ReasonOf(err), reason)
	}
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) {
			t.Errorf("%q does not mention %q", err, mention)
		}
	}
}

var (
	gbk     = simplifiedchinese.GBK
	latin   = charmap.Windows1252
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
)

func encoded(e encoding.Encoding, text string) string { return must(e.NewEncoder().String(text)) }

func gzipped(text string) string {
	var packed bytes.Buffer
	w := must(gzip.NewWriterLevel(&packed, gzip.BestSpeed))
	must(io.WriteString(w, text))
	must(0, w.Close())
	return packed.String()
}

func TestTextForms(t *testing.T) {
	runCases(t, Codes, []fileCase{
		{name: "every line ending", file: "A1\rB2\r\nC3\n\nD4", codes: "A1 / B2 / C3 / D4", lines: []int{1, 2, 3, 5}},
		{name: "one code", file: "SALE-7K2M-SALE", codes: "SALE-7K2M-SALE"},
		{name: "stray spaces", file: "\u00a0A1 \n\t\n\u200bB2\u3000\n", codes: "A1 / B2"},
		{name: "trailing commas", file: "A1,\nB2,\nC3\n", codes: "A1 / B2 / C3"},
		{name: "quoted list", file: "\"A,1\"\n\"B\"\"2\"\n", codes: `A,1 / B"2`, doubt: "run_together"},
		{name: "a delimiter in one code", file: "A1\nB|2\nC3\n", codes: "A1 / B|2 / C3", doubt: "run_together", warning: `line 2: "B|2"`},
		{name: "braces and brackets", file: "{1F-A0}\n[B2]\n", codes: "{1F-A0} / [B2]"},
		{name: "cell over lines", file: "note,code\n\"a\r\n\r\nb,c\",A1\n5\" nail,B2\n", codes: "A1 / B2", lines: []int{2, 5}, column: "code"},
		{name: "decimal commas", file: "Wert;Code\n1,50;A1\n2,50;B2\n", codes: "A1 / B2", column: "Code"},
		{name: "declared delimiter", file: "\ufeff\"sep=^\"\nn^code\n1^A,1\n", codes: "A,1", column: "code"},
		{name: "text formula", file: "code,n\n=\"007\",1\n\"=\"\"008\"\"\",2\n", codes: "007 / 008", column: "code"},
		{name: "UTF-16", file: encoded(utf16LE, "备注\t券码\r\n好\t券A1\r\n"), codes: "券A1", column: "券码"},
		{name: "UTF-16 without a mark", file: encoded(utf16BE, "A1\nB2\n"), refusal: "?encoding=utf-16"},
		{name: "UTF-16 by name", file: encoded(utf16BE, "A1\nB2\n"), encoding: "utf-16be", codes: "A1 / B2"},
		{name: "a mark against the name", file: "\ufeffÄ1\n", encoding: "gbk", codes: "Ä1"},
		{name: "unknown encoding", file: "A1\n", encoding: "ansi", refusal: "?encoding="},
		{name: "zipped", file: zipped(map[string]string{"a/codes.csv": "A1\n", "a/": "", "__MACOSX/a/._codes.csv": "x"}), codes: "A1"},
		{name: "two zipped", file: zipped(map[string]string{"a.csv": "A1\n", "b.csv": "B2\n"}), refusal: `"a.csv" "b.csv"`},
		{name: "Windows-1252", file: encoded(latin, "Größe;Código\nÄ; A1\n"), codes: "A1", column: "Código"},
		{name: "GBK", file: encoded(gbk, "备注|兑换码\n一亿元|A1\n"), codes: "A1", column: "兑换码"},
		{name: "two gzip members", file: gzipped("code\nA1\n") + gzipped("B2\n"), codes: "A1 / B2", column: "code"},

		{name: "space after a quote", file: "code,n\n \"A1\" ,\"5\"\n", refusal: "line 2", names: "closing quote"},
		{name: "a quote that would swallow a row", file: "code,n\nA1,\"big\" deal\nB2,\"x\"\n", refusal: "line 2", names: "closing quote"},
		{name: "shifted into an empty cell", file: "name,code,note\nx,A1,\nDoe, J,B2,\n", refusal: "line 3", names: "4 cells"},
		{name: "a delimiter after every row", file: "name,code\nx,A1,\ny,B2,\n", codes: "A1 / B2", column: "code"},
		{name: "empty", file: " \n\n", refusal: "holds no codes"},
		{name: "nothing at all", file: "", refusal: "holds no codes"},
		{name: "header alone", file: "Code,Note\n,\n", refusal: "holds no codes"},
		{name: "open quote", file: "code,note\nA1,\"x\nB2,y\n", refusal: "line 2", names: "never closes"},
		{name: "text after a quote", file: "code\n\"A1\"x\n", refusal: "line 2", names: "closing quote"},
		{name: "shifted row", file: "name,code\nx,A1\nDoe, J,B2\n", refusal: "line 3", names: "3 cells"},
		{name: "rows wider than the header", file: "code\nA1,5\nB2,5\n", refusal: "line 2", names: "?column="},
		{name: "damaged gzip", file: gzipped("A1\nB2\n")[:20], refusal: "cut off"},
		{name: "old workbook", file: "\xd0\xcf\x11\xe0\xa1\xb1", refusal: ".xls"},
		{name: "web page", file: "<!DOCTYPE html>\n<html>\n", refusal: "web page"},
	})
}

func TestHeaderAndColumn(t *testing.T) {
	runCases(t, Codes, []fileCase{
		{name: "any case", file: "id,COUPON_CODE\n1,A1\n", codes: "A1", column: "COUPON_CODE"},
		{name: "with a remark", file: "Code promo (requis)|n\nA1|1\n", codes: "A1", column: "Code promo (requis)"},
		{name: "code before coupon", file: "Coupon,Zip code,Code\nSpring,10115,A1\n", codes: "A1", column: "Code"},
		{name: "Shopify", file: "Name,Value,Value Type,Method\nA1,-5.0,fixed_amount,Code\n", codes: "A1", column: "Name"},
		{name: "Talon.One", file: "id,value,limitval\n1,A1,1\n", codes: "A1", column: "value"},
		{name: "lone generic header", file: "value\nA1\n", codes: "A1", column: "value"},
		{name: "lone unusual header", file: "Partner code\nA1\n", codes: "A1", column: "Partner code"},
		{name: "titles", file: "Vouchers\nMade 1 May, by us\n\nNo;Code\n1;A1\n", codes: "A1", column: "Code", warning: "above the header"},
		{name: "title over one column", file: "Spring sale\ncode\nA1\n", codes: "A1", column: "code", warning: "(line 1)"},
		{name: "title that reads as a header", file: "Vouchers\n\nCode\nA1\n", codes: "A1", column: "Vouchers", warning: "repeated header"},
		{name: "joined", file: "code\nA1\n\ufeff\"Coupon Code\"\nB2\n", codes: "A1 / B2", column: "code", warning: "repeated header"},
		{name: "joined in another order", file: "code,n\nA1,1\nn,code\n2,B2\n", codes: "A1 / B2", column: "code", warning: "repeated header"},
		{name: "joined with titles", file: "Part 1,\ncode,n\nA1,1\nPart 2,\ncode,n\nB2,2\n", codes: "A1 / B2", column: "code", warning: "line 1 and 1 more"},
		{name: "words", file: "HELLO\nFREESHIPPING\nVIP\n", codes: "HELLO / FREESHIPPING / VIP"},
		{name: "a first code without digits", file: "KXQMWT\nK7Q2WT\nB3X9MM\nZ2Z8PA\n", codes: "KXQMWT / K7Q2WT / B3X9MM / Z2Z8PA"},
		{name: "codes that differ in case", file: "abc\nABC\n", codes: "abc / ABC"},
		{name: "codes that read like headers", file: "code\nPROMO\nPROMOCODE\n", codes: "PROMO / PROMOCODE", column: "code"},
		{name: "row without a code", file: "code,n\nA1,1\n,2\n", codes: "A1", column: "code", warning: "nothing in the chosen column"},
		{name: "footer", file: "A1\nB2\nTotal 2\n", codes: "A1 / B2 / Total 2", doubt: "stray_text"},

		{name: "unknown columns", file: "left,right\nA1,B2\n", refusal: `"left" (1), "right" (2)`, names: "?column="},
		{name: "chosen by name", file: "left,right\nA1,B2\n", pick: "Right", codes: "B2", column: "right"},
		{name: "chosen by number", file: "left,right\nA1,B2\n", pick: "2", codes: "B2", column: "right"},
		{name: "chosen against the header", file: "code,pin\nA1,0042\n", pick: "2", codes: "0042", column: "pin"},
		{name: "two good columns", file: "Code,Promo Code\nA1,B2\n", refusal: `"Code" (1), "Promo Code" (2)`, names: "?column="},
		{name: "card number", file: "Card #,PIN,Security Code\n601,1,2\n", codes: "601", column: "Card #"},
		{name: "a code that may be the PIN", file: "Serial,Activation Code\nA1,4821\n", refusal: `"Serial" (1), "Activation Code" (2)`},
		{name: "a digit in the header", file: "Export,2027\n\nVoucher,Q1 2027\nA1,5\n", codes: "A1", column: "Voucher", warning: "above the header"},
		{name: "name and value alone", file: "Name,Value\nA1,5\n", refusal: "?column="},
		{name: "columns without a header", file: "A1,5\nB2,5\n", refusal: "?column="},
		{name: "a value that reads as a header", file: "A1,voucher\nB2,voucher\n", refusal: "?column="},
		{name: "values that read as a header", file: "A1,gift\nB2,Code\nC3,gift\n", refusal: "?column="},
		{name: "numbered without a header", file: "A1,5\nB2,5\n", pick: "1", codes: "A1 / B2", column: "1"},
		{name: "no such name", file: "left,right\nA1,B2\n", pick: "middle", refusal: `"middle"`, names: `"left"`},
		{name: "no such number", file: "A1\n", pick: "2", refusal: `no column "2"`},
		{name: "unknown header", file: "Kennung\nA1B2\nC3D4\n", refusal: "line 1", names: "?header="},
		{name: "unknown header in capitals", file: "KENNUNG\nA1B2\nC3D4\nE5F6\n", refusal: "?header="},
		{name: "header affirmed", file: "Kennung\nA1B2\n", header: "true", codes: "A1B2", column: "Kennung"},
		{name: "header denied", file: "code\nA1\ncode\n", header: "false", codes: "code / A1 / code"},
		{name: "a total with the header denied", file: "SAVE10\nTOTAL\n", header: "false", codes: "SAVE10 / TOTAL", doubt: "stray_text"},
		{name: "a header that only its neighbours betray", file: "NO,REF,AMOUNT\n1,APPLE,10\n2,BANANA,10\n", pick: "2", refusal: "?header="},
		{name: "our own export", file: "code,status,claim_id,user_id\n'-A5,unclaimed,,\n''+B,unclaimed,,\nTOTAL,unclaimed,,\n", codes: "-A5 / '+B / TOTAL", column: "code"},
		{name: "a word that may be a header", file: "COUPON\nHELLO\n", refusal: "?header="},
		{name: "unknown header as long as the codes", file: "Kodlar\nKXQMWT\n", refusal: "?header="},
		{name: "unknown header under a title", file: "May sale\nOur list\nA1\n", header: "true", codes: "A1", column: "Our list", warning: "above the header"},
		{name: "codes side by side", file: "A1,B2,C3\n", refusal: "line of its own"},
		{name: "joined without a line break", file: "code\nA1\nB2code\nC3\n", refusal: "line 3", names: "joined"},
		{name: "a phrase before a repeated header", file: "Part 1\ncode\n$5 off\ncode\nB2\n", codes: "$5 off / B2", column: "code", warning: "repeated header"},
		{name: "total", file: "code,n\nA1,5\nTotal,5\n", codes: "A1", column: "code", warning: "total was left out"},
		{name: "total among codes", file: "code\nA1\nTOTAL\nB2\n", codes: "A1 / TOTAL / B2", column: "code", doubt: "stray_text"},
		{name: "total among words", file: "code\nSUMMER\nTOTAL\n", codes: "SUMMER / TOTAL", column: "code", doubt: "stray_text"},
		{name: "fenced list", file: "```\nA1\nB2\n```\n", codes: "A1 / B2", lines: []int{2, 3}},
		{name: "fenced table", file: "```csv\ncode,n\nA1,5\n```\n", codes: "A1", column: "code"},
		{name: "codes above a header", file: "A1\nB2\ncode\nC3\n", refusal: "line 3", names: "?header="},
	})
}

func TestCodesAreText(t *testing.T) {
	longest := strings.Repeat("é", MaxLength)
	runCases(t, Codes, []fileCase{
		{name: "digits", file: "0\n007\n7\n12345678901234567890\n12E34\n1.5\n", codes: "0 / 007 / 7 / 12345678901234567890 / 12E34 / 1.5"},
		{name: "longest", file: longest + "\n", codes: longest},
		{name: "apostrophe", file: "'=A1\n", codes: "'=A1", doubt: "apostrophes"},
		{name: "apostrophe before a number", file: "'007\n", codes: "007"},
		{name: "overlong", file: "A1\n" + longest + "1\n", refusal: "line 2", names: "129 characters"},
		{name: "scientific", file: "code\n1\n4.5E+15\n", refusal: "line 3", names: "scientific"},
		{name: "scientific with a comma", file: "code;n\n4,51E+15;1\n", refusal: "scientific"},
		{name: "scientific and round", file: "1E+12\n", refusal: "scientific"},
		{name: "float", file: "code\n451200345.0\n", codes: "451200345.0", column: "code", doubt: "decimals"},
		{name: "grouped", file: "code;n\n451.200.345;1\n", refusal: "?accept=decimals"},
		{name: "rounded", file: "code\n451200345671234000\n451200345671298000\n451200345671377000\n", refusal: "line 2", names: "15th digit"},
		{name: "rounded, and one without its zero", file: strings.Repeat("4512003456712340\n", 6) + "451200345671234\n", refusal: "15th digit"},
		{name: "rounded after the head", file: strings.Repeat("A1\n", headRows) + strings.Repeat("4512003456712340\n", 6), refusal: "line 51", names: "15th digit"},
		{name: "too few to be sure", file: "4512003456712340\n4512003456712980\n", codes: "4512003456712340 / 4512003456712980", doubt: "rounded"},
		{name: "through scientific notation", file: "693217000451\n693217000000\n", refusal: "?accept=rounded", names: "line 2"},
		{name: "one round number", file: "451200345671234000\n451200345671298001\n", codes: "451200345671234000 / 451200345671298001"},
		{name: "dates", file: "code\nMAR-27\nMar-27\n3-Jan\n", codes: "MAR-27 / Mar-27 / 3-Jan", column: "code", doubt: "date_like", warning: "2 (line 3"},
		{name: "a file's name", file: "codes.csv", refusal: "@FILE"},
		{name: "cell error", file: "code\n#REF!\n", refusal: "spreadsheet's error"},
		{name: "control", file: "A1\nB\x002\n", refusal: "line 2", names: "U+0000"},
		{name: "invisible", file: "A1\nB2\ufeffcode\n", refusal: "U+FEFF"},
		{name: "line break", file: "code\n\"A1\nB2\"\n", refusal: "line break"},
		{name: "legacy code", file: encoded(latin, "code\nGRÜN1\n"), refusal: "line 2", names: "?encoding="},
		{name: "legacy code by name", file: encoded(latin, "code\nGRÜN1\n"), encoding: "latin1", codes: "GRÜN1", column: "code"},
		{name: "curl -d, long", file: strings.Repeat("X7", 100), refusal: "--data-binary"},
		{name: "curl -d, huge", file: strings.Repeat("X7", sniffBytes), refusal: "--data-binary"},
		{name: "curl -d, short", file: "SP-7K2MSP-9Q4X", refusal: "--data-binary"},
		{name: "curl -d, with a header", file: "codeA1B2C3", refusal: "--data-binary"},
		{name: "curl -d, with columns", file: "code,noteA1,xB2,y", refusal: "--data-binary"},
	})
}

func TestUserLists(t *testing.T) {
	runCases(t, Users, []fileCase{
		{name: "plain", file: "alice\nBob Smith\n007\n", codes: "alice / Bob Smith / 007", warning: "space"},
		{name: "addresses", file: "ann@shop.example\nbo2@shop.example\nc3@shop.example\n", codes: "ann@shop.example / bo2@shop.example / c3@shop.example"},
		{name: "names with and without digits", file: "alice\nu1\nu2\n", codes: "alice / u1 / u2"},
		{name: "id before email", file: "Email,Customer ID\na@shop.example,41\n", codes: "41", column: "Customer ID"},
		{name: "email", file: "Name,E-mail\nAnn,a@shop.example\n", codes: "a@shop.example", column: "E-mail"},
		{name: "capitals in an address", file: "email\nAnn@shop.example\n", codes: "Ann@shop.example", column: "email"},
		{name: "a digit in the header", file: "Username,Address1\nann,x\n", codes: "ann", column: "Username"},
		{name: "floats", file: "user_id\n7001.0\n", refusal: "?accept=decimals"},
		{name: "JSON", file: `{"users": ["u1", 2]}`, codes: "u1 / 2"},
		{name: "in doubt", file: "id,email\n1,a@shop.example\n", refusal: "user ids", names: "?column="},
		{name: "overlong", file: strings.Repeat("é", 65) + "\n", refusal: "130 bytes"},
		{name: "generate", file: `{"generate": {"count": 1}}`, refusal: "Unknown field"},
	})
}

func TestKeptCellsAreCheckedLikeCodes(t *testing.T) {
	runCases(t, Codes, []fileCase{
		{name: "joined in another order", file: "Code;PIN;n\nA1;0042;x\nPIN;Code\n0007;B2\n", keep: "pin", codes: "A1 0042 / B2 0007", column: "Code", warning: "repeated"},
		{name: "joined without the column", file: "code,pin\nA1,0042\ncode,n\nB2,5\n", keep: "pin", refusal: "line 3", names: `"pin"`},
		{name: "JSON", file: `{"code": "A1", "pin": 42, "n": 2.5}`, keep: "pin n", codes: "A1 42 2.5", column: "code"},
		{name: "amounts", file: "code,a\nA1,25.0\nB2,1000.00\nC3,'-5\n", keep: "a", codes: "A1 25.0 / B2 1000.00 / C3 -5", column: "code"},
		{name: "a PIN that is cut off", file: "code,CVV\nA1,123\nB2,4", keep: "2", codes: "A1 123 / B2 4", column: "code", doubt: "pin_lengths"},
		{name: "an empty cell", file: "code,a\nA1,1\nB2\n", keep: "a", codes: "A1 1 / B2 ", column: "code", doubt: "empty_cells"},
		{name: "a float under any name", file: "code,a\nA1,7731.0\n", keep: "a", refusal: "?accept=decimals"},
		{name: "rounded", file: "code,a\nA1,6006491234500010\n", keep: "a", refusal: "?accept=rounded"},
		{name: "split by a comma", file: "code,a,note\nA1,25\nB2,1,250\n", keep: "a", refusal: "?accept=split_number", names: "1,250"},
		{name: "scientific", file: "code,a\nA1,1.2E+15\n", keep: "a", refusal: "scientific", names: "column 2"},
		{name: "invisible in a PIN", file: "code,pin\nA1,1\u200b2\n", keep: "pin", refusal: "U+200B"},
		{name: "no such column", file: "code,a\nA1,pin\n", keep: "pin", refusal: "?keep="},
	})
}
