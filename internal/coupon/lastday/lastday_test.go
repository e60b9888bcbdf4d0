package lastday

import (
	"strings"
	"testing"
	"time"
)

// first returns when the first of a column's cells expires, or the refusal.
func first(order string, cells ...string) string {
	c, err := NewColumn(time.FixedZone("", 3600), order)
	var readings []Readings
	for i := 0; err == nil && i < len(cells); i++ {
		var r Readings
		r, err = c.Read(cells[i], i+1)
		readings = append(readings, r)
	}
	var index int
	if err == nil {
		index, err = c.Order()
	}
	if err != nil {
		return err.Error()
	}
	return readings[0][index].UTC().Format(time.DateTime)
}

func TestDatesAsTheyAreWritten(t *testing.T) {
	for want, cells := range map[string][]string{
		"2027-03-31 23:00:00": {
			"2027-03-31", "2027/3/31", "20270331", "31.03.2027", "31.3.27", "3/31/2027", "03/31/27", "31-03-2027", "2027年3月31日", "46477",
			"31 Mar 2027", "31-Mar-27", "March 31st, 2027", "Wed, 31 March 2027", "31. März 2027", "31 de marzo de 2027", "03/2027", "Mar 2027", "Mar-27",
			"2027-03-31 00:00:00", "3/31/2027 12:00:00 AM", "2027-03-31T00:00:00",
		},
		"2027-03-31 12:30:00": {"2027-03-31 13:30", "3/31/2027 1:30 PM", "2027-03-31T12:30:00.000Z", "2027-03-31T08:30:00-04:00", "2027-03-31 14:30:00+02"},
		"9999-12-31 00:00:00": {"9999-12-31", "31.12.9999", "99991231", "2958465", "12/9999", "9999-12-31 00:30", "9999-12-31T23:59:59-08:00",
			"never", "No expiry", "Does not expire", "N/A", "-", "unbefristet"},
		"no date": {"soon", "31.02.2027", "2027", "2027-03-31 25:00", "31 Foo 2027", "2027-03-31 13:30 CET", "2027年3月31日 下午 1:30",
			"5 марта 2027", "2027-03-31 sunset 6:00", "31 Marketing 2027", "Mar-Apr 2027", "2027-03-31 13:30+99", "2027-03-31 13:30 AM"},
		"?date_order=my": {"03/27", "Mar 27", "29-Mar", "0327"},
	} {
		for _, cell := range cells {
			if got := first("", cell); !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s", cell, got, want)
			}
		}
	}
}

func TestDayAndMonthAreNeverGuessed(t *testing.T) {
	for _, c := range []struct{ order, cells, want string }{
		{"", "01/02/2027 2027-05-06", "?date_order=dmy or ?date_order=mdy"},
		{"", "01.02.2027", "?date_order="},
		{"", "27-03-31", "?date_order=dmy or ?date_order=ymd"},
		{"", "05/05/2027", "2027-05-05"},
		{"", "01/02/2027 13/02/2027", "2027-02-01"},
		{"", "01/02/2027 02/13/2027", "2027-01-02"},
		{"", "13/02/2027 02/13/2027", "line 2"},
		{"MDY", "01/02/2027", "2027-01-02"},
		{"ymd", "27/03/31", "2027-03-31"},
		{"mdy", "13/02/2027", "?date_order="},
		{"my", "03/29 11/30", "2029-03-31 23:00"},
		{"my", "13/29", "no date"},
		{"my", "01/02/2027", "more than one way"},
		{"iso", "2027-01-01", "must be dmy"},
	} {
		if got := first(c.order, strings.Fields(c.cells)...); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestADayEndsWhenTheNextBegins(t *testing.T) {
	for _, c := range []struct{ zone, day, want string }{
		{"America/Santiago", "4 September 2027", "2027-09-05 04:00:00"}, // the clocks skip midnight
		{"America/Santiago", "3 April 2027", "2027-04-04 04:00:00"},     // they go back from it
		{"America/Havana", "6 November 2027", "2027-11-07 04:00:00"},    // it comes twice
		{"Asia/Beirut", "27 March 2027", "2027-03-27 22:00:00"},
		{"Europe/Berlin", "31 December 2040", "2040-12-31 23:00:00"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		end := (&Column{zone: zone}).read(c.day)[0]
		if got := end.UTC().Format(time.DateTime); got != c.want || Words(end) != c.day {
			t.Errorf("%+v: got %s, in words %s", c, got, Words(end))
		}
	}
}
