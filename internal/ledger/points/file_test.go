package points

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/problem"
)

func read(body io.Reader) (string, error) {
	content, err := codefile.Unpack(context.Background(), body, "")
	if err != nil {
		return "", err
	}
	defer content.Close()
	file, err := content.Open(codefile.Options{Subject: codefile.Balances})
	if err != nil {
		return "", err
	}
	if _, err := useBalances(file, ""); err != nil {
		return "", err
	}
	var openings []opening
	err = readOpenings(file, func(o opening) error {
		openings = append(openings, o)
		return nil
	})
	return fmt.Sprint(openings), err
}

func TestFilesOfBalancesAreRead(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"no header":                    {"u1,50\n\nu2, 0", "[{1 u1 50} {3 u2 0}]"},
		"from a spreadsheet":           {"\uFEFFBalance;Name;User_ID\r\n50;\"Doe; J\";007\r\n", "[{2 007 50}]"},
		"tabs":                         {"a,b\t50\n", "[{1 a,b 50}]"},
		"a quoted user":                {`"a,""b""",50`, `[{1 a,"b" 50}]`},
		"JSON Lines":                   {`{"user_id": "u1", "balance": 50, "name": "J"}` + "\n" + `{"balance": "7", "user_id": "u2"}`, "[{1 u1 50} {2 u2 7}]"},
		"a title and other names":      {"Export of May\n\nCustomer ID;Points\nu1;50,00\n", "[{4 u1 50}]"},
		"a total":                      {"user_id,balance\nann,5\nTotal,5\n", "[{2 ann 5}]"},
		"an array":                     {`[{"user_id": 7, "balance": 1}]`, "[{1 7 1}]"},
		"beside other ids":             {"member_id,user_id,points\nm,u1,2\n", "[{2 u1 2}]"},
		"a shop's names":               {"Email,Cash Balance,reward_points,Points Earned\na@b,9,2,7\n", "[{2 a@b 2}]"},
		"an unknown name for the user": {"Kunde,Punkte\n1001,5\n", "[{2 1001 5}]"},
		"a name above numbers":         {"Ann,5\n1001,6\n", "[{1 Ann 5} {2 1001 6}]"},
		"grouped":                      {"a,\"1,250\"\nb,\"1,250.00\"\nc,\"1.250,00\"\nd,1\u202f250\ne,1'250\nf,\"1,25,000\"\ng,1.250.000\nh,5.0000", "[{1 a 1250} {2 b 1250} {3 c 1250} {4 d 1250} {5 e 1250} {6 f 125000} {7 g 1250000} {8 h 5}]"},
		"a user named header":          {"user_id,5", "[{1 user_id 5}]"},
	} {
		if got, err := read(strings.NewReader(c.file)); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"u1,1\nu2,-1\nu3,1\nu4,1.5": `not "-1"; line 4: balance must be a whole number`,
		"u1,1000000000001":          "line 1: balance must be",
		"u1,1.000":                  "?accept=thousands",
		"u1;80,000":                 "?accept=thousands",
		`u1,"1,250.50"`:             "line 1: balance must be",
		`u1,"12,50"`:                "line 1: balance must be",
		"user_id,balance,note\nu1,1,250,\nu2,80,\n":  "line 2: the row has 4 cells",
		"user_id,balance,note\nu1,1,250,\n":          "?accept=split_number",
		"user_id,balance,note\nu1,1,250\nu2,80\n":    "?accept=split_number",
		"Email,Balance,Points\na@b,25.00,1200\n":     `"Balance" (2), "Points" (3). Choose with ?balance_column=`,
		"Email,Balance,Points Earned\na@b,25,1200\n": "?balance_column=",
		"Email,Points Redeemed\na@b,25\n":            "?balance_column=",
		"Punkte,Kunde\n5,1001\n":                     "?balance_column=",
		"u1,1,250\nu2,2,000\n":                       "?column=",
		"u1,5\nGrand total,5\n":                      "?accept=stray_text",
		"u1,1\nu2,1,000":                             "line 2: the row has 3 cells",
		"id,name,amount\nu1,x,1":                     "?balance_column=",
		"u1,1\n\"u2,1\nu3,1":                         "line 2: a quote opens",
		"u\xe9,1\n":                                  "line 1: a character is not valid",
		"1.2E+15,1\n":                                "scientific",
		`{"user_id": "u1"}`:                          "?balance_column=",
		`{"user_id": "a\u0000", "balance": 1}`:       "control character",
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
