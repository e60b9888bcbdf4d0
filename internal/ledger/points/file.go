package points

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/problem"
)

// maxFlaws is how many bad lines one refusal names.
const maxFlaws = 10

// These match a header that is in lower case and has only its letters left.
var (
	balanceName = regexp.MustCompile(`^(loyalty|rewards?|bonus|treue|current|available|total)?((points?|punkte|puntos|pontos|punti|punten|积分|積分)(balance)?|balance|saldo|punktestand)$`)
	pointsWord  = regexp.MustCompile(`point|punkt|punt[eio]|ponto|积分|積分`)
	notLetters  = regexp.MustCompile(`\PL+`)
)

var (
	// wholeNumber matches 1250, 1,250.00, 1.250,00, 1 250, 1'250 and 1,25,000. The digits are in the one group that matches.
	wholeNumber = regexp.MustCompile(`^(?:(\d+)(?:[.,]00?|[.,]0{4,})?|([1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+)(?:\.0+)?|([1-9]\d{0,2}(?:\.\d{3})+)(?:,0+)?|([1-9]\d{0,2}(?:[\pZ'’]\d{3})+)(?:[.,]0+)?)$`)
	oneMark     = regexp.MustCompile(`^\d+[.,]\d{3}$`)
	notDigits   = regexp.MustCompile(`\D`)

	thousands = &codefile.Finding{Code: "thousands", Text: "Balances with a mark that may be a decimal one, and would be read as thousands"}
)

// opening is one line of a file of balances.
type opening struct {
	line    int
	user    string
	balance int64
}

// useBalances has a file read the column that was chosen, or else the only one that can be meant. It returns its label.
func useBalances(file *codefile.Reader, chosen string) (string, error) {
	candidates, unused := file.Named(chosen), file.Unused()
	switch {
	case chosen != "":
	case file.Header == nil:
		candidates = slices.DeleteFunc(file.Unused(), func(i int) bool { return len(file.Named(strconv.Itoa(i+1))) == 0 }) // a wider row further down is refused by its line
	default:
		candidates = balanceColumns(file.Header)
	}
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(i int) bool { return !slices.Contains(unused, i) })
	if err := file.Use(codefile.Balance, candidates, "Which column holds the points?", "balance_column"); err != nil {
		return "", err
	}
	return file.Labels(candidates...)[0], nil
}

// balanceColumns returns those that could hold the points. A bare "Balance" may be cash, so any column that speaks of points is its rival.
func balanceColumns(header []string) []int {
	var known, rivals []int
	var ofPoints bool
	for i, name := range header {
		name = notLetters.ReplaceAllString(strings.ToLower(name), "")
		if balanceName.MatchString(name) {
			known, ofPoints = append(known, i), ofPoints || pointsWord.MatchString(name)
		} else if pointsWord.MatchString(name) {
			rivals = append(rivals, i)
		}
	}
	if known == nil || ofPoints {
		return known
	}
	return append(known, rivals...)
}

// readOpenings calls fn for each user of a file. One bad balance hides no other.
func readOpenings(file *codefile.Reader, fn func(opening) error) error {
	var flaws []string
	err := file.Each(func(e codefile.Record) error {
		text := e.Cells[0]
		balance, err := strconv.ParseInt(digitsOf(text), 10, 64)
		if err != nil || balance > maxAmount {
			flaws = append(flaws, fmt.Sprintf("line %d: balance must be a whole number from 0 to %d, not %.20q", e.Line, maxAmount, text))
			if len(flaws) < maxFlaws {
				return nil
			}
			return refuse(problem.Invalid, flaws)
		}
		if oneMark.MatchString(text) && (!file.Commas || strings.Contains(text, ".")) {
			file.Note(thousands, e, text)
		}
		return fn(opening{line: e.Line, user: e.Text, balance: balance})
	})
	if problem.ReasonOf(err) == problem.Invalid && 0 < len(flaws) && len(flaws) < maxFlaws {
		flaws, err = append(flaws, err.Error()), nil
	}
	if err != nil {
		return err
	}
	return refuse(problem.Invalid, flaws)
}

// digitsOf returns those of a whole number as people write it, or "".
func digitsOf(text string) string {
	groups := wholeNumber.FindStringSubmatch(text)
	if groups == nil {
		return ""
	}
	return notDigits.ReplaceAllString(strings.Join(groups[1:], ""), "")
}

// refuse returns nil if there are no flaws.
func refuse(reason problem.Reason, flaws []string) error {
	if len(flaws) == 0 {
		return nil
	}
	code := map[problem.Reason]string{problem.Invalid: "bad_lines", problem.RefReused: "other_amount"}[reason]
	return problem.New(reason, "nothing was imported; %s", strings.Join(flaws, "; ")).Coded(code, "")
}
