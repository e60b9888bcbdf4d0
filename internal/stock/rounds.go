package stock

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"doorbuster/internal/kit/problem"
)

const (
	daySeconds   = 24 * 60 * 60
	maxAllowance = 1 << 46 // more than any stock, and within six bytes
)

// Rounds put a coupon's stock on sale a little at a time.
type Rounds struct {
	At           []string `json:"at" nullable:"false" doc:"Times of day, like 10:00 or 10:00:30."`
	Days         []string `json:"days,omitzero" doc:"Weekdays, like mon or monday; by default all."`
	TimeZone     string   `json:"time_zone" required:"false" doc:"Like Europe/Berlin; by default UTC."`
	Units        int64    `json:"units" doc:"What each round adds to what may be claimed."`
	PerUserLimit int      `json:"per_user_limit,omitzero" doc:"For each round; by default only the coupon's applies."`
}

// Round is what the rounds allow for a while. Times are Unix milliseconds.
type Round struct {
	Start     int64 `json:"start"` // zero before the first round
	Next      int64 `json:"next"`
	Allowance int64 `json:"allowance"` // the most units that may be in claims, over all rounds so far
	Limit     int   `json:"limit"`     // for each user; zero for none
}

// Schedule is a coupon's rounds, with the time from which they are counted.
type Schedule struct {
	Rounds
	Since   int64 `json:"since"`   // the rounds from this time on count
	Earlier Round `json:"earlier"` // the round that applies until the first round after Since

	last atomic.Pointer[Round]
}

// RoundAt returns the round that is on at a time. The rounds must have passed Check.
func (s *Schedule) RoundAt(now int64) Round {
	r := s.last.Load()
	if r == nil || now < r.Start || now >= r.Next {
		r = new(s.count(now))
		s.last.Store(r)
	}
	return *r
}

func (s *Schedule) count(now int64) Round {
	t, _ := s.timetable()
	r, first, today := s.Earlier, s.Since/1000/daySeconds-1, now/1000/daySeconds
	for day := first; ; day++ {
		if !t.weekdays[(day+int64(time.Thursday))%7] {
			continue
		}
		// A day well after Since and well before now only adds to the allowance, so its exact times are not needed.
		if first+2 < day && day < today-9 {
			r.Allowance = min(r.Allowance+s.Units*int64(len(t.seconds)), maxAllowance)
			continue
		}
		for _, start := range t.starts(day) {
			switch {
			case start < s.Since:
			case start > now:
				r.Next = start
				return r
			default:
				r.Start, r.Limit, r.Allowance = start, s.PerUserLimit, r.Allowance+s.Units
			}
		}
	}
}

// timetable is when rounds open.
type timetable struct {
	zone     *time.Location
	seconds  []int64 // of the day
	weekdays [7]bool
}

// starts returns when the rounds of a day open. Days are counted from 1970. A time that occurs twice when the clocks go back opens its
// round the first time. A time that the clocks skip is read with the offset from before the change.
func (t timetable) starts(day int64) (starts []int64) {
	offset := func(unix int64) int64 {
		_, seconds := time.Unix(unix, 0).In(t.zone).Zone()
		return int64(seconds)
	}
	for _, second := range t.seconds {
		wall := day*daySeconds + second
		before, after := offset(wall-daySeconds), offset(wall+daySeconds)
		start := wall - before
		if offset(start) != before && offset(wall-after) == after {
			start = wall - after
		}
		starts = append(starts, start*1000)
	}
	slices.Sort(starts)
	return starts
}

// Check says what is wrong with the times, the days or the zone.
func (r Rounds) Check() error {
	_, err := r.timetable()
	return err
}

func (r Rounds) timetable() (t timetable, err error) {
	for _, text := range r.At {
		clock, err := time.Parse(time.TimeOnly, text)
		if err != nil {
			clock, err = time.Parse("15:04", text)
		}
		second := int64(clock.Hour()*3600 + clock.Minute()*60 + clock.Second())
		if err != nil || slices.Contains(t.seconds, second) {
			return t, problem.New(problem.Invalid, "{rounds.at} must list different times of day like 10:00 or 20:00:30, not %.20q", text)
		}
		t.seconds = append(t.seconds, second)
	}
	if len(t.seconds) == 0 {
		return t, problem.New(problem.Invalid, "{rounds.at} must list the times of day, like 10:00 and 20:00")
	}
	for day := range t.weekdays {
		t.weekdays[day] = len(r.Days) == 0
	}
	for _, name := range r.Days {
		day := slices.IndexFunc([]time.Weekday{0, 1, 2, 3, 4, 5, 6}, func(d time.Weekday) bool {
			return strings.EqualFold(name, d.String()) || strings.EqualFold(name, d.String()[:3])
		})
		if day < 0 {
			return t, problem.New(problem.Invalid, "{rounds.days} must name weekdays like mon or monday, not %.20q", name)
		}
		t.weekdays[day] = true
	}
	t.zone, err = Zone(problem.Field("rounds.time_zone"), r.TimeZone)
	return t, err
}

var zones sync.Map // name to *time.Location, since loading one reads a file

// Zone returns the time zone of that name. The empty name is UTC. input is where the name was given.
func Zone(input problem.Sentence, name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil //nolint:forcetypeassert // nothing else is stored
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, problem.New(problem.Invalid, "%s must be a name like Europe/Berlin, not %.40q", input, name)
	}
	zones.Store(name, zone)
	return zone, nil
}
