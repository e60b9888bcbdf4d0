// Package discover helps shoppers find sales and come back: traffic figures,
// trending, nearby stores, wishes and the daily check-in.
//
// Nothing here adds a round trip to a claim, and every key that grows with time
// expires. Stores, wishes and check-ins are recorded in PostgreSQL, and Redis
// holds only copies of them. Trending and today's traffic live in Redis alone.
package discover

import (
	"sort"
	"time"
	_ "time/tzdata" // the programs are static, and run where no zone files are
)

const (
	keyPrefix = "doorbuster:discover:"
	fullDay   = 24 * time.Hour
)

// Calendar says which day it is for the shop.
type Calendar struct {
	Zone *time.Location
	Now  func() time.Time
}

func (c Calendar) today() day { return c.dayOf(c.Now()) }

func (c Calendar) dayOf(t time.Time) day { return dayOn(t.In(c.Zone).Date()) }

// startOf returns the first instant of a day. It searches, because a change of
// the clocks can skip midnight or repeat it.
func (c Calendar) startOf(d day) time.Time {
	minute := func(i int) time.Time { return d.date().Add(time.Duration(i)*time.Minute - fullDay) }
	return minute(sort.Search(int(2*fullDay/time.Minute), func(i int) bool { return c.dayOf(minute(i)) >= d }))
}

// day is a date, as days since 1970. Its arithmetic knows no time zone.
type day int

func dayOn(year int, month time.Month, dayOfMonth int) day {
	return day(time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC).Unix() / int64(fullDay.Seconds()))
}

// date returns the day as PostgreSQL takes it: midnight in UTC.
func (d day) date() time.Time { return time.Unix(int64(d)*int64(fullDay.Seconds()), 0).UTC() }

func (d day) String() string { return d.date().Format(time.DateOnly) }

func (d day) monday() day { return d - day(d.date().Weekday()+6)%7 }

func (d day) firstOfMonth() day { return d - day(d.date().Day()-1) }
