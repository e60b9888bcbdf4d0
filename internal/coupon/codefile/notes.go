package codefile

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"doorbuster/internal/kit/problem"
)

// A Finding is something odd about some rows. One with a Code may have damaged a value, and refuses the file
// unless Options.Accept has that code. One without is a warning.
type Finding struct{ Code, Text string }

var (
	skippedTitle  = &Finding{"", "Text above the header was left out"}
	skippedHeader = &Finding{"", "A repeated header was left out"}
	skippedEmpty  = &Finding{"", "A row with nothing in the chosen column was left out"}
	skippedTotal  = &Finding{"", "A last row that reads like a total was left out"}
	sheetWasFull  = &Finding{"", "A sheet was full, so the next was read too"}
	emptyFormula  = &Finding{"", "A formula shows nothing; if it should, open the workbook and save it again"}
	capitals      = &Finding{"", "An address has capitals, and user ids are compared exactly: it matches only a user whose id has the same ones"}

	apostrophes = &Finding{"apostrophes", "Cells that start with an apostrophe, which exports add to mark text"}
	dateLike    = &Finding{"date_like", "Cells that look like a date that a spreadsheet has made of them"}
	decimals    = &Finding{"decimals", "Cells with a decimal zero or with thousands marks, as when a spreadsheet has made numbers of them"}
	emptyCells  = &Finding{"empty_cells", "Cells of a kept column that are empty, so that a shopper would get the code without them"}
	hiddenRows  = &Finding{"hidden_rows", "Rows that are hidden or filtered out, and would be read like the others"}
	pinLengths  = &Finding{"pin_lengths", "PINs of another length than the first, as when they are cut off or have lost their leading zeros"}
	rounded     = &Finding{"rounded", "Long numbers that end in zeros, as when a spreadsheet has rounded them after their 6th or 15th digit"}
	runTogether = &Finding{"run_together", "Values that may be several run together, as curl -d leaves them and --data-binary does not"}
	splitNumber = &Finding{"split_number", "Numbers that an unquoted comma may have split into two cells"}
	strayText   = &Finding{"stray_text", "Values that read like a note or a total, or have a space unlike the first"}
)

// A place is where in an upload something is, such as line 3.
type place struct {
	unit   string
	number int
}

func (p place) String() string { return fmt.Sprintf("%s %d", p.unit, p.number) }

// refuse words a refusal of what is at p.
func (p place) refuse(format string, args ...any) *problem.Error {
	return invalid("At %s: %s.", p, problem.Say(format, args...)).With(problem.Values{Examples: []problem.Example{{Line: p.number}}})
}

// notes gathers findings. One that recurs is counted, so that their number does not grow with the file.
type notes struct {
	list []*note
	problem.Advice

	long   int64   // numbers that a spreadsheet would round
	round  note    // those that look rounded
	chance float64 // how many would be by chance
}

type note struct {
	about *Finding
	problem.Values
	first place
}

func (n *note) add(at place, example string) {
	if n.Count++; n.Count <= problem.MaxExamples {
		n.Examples = append(n.Examples, problem.Example{Line: at.number, Text: fmt.Sprintf("%.60s", example)})
	}
}

func (n *notes) add(f *Finding, at place, example string) {
	i := slices.IndexFunc(n.list, func(known *note) bool { return known.about == f })
	if i < 0 {
		i, n.list = len(n.list), append(n.list, &note{about: f, first: at})
	}
	n.list[i].add(at, example)
}

// Note adds a finding of the caller's own about a record.
func (rd *Reader) Note(f *Finding, e Record, example string) {
	rd.notes.add(f, place{"line", e.Line}, example)
}

// weigh turns the findings into advice, or into a refusal.
func (n *notes) weigh(accepted []string) error {
	if count := n.round.Count; count > 0 && count == n.long || (count > 1 || n.chance < 0.001) && float64(count)-n.chance > 4*math.Sqrt(n.chance) {
		n.round.about, n.list = rounded, append(n.list, &n.round)
	}
	for _, found := range n.list {
		switch found.Finding = found.about.Text; {
		case found.about.Code != "":
			if err := n.Doubt(found.about.Code, found.Values, accepted); err != nil {
				return err
			}
		case found.Count == 1:
			n.Warn("file", "", "%s (%s).", found.Finding, found.first)
		default:
			n.Warn("file", "", "%s (%s and %d more).", found.Finding, found.first, found.Count-1)
		}
	}
	return nil
}

// countRound gathers the signs that a spreadsheet has cut long numbers short.
func (n *notes) countRound(text string, at place) {
	if len(text) < scientificLength || text[0] == '0' || !allDigits(text) {
		return
	}
	kept := scientificDigits
	if len(text) > exactDigits {
		kept = exactDigits
	}
	n.long, n.chance = n.long+1, n.chance+math.Pow10(kept-len(text))
	if strings.Trim(text[kept:], "0") == "" {
		n.round.add(at, text)
	}
}
