package stock

import (
	"testing"
	"time"
)

func TestRoundsOpenOnceAtEachTime(t *testing.T) {
	at := func(text string) int64 {
		parsed, err := time.Parse("2006-01-02 15:04:05", text)
		if err != nil {
			t.Fatal(err)
		}
		return parsed.UnixMilli()
	}
	for _, c := range []struct {
		name             string
		times, days      []string
		since, now, next string // in UTC
		rounds           int64
	}{
		{"before the first", []string{"20:00", "10:00"}, nil, "2027-01-04 08:00:00", "2027-01-04 08:59:59", "2027-01-04 09:00:00", 0},
		{"on the second", []string{"10:00:30"}, nil, "2027-01-04 09:00:30", "2027-01-04 09:00:30", "2027-01-05 09:00:30", 1},
		{"summer time begins", []string{"10:00"}, nil, "2027-03-27 00:00:00", "2027-03-27 12:00:00", "2027-03-28 08:00:00", 1},
		{"an hour that is skipped", []string{"02:30"}, nil, "2027-03-27 00:00:00", "2027-03-28 01:00:00", "2027-03-28 01:30:00", 1},
		{"summer time ends", []string{"10:00"}, nil, "2027-10-30 00:00:00", "2027-10-30 12:00:00", "2027-10-31 09:00:00", 1},
		{"an hour that comes twice", []string{"02:30"}, nil, "2027-10-31 00:00:00", "2027-10-31 00:30:00", "2027-11-01 01:30:00", 1},
		{"its second showing", []string{"02:30"}, nil, "2027-10-31 00:00:00", "2027-10-31 01:45:00", "2027-11-01 01:30:00", 1},
		{"a whole year", []string{"00:00", "02:30"}, nil, "2026-12-31 23:00:00", "2027-12-31 12:00:00", "2027-12-31 23:00:00", 730},
		{"weekdays are local", []string{"0:30"}, []string{"Mon", "friday"}, "2027-01-01 12:00:00", "2027-03-01 12:00:00", "2027-03-04 23:30:00", 17},
	} {
		s := &Schedule{Rounds: Rounds{At: c.times, Days: c.days, TimeZone: "Europe/Berlin", Units: 5}, Since: at(c.since)}
		got := s.RoundAt(at(c.now))
		if got.Allowance != 5*c.rounds || got.Next != at(c.next) || (got.Start == 0) != (c.rounds == 0) || s.RoundAt(got.Next).Allowance != got.Allowance+5 {
			t.Errorf("%s: got %+v, with the next at %v", c.name, got, time.UnixMilli(got.Next).UTC())
		}
	}
}
