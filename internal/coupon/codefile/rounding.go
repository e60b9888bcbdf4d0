package codefile

import (
	"cmp"
	"math"
	"strings"
)

// exactDigits is how many digits a float, and so a spreadsheet, always keeps.
const exactDigits = 15

// rounding weighs the signs that a spreadsheet has cut long numbers short.
type rounding struct {
	exempt bool
	long   int     // numbers with more than exactDigits
	round  int     // those that are zeros from there on
	zeros  int     // in all of those
	chance float64 // how many would be by chance
	first  place
}

func (r *rounding) see(text string, at place) {
	if len(text) <= exactDigits || text[0] == '0' || r.exempt || !allDigits(text) {
		return
	}
	r.long, r.chance = r.long+1, r.chance+math.Pow10(exactDigits-len(text))
	if strings.Trim(text[exactDigits:], "0") == "" {
		r.round, r.zeros, r.first = r.round+1, r.zeros+len(text)-exactDigits, cmp.Or(r.first, at)
	}
}

// judge refuses a file whose long numbers are mostly round, and warns if more are than chance would give.
func (r *rounding) judge(subject Subject, n *notes) error {
	const sign = "of the long %ss are zeros after their 15th digit, as when a spreadsheet has rounded them"
	switch excess := float64(r.round) - r.chance; {
	case r.round >= 3 && r.zeros >= 6 && 4*r.round >= 3*r.long:
		return r.first.refuse("%d "+sign+"; %s, or send them as JSON if they are right", r.round, subject, formatAsText)
	case r.round > 0 && r.round == r.long, r.round > 1 && excess > 3*math.Sqrt(r.chance):
		n.add("%d "+sign+"; compare them with the original (%s)", r.round, subject, r.first)
	}
	return nil
}

// endsInZeros recognises what is left of a long number that has passed through a CSV as 6.93217E+12.
func endsInZeros(text string) bool {
	return len(text) >= 12 && len(strings.TrimRight(text, "0")) <= 6 && allDigits(text)
}
