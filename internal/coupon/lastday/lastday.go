// Package lastday reads a column of expiry dates as spreadsheets and partners write
// them. It never guesses whether the day or the month comes first.
package lastday

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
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
	doubts   [len(Orders)][len(Orders)]string // a cell that two orders read differently
}

// NewColumn returns a column of dates in a zone. order may be empty.
func NewColumn(zone *time.Location, order string) (*Column, error) {
	c := &Column{zone: zone, chosen: order != ""}
	for i, name := range Orders {
		c.ruledOut[i] = c.chosen && !strings.EqualFold(order, name)
	}
	if !slices.Contains(c.ruledOut[:], false) {
		return nil, problem.New(problem.Invalid, "?date_order= must be dmy, mdy or ymd, not %.20q.", order)
	}
	return c, nil
}

// Read returns what a cell may mean. A day lasts to its end.
func (c *Column) Read(cell string, line int) (Readings, error) {
	r := read(cell, c.zone, c.chosen)
	if r == (Readings{}) {
		return r, problem.New(problem.Invalid, "At line %d: %.40q is no date that can be read; write it like 2027-03-31.", line, cell)
	}
	for i := range r {
		c.ruledOut[i] = c.ruledOut[i] || r[i].IsZero()
		for j := range i {
			if c.doubts[i][j] == "" && !r[i].Equal(r[j]) {
				c.doubts[i][j] = fmt.Sprintf("line %d: %.40q", line, cell)
			}
		}
	}
	if !slices.Contains(c.ruledOut[:], false) {
		whose := map[bool]string{true: "?date_order=", false: "the dates before it"}[c.chosen]
		return r, problem.New(problem.Invalid, "At line %d: %.40q does not have day and month in the order of %s.", line, cell, whose)
	}
	return r, nil
}

// Order returns the index of the readings that hold, once all cells are read.
func (c *Column) Order() (int, error) {
	first := slices.Index(c.ruledOut[:], false)
	for i := first + 1; i < len(Orders); i++ {
		if doubt := c.doubts[i][first]; !c.ruledOut[i] && doubt != "" {
			return 0, problem.New(problem.Invalid, "At %s can be read in more than one way; say which with ?date_order=%s or ?date_order=%s.", doubt, Orders[first], Orders[i])
		}
	}
	return first, nil
}

var (
	clock   = regexp.MustCompile(`(?i)(?:T|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([AP]M)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$`)
	ordinal = regexp.MustCompile(`(\d)(st|nd|rd|th|er)\b`)
	tokens  = regexp.MustCompile(`\d+|\p{Latin}+`)
	serial  = regexp.MustCompile(`^([3-9]\d{4}|2958465)([.,]\d+)?$`)
	compact = regexp.MustCompile(`^(20\d\d|9999)(\d\d)(\d\d)$`)
	weekday = regexp.MustCompile(`^((mon|tue|wed|thu|fri|sat|sun)[a-z]*|(diens|donners|frei|sams|sonn)tag|mittwoch|de|of)$`)
)

// months are the starts of their names in English, German, French, Spanish and Italian.
var months = [...]string{"jan ene gen", "feb fév fev", "mar mär mrz", "apr avr abr", "may mai mag", "jun juin giu", "jul juil lug",
	"aug aoû aou ago", "sep set", "oct okt ott", "nov", "dec dez déc dic"}

func read(cell string, zone *time.Location, yearFirst bool) (r Readings) {
	if days := serial.FindStringSubmatch(cell); days != nil { // as a spreadsheet counts them
		cell = time.Date(1899, 12, 30+number(days[1]), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	var timeOfDay []string
	if at := clock.FindStringIndex(cell); at != nil {
		cell, timeOfDay = cell[:at[0]], clock.FindStringSubmatch(cell)
	}
	for i, parts := range arrange(compact.ReplaceAllString(cell, "$1-$2-$3"), yearFirst) {
		year, month, day := number(parts[0]), time.Month(number(parts[1])), number(parts[2])
		if len(parts[0]) == 2 {
			year += 2000
		}
		if parts[2] == lastOfMonth {
			day = time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
		}
		date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		if date.Month() == month && date.Day() == day && year >= 1970 && year <= 9999 {
			r[i] = end(date, timeOfDay, zone)
		}
		if r[i].After(NoEnd) || date.Equal(NoEnd) && !r[i].IsZero() {
			r[i] = NoEnd
		}
	}
	return r
}

const lastOfMonth = "last"

// arrange returns a date's year, month and day by each order. Unless yearFirst is allowed, 31/03/27 is not in 2031.
func arrange(date string, yearFirst bool) (byOrder [len(Orders)][3]string) {
	numbers, month, ok := split(date)
	sure := func(year, month, day string) [len(Orders)][3]string {
		return [...][3]string{{year, month, day}, {year, month, day}, {year, month, day}}
	}
	switch n := numbers; {
	case !ok:
	case month != "" && len(n) == 2 && len(n[0]) == 4:
		return sure(n[0], month, n[1])
	case month != "" && len(n) == 2:
		return sure(n[1], month, n[0])
	case month != "" && len(n) == 1 && len(n[0]) == 4:
		return sure(n[0], month, lastOfMonth)
	case month != "":
	case len(n) == 2 && len(n[1]) == 4:
		return sure(n[1], n[0], lastOfMonth)
	case len(n) == 2 && len(n[0]) == 4:
		return sure(n[0], n[1], lastOfMonth)
	case len(n) == 3 && len(n[0]) == 4:
		return sure(n[0], n[1], n[2])
	case len(n) == 3 && len(n[2]) == 2 && (yearFirst || !strings.ContainsAny(date, "./")):
		return [...][3]string{{n[2], n[1], n[0]}, {n[2], n[0], n[1]}, {n[0], n[1], n[2]}}
	case len(n) == 3:
		return [...][3]string{{n[2], n[1], n[0]}, {n[2], n[0], n[1]}, {}}
	}
	return byOrder
}

// split returns a date's numbers, and the number of the month that it names.
func split(date string) (numbers []string, month string, ok bool) {
	for _, token := range tokens.FindAllString(ordinal.ReplaceAllString(strings.ToLower(date), "$1"), -1) {
		named := slices.IndexFunc(months[:], func(starts string) bool {
			return slices.ContainsFunc(strings.Fields(starts), func(start string) bool { return strings.HasPrefix(token, start) })
		})
		switch {
		case token[0] <= '9':
			numbers = append(numbers, token)
		case named >= 0:
			month = strconv.Itoa(named + 1)
		case !weekday.MatchString(token):
			return nil, "", false
		}
	}
	return numbers, month, true
}

// end returns the time that is given with a date, or else the end of its day. Spreadsheets
// write midnight for a date that has no time, so that counts only with an offset.
func end(date time.Time, clock []string, zone *time.Location) time.Time {
	clock = append(clock, make([]string, 6)...)
	hour, minute, second, half, offset := number(clock[1]), number(clock[2]), number(clock[3]), strings.ToUpper(clock[4]), strings.ReplaceAll(clock[5], ":", "")
	if half != "" {
		hour = hour%12 + map[string]int{"PM": 12}[half]
	}
	switch {
	case hour > 24 || minute > 59 || second > 60:
		return time.Time{}
	case offset != "":
		at, _ := time.Parse("-0700", (offset + "0000")[:5]) // Z, UTC and GMT fail, and are UTC
		_, seconds := at.Zone()
		zone = time.FixedZone("", seconds)
	case hour+minute+second == 0:
		hour = 24
	}
	return time.Date(date.Year(), date.Month(), date.Day(), hour, minute, second, 0, zone)
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // none is zero
	return n
}
