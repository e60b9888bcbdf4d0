package points

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/problem"
)

// maxFlaws is how many bad lines one refusal names.
const maxFlaws = 10

// noFraction matches a whole number as spreadsheets write it. 1.000 could be a thousand.
var noFraction = regexp.MustCompile(`^(\d+)[.,]00?$`)

// opening is one line of a file of balances.
type opening struct {
	line    int
	user    string
	balance int64
}

// readOpenings calls fn for each user of a file. One bad balance hides no other.
func readOpenings(file *codefile.Reader, fn func(opening) error) error {
	var flaws []string
	err := file.Each(func(e codefile.Entry) error {
		balance, err := strconv.ParseInt(noFraction.ReplaceAllString(e.Cells[0], "$1"), 10, 64)
		if err == nil && balance >= 0 && balance <= maxAmount {
			return fn(opening{line: e.Line, user: e.Text, balance: balance})
		}
		flaws = append(flaws, fmt.Sprintf("line %d: balance must be a whole number from 0 to %d, in digits alone, not %.20q", e.Line, maxAmount, e.Cells[0]))
		if len(flaws) < maxFlaws {
			return nil
		}
		return refuse(problem.Invalid, flaws)
	})
	if problem.ReasonOf(err) == problem.Invalid && 0 < len(flaws) && len(flaws) < maxFlaws {
		return refuse(problem.Invalid, append(flaws, err.Error()))
	}
	return cmp.Or(err, refuse(problem.Invalid, flaws))
}

// refuse returns nil if there are no flaws.
func refuse(reason problem.Reason, flaws []string) error {
	if len(flaws) == 0 {
		return nil
	}
	return problem.New(reason, "nothing was imported; %s", strings.Join(flaws, "; "))
}
