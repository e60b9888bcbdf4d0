package points

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/problem"
)

func read(body io.Reader) (string, error) {
	file, err := codefile.Open(body, codefile.Options{Subject: codefile.Balances})
	if err != nil {
		return "", err
	}
	defer file.Close()
	var openings []opening
	err = readOpenings(file, func(o opening) error {
		openings = append(openings, o)
		return nil
	})
	return fmt.Sprint(openings), err
}

func TestFilesOfBalancesAreRead(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"no header":               {"u1,50\n\nu2, 0", "[{1 u1 50} {3 u2 0}]"},
		"from a spreadsheet":      {"\uFEFFBalance;Name;User_ID\r\n50;\"Doe; J\";007\r\n", "[{2 007 50}]"},
		"tabs":                    {"a,b\t50\n", "[{1 a,b 50}]"},
		"a quoted user":           {`"a,""b""",50`, `[{1 a,"b" 50}]`},
		"JSON Lines":              {`{"user_id": "u1", "balance": 50, "name": "J"}` + "\n" + `{"balance": "7", "user_id": "u2"}`, "[{1 u1 50} {2 u2 7}]"},
		"a title and other names": {"Export of May\n\nCustomer ID;Points\nu1;50,00\n", "[{4 u1 50}]"},
		"a total":                 {"user_id,balance\nann,5\nTotal,5\n", "[{2 ann 5}]"},
		"an array":                {`[{"user_id": 7, "balance": 1}]`, "[{1 7 1}]"},
		"beside other ids":        {"member_id,user_id,points,balance\nm,u1,1,2\n", "[{2 u1 2}]"},
		"a user named header":     {"user_id,5", "[{1 user_id 5}]"},
	} {
		if got, err := read(strings.NewReader(c.file)); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"u1,1\nu2,-1\nu3,1\nu4,1.5":            `not "-1"; line 4: balance must be a whole number`,
		"u1,1000000000001":                     "line 1: balance must be",
		"u1,1.000":                             "line 1: balance must be",
		"u1,1\nu2,1,000":                       "line 2: the row has 3 cells",
		"id,name,amount":                       "names user_id and balance",
		"u1,1\n\"u2,1\nu3,1":                   "line 2: a quote opens",
		"u\xe9,1\n":                            "line 1: a character is not UTF-8",
		"1.2E+15,1\n":                          "scientific",
		`{"user_id": "u1"}`:                    "names user_id and balance",
		`{"user_id": "a\u0000", "balance": 1}`: "control character",
	} {
		if _, err := read(strings.NewReader(file)); problem.ReasonOf(err) != problem.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v; want %q", file, err, want)
		}
	}
}

func TestReadingStopsAfterTenBadLines(t *testing.T) {
	_, err := read(strings.NewReader(strings.Repeat("u1,x\n", 100)))
	if n := strings.Count(fmt.Sprint(err), "line "); n != maxFlaws {
		t.Errorf("%d lines are named: %v", n, err)
	}
}

func TestAFileThatIsCutOffFails(t *testing.T) {
	if _, err := read(io.MultiReader(strings.NewReader("u1,1\nu2,5"), iotest.ErrReader(io.ErrUnexpectedEOF))); err == nil {
		t.Error("half a file was accepted")
	}
}
