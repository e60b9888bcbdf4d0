package discover

import (
	"testing"
	"time"
)

func TestADayStartsAtItsFirstInstant(t *testing.T) {
	for _, c := range []struct {
		zone, day, start string
		hours            float64
	}{
		{"UTC", "2028-02-29", "2028-02-29T00:00:00Z", 24},
		{"Europe/Berlin", "2024-03-31", "2024-03-30T23:00:00Z", 23},
		{"Europe/Berlin", "2024-10-27", "2024-10-26T22:00:00Z", 25},
		{"America/Santiago", "2024-09-08", "2024-09-08T04:00:00Z", 23}, // it had no midnight
		{"America/Havana", "2024-11-03", "2024-11-03T04:00:00Z", 25},   // it had two
		{"Asia/Kathmandu", "2024-12-31", "2024-12-30T18:15:00Z", 24},
		{"Pacific/Kiritimati", "2025-01-01", "2024-12-31T10:00:00Z", 24},
	} {
		calendar := Calendar{Zone: must(time.LoadLocation(c.zone))}
		d := calendar.dayOf(instant(c.start))
		start, end := calendar.startOf(d), calendar.startOf(d+1)
		if d.String() != c.day || !start.Equal(instant(c.start)) || end.Sub(start).Hours() != c.hours {
			t.Errorf("%+v: %s is from %s to %s", c, d, start, end)
		}
	}
}
