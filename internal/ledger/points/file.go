package points

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/problem"
)

const (
	maxLine = 16 << 10
	// maxFlaws is how many bad lines one refusal names.
	maxFlaws = 10
)

// opening is one line of a file of balances.
type opening struct {
	line    int
	user    string
	balance int64
}

// lineParser returns the two values of a line, as text.
type lineParser func(line string) (user, balance string, err error)

// readOpenings calls fn for each line of CSV or JSON Lines. A user id holds no
// line break, so in both a line is a record, and one bad line hides no other.
func readOpenings(file io.Reader, fn func(opening) error) error {
	var parse lineParser
	var flaws []string
	lines, n := bufio.NewScanner(file), 0
	lines.Buffer(nil, maxLine)
	for len(flaws) < maxFlaws && lines.Scan() {
		n++
		line := strings.TrimPrefix(lines.Text(), "\uFEFF")
		if strings.TrimSpace(line) == "" {
			continue
		}
		if parse == nil {
			var header bool
			parse, header = chooseParser(line)
			if header {
				continue
			}
		}
		if o, err := parse.opening(n, line); err != nil {
			flaws = append(flaws, fmt.Sprintf("line %d: %v", n, err))
		} else if err := fn(o); err != nil {
			return err
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		flaws = append(flaws, fmt.Sprintf("line %d: it is longer than %d bytes; send CSV or JSON Lines, one user a line", n+1, maxLine))
	} else if err != nil {
		return err
	}
	return refuse(problem.Invalid, flaws)
}

// refuse returns nil if there are no flaws.
func refuse(reason problem.Reason, flaws []string) error {
	if len(flaws) == 0 {
		return nil
	}
	return problem.New(reason, "nothing was imported; %s", strings.Join(flaws, "; "))
}

func (parse lineParser) opening(n int, line string) (opening, error) {
	if !utf8.ValidString(line) {
		return opening{}, errors.New("it is not UTF-8 text")
	}
	user, text, err := parse(line)
	if err != nil {
		return opening{}, err
	}
	balance, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || balance < 0 || balance > maxAmount {
		return opening{}, fmt.Errorf("balance must be a whole number from 0 to %d, not %.20q", maxAmount, text)
	}
	return opening{line: n, user: user, balance: balance}, auth.CheckUser(user)
}

// chooseParser judges a file by its first line, and reports whether that is a header.
func chooseParser(first string) (parse lineParser, header bool) {
	first = strings.TrimSpace(first)
	if strings.HasPrefix(first, "{") || strings.HasPrefix(first, "[") {
		return parseJSON, false
	}
	t := &table{separator: ',', width: 2, balance: 1, buffer: bufio.NewReader(nil)}
	if i := strings.LastIndexAny(first, ",;\t"); i >= 0 {
		t.separator = rune(first[i])
	}
	names, _ := t.split(strings.ToLower(first)) // a line that cannot be split is no header
	column := func(name string) int {
		return slices.IndexFunc(names, func(n string) bool { return strings.TrimSpace(n) == name })
	}
	if user, balance := column("user_id"), column("balance"); user >= 0 && balance >= 0 {
		t.width, t.user, t.balance, header = len(names), user, balance, true
	}
	return t.parse, header
}

func parseJSON(line string) (user, balance string, err error) {
	var record struct {
		User    string          `json:"user_id"`
		Balance json.RawMessage `json:"balance"`
	}
	if json.Unmarshal([]byte(line), &record) != nil || record.Balance == nil {
		return "", "", errors.New(`write one object a line, like {"user_id": "u1", "balance": 50}`)
	}
	return record.User, string(bytes.Trim(record.Balance, `"`)), nil
}

// table is the shape of a CSV file.
type table struct {
	separator            rune
	width, user, balance int
	buffer               *bufio.Reader // shared by all lines, since csv would make one for each
}

func (t *table) split(line string) ([]string, error) {
	t.buffer.Reset(strings.NewReader(line))
	r := csv.NewReader(t.buffer)
	r.Comma = t.separator
	return r.Read()
}

func (t *table) parse(line string) (user, balance string, err error) {
	fields, err := t.split(line)
	if err != nil {
		return "", "", errors.New("a quotation mark is out of place")
	}
	if len(fields) != t.width {
		return "", "", fmt.Errorf("want %d columns, not %d (a header must name user_id and balance)", t.width, len(fields))
	}
	return fields[t.user], fields[t.balance], nil
}
