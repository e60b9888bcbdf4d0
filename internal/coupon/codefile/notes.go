package codefile

import "fmt"

// notes gathers warnings. One that recurs is counted, so that their number does
// not grow with the file.
type notes struct {
	list []note
}

type note struct {
	text  string
	first place
	count int
}

// A place is where in an upload something is, such as line 3.
type place struct {
	unit   string
	number int
}

func (p place) String() string { return fmt.Sprintf("%s %d", p.unit, p.number) }

// refuse words a refusal of what is at p.
func (p place) refuse(format string, args ...any) error {
	return invalid("At %s: %s.", p, fmt.Sprintf(format, args...))
}

// add notes something about the whole file.
func (n *notes) add(format string, args ...any) {
	n.list = append(n.list, note{text: fmt.Sprintf(format, args...)})
}

// at notes something about one place; text must be a constant.
func (n *notes) at(where place, text string) {
	for i := range n.list {
		if n.list[i].text == text {
			n.list[i].count++
			return
		}
	}
	n.list = append(n.list, note{text: text, first: where, count: 1})
}

func (n *notes) sentences() []string {
	out := []string{}
	for _, w := range n.list {
		switch w.count {
		case 0:
			out = append(out, w.text+".")
		case 1:
			out = append(out, fmt.Sprintf("%s (%s).", w.text, w.first))
		default:
			out = append(out, fmt.Sprintf("%s (%s and %d more).", w.text, w.first, w.count-1))
		}
	}
	return out
}
