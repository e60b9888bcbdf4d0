package lastday

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	clock   = regexp.MustCompile(`(?i)(?:T|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([AP]M)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$`)
	ordinal = regexp.MustCompile(`(\d)(st|nd|rd|th|er)\b`)
	tokens  = regexp.MustCompile(`\d+|[\pL\pM]+`)
	serial  = regexp.MustCompile(`^([3-9]\d{4}|2958465)([.,]\d+)?$`)
	compact = regexp.MustCompile(`^(20\d\d|9999)(\d\d)(\d\d)$`)
	// monthYear matches Mar-29, which is how spreadsheets show March 2029.
	monthYear = regexp.MustCompile(`^\pL+\.?(-| ?['’])\d\d$`)
	endless   = regexp.MustCompile(`(?i)^(never( expires?)?|none|no[ _-]?(end|expiry|expiration|limit)([ _]date)?|(does not|doesn['’]t|do not) expire|non[ -]?expiring|unlimited|` +
		`indefinite(ly)?|forever|lifetime|perpetual|permanent|n/?a|null|[-–—∞]|nie|keine?s?|unbegrenzt|unbefristet|jamais|illimitée?|nunca|sin caducidad|mai|永久(有效)?|长期(有效)?|無期限)$`)
)

// months are their names in English, German, French, Spanish, Portuguese, Italian and Dutch.
var months = [...]string{
	"january januar jänner janvier enero janeiro gennaio januari", "february februar février fevrier febrero fevereiro febbraio februari",
	"march märz maerz mrz mars marzo março maart mrt", "april avril abril aprile", "may mai mayo maio maggio mei", "june juni juin junio junho giugno",
	"july juli juillet julio julho luglio", "august août aout agosto augustus", "september septembre septiembre setiembre setembro settembre",
	"october oktober octobre octubre outubro ottobre", "november novembre noviembre novembro", "december dezember décembre decembre diciembre dezembro dicembre",
}

const (
	weekdays = "monday tuesday wednesday thursday friday saturday sunday montag dienstag mittwoch donnerstag freitag samstag sonntag"
	fillers  = "de of 年 月 日 년 월 일 г"
)

// abbreviates reports whether a word is one of the names, or at least three letters of its start.
func abbreviates(word, names string) bool {
	return len(word) >= 3 && strings.Contains(" "+names, " "+word)
}

func (c *Column) read(cell string) (r Readings) {
	if days := serial.FindStringSubmatch(cell); days != nil { // as a spreadsheet counts them
		cell = time.Date(1899, 12, 30+number(days[1]), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	var timeOfDay []string
	if at := clock.FindStringIndex(cell); at != nil {
		cell, timeOfDay = cell[:at[0]], clock.FindStringSubmatch(cell)
	}
	for i, parts := range c.arrange(compact.ReplaceAllString(cell, "$1-$2-$3")) {
		year, month, day := number(parts[0]), time.Month(number(parts[1])), number(parts[2])
		if len(parts[0]) == 2 {
			year += 2000
		}
		if parts[2] == lastOfMonth {
			day = time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
		}
		date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		if date.Month() == month && date.Day() == day && year >= 1970 && year <= 9999 {
			r[i] = end(date, timeOfDay, c.zone)
		}
		if r[i].After(NoEnd) || date.Equal(NoEnd) && !r[i].IsZero() {
			r[i] = NoEnd
		}
	}
	return r
}

const lastOfMonth = "last"

// arrange returns a date's year, month and day by each order. Unless the order is chosen, 31/03/27 is not in 2031.
func (c *Column) arrange(date string) (byOrder [len(Orders)][3]string) {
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
	case month != "" && len(n) == 1 && (len(n[0]) == 4 || monthYear.MatchString(date) || c.monthly):
		return sure(n[0], month, lastOfMonth)
	case month != "":
	case len(n) == 2 && len(n[0]) <= 2 && (len(n[1]) == 4 || c.monthly):
		return sure(n[1], n[0], lastOfMonth)
	case len(n) == 1 && len(n[0]) == 4 && c.monthly:
		return sure(n[0][2:], n[0][:2], lastOfMonth)
	case len(n) == 2 && len(n[0]) == 4:
		return sure(n[0], n[1], lastOfMonth)
	case len(n) == 3 && len(n[0]) == 4:
		return sure(n[0], n[1], n[2])
	case len(n) == 3 && len(n[2]) == 2 && (c.chosen || !strings.ContainsAny(date, "./")):
		return [...][3]string{{n[2], n[1], n[0]}, {n[2], n[0], n[1]}, {n[0], n[1], n[2]}}
	case len(n) == 3:
		return [...][3]string{{n[2], n[1], n[0]}, {n[2], n[0], n[1]}, {}}
	}
	return byOrder
}

// split returns a date's numbers, and the number of the month that it names. Any other word fails it, since it may change the meaning.
func split(date string) (numbers []string, month string, ok bool) {
	for _, token := range tokens.FindAllString(ordinal.ReplaceAllString(strings.ToLower(date), "$1"), -1) {
		names := func(names string) bool { return abbreviates(token, names) }
		switch named := slices.IndexFunc(months[:], names); {
		case token[0] <= '9':
			numbers = append(numbers, token)
		case named >= 0 && month == "" && !slices.ContainsFunc(months[named+1:], names):
			month = strconv.Itoa(named + 1)
		case !names(weekdays) && !slices.Contains(strings.Fields(fillers), token):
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
	if hour > 24 || minute > 59 || second > 60 || hour > 12 && half == "AM" {
		return time.Time{}
	}
	if half != "" {
		hour = hour%12 + map[string]int{"PM": 12}[half]
	}
	switch {
	case strings.ContainsAny(offset, "+-"):
		at, err := time.Parse("-0700", (offset + "00")[:5])
		if err != nil {
			return time.Time{}
		}
		_, seconds := at.Zone()
		zone = time.FixedZone("", seconds)
	case offset != "":
		zone = time.UTC
	case hour%24+minute+second == 0:
		return endOfDay(date, zone)
	}
	return time.Date(date.Year(), date.Month(), date.Day(), hour, minute, second, 0, zone)
}

// endOfDay returns the first instant of the next day, also where the clocks skip or repeat midnight.
func endOfDay(date time.Time, zone *time.Location) time.Time {
	at := time.Date(date.Year(), date.Month(), date.Day(), 12, 0, 0, 0, zone)
	for at.Day() == date.Day() {
		_, offset := at.Zone()
		next := date.AddDate(0, 0, 1).Add(-time.Duration(offset) * time.Second)
		if _, change := at.ZoneBounds(); change.After(at) && change.Before(next) {
			next = change
		}
		at = next.In(zone)
	}
	return at
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // none is zero
	return n
}
