// Package lastday reads a column of expiry dates as spreadsheets and partners write
// them. It never guesses whether the day or the month comes first.
package lastday

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"doorbuster/internal/kit/problem"
)

// Orders are the ways to read three numbers as a date.
var Orders = [...]string{"dmy", "mdy", "ymd"}

// NoEnd is the start of the calendar's last day, which partners write for a code that does not expire. No reading is later.
var NoEnd = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

// Readings are the instants at which a cell's code expires, by the order. One that is zero is impossible.
type Readings [len(Orders)]time.Time

// Column reads the cells of one column, and learns its order from all of them.
type Column struct {
	zone     *time.Location
	ruledOut [len(Orders)]bool
	chosen   bool
	monthly  bool                                      // two short numbers are a month and a year
	doubts   [len(Orders)][len(Orders)]problem.Example // a cell that two orders read differently
}

// NewColumn returns a column of dates in a zone. order may be empty.
func NewColumn(zone *time.Location, order string) (*Column, error) {
	monthly := strings.EqualFold(order, "my")
	c := &Column{zone: zone, chosen: order != "" && !monthly, monthly: monthly}
	for i, name := range Orders {
		c.ruledOut[i] = c.chosen && !strings.EqualFold(order, name)
	}
	if !slices.Contains(c.ruledOut[:], false) {
		return nil, problem.New(problem.Invalid, "{?date_order=} must be dmy, mdy, ymd or my, not %.20q.", order)
	}
	return c, nil
}

// Read returns what a cell may mean. A day lasts to its end.
func (c *Column) Read(cell string, line int) (Readings, error) {
	if endless.MatchString(cell) {
		return Readings{NoEnd, NoEnd, NoEnd}, nil
	}
	r := c.read(cell)
	if r == (Readings{}) {
		if (&Column{zone: c.zone, monthly: true}).read(cell) != r {
			return r, refuse("date_order", "date_order", line, cell, "may be a month and a year; if it is, choose {?date_order=my}")
		}
		return r, refuse("bad_date", "", line, cell, "is no date that can be read; write it like 2027-03-31, and a time like 2027-03-31 18:00+01:00")
	}
	for i := range r {
		c.ruledOut[i] = c.ruledOut[i] || r[i].IsZero()
		for j := range i {
			if c.doubts[i][j].Text == "" && !r[i].Equal(r[j]) {
				c.doubts[i][j] = problem.Example{Line: line, Text: cell}
			}
		}
	}
	if !slices.Contains(c.ruledOut[:], false) {
		whose := problem.Say("the dates before it")
		if c.chosen {
			whose = problem.Param("date_order", "")
		}
		return r, refuse("bad_date", "", line, cell, "does not have day and month in the order of %s", whose)
	}
	return r, nil
}

// Order returns the index of the readings that hold, once all cells are read.
func (c *Column) Order() (int, error) {
	first := slices.Index(c.ruledOut[:], false)
	for i := first + 1; i < len(Orders); i++ {
		if doubt := c.doubts[i][first]; !c.ruledOut[i] && doubt.Text != "" {
			return 0, refuse("date_order", "date_order", doubt.Line, doubt.Text,
				"can be read in more than one way; say which with %s or %s", problem.Param("date_order", Orders[first]), problem.Param("date_order", Orders[i]))
		}
	}
	return first, nil
}

func refuse(code, field string, line int, cell, format string, args ...any) error {
	example := problem.Example{Line: line, Text: fmt.Sprintf("%.40s", cell)}
	return problem.New(problem.Invalid, "At line %d: %q %s.", line, example.Text, problem.Say(format, args...)).
		Coded(code, field).With(problem.Values{Examples: []problem.Example{example}})
}

// Words returns the last day of a code that works until an instant, like "31 March 2027". It has the time too, unless the day ends then.
func Words(until time.Time) string {
	if last := until.Add(-time.Nanosecond); last.Day() != until.Day() {
		return last.Format("2 January 2006")
	}
	return until.Format("2 January 2006, 15:04 MST")
}
