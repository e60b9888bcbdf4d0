package app

import (
	"context"
	"fmt"
	"time"

	"doorbuster/internal/discover"
	"doorbuster/internal/http/rest"
	"doorbuster/internal/kit/loop"
)

const (
	maxCheckInPoints = 1_000_000
	lastFlushTimeout = time.Second
)

// DiscoverySettings steer trending and check-ins.
type DiscoverySettings struct {
	TimeZone      string `split_words:"true" default:"UTC"`
	CheckInPoints int64  `split_words:"true"`
}

func (s DiscoverySettings) calendar() (discover.Calendar, error) {
	zone, err := time.LoadLocation(s.TimeZone)
	// Local could differ from one process to the next.
	return discover.Calendar{Zone: zone, Now: time.Now},
		require(err == nil && zone != time.Local, "TIME_ZONE", "must name a time zone, like Europe/Berlin or UTC")
}

func (p *process) serveDiscovery(ctx context.Context, w *wiring) error {
	calendar, err := p.settings.calendar()
	if err != nil {
		return err
	}
	reward := p.settings.CheckInPoints
	if reward < 0 || reward > maxCheckInPoints {
		return blame("CHECK_IN_POINTS", fmt.Errorf("must be from 0 to %d", maxCheckInPoints))
	}
	d := rest.Discovery{
		Counter:  discover.NewCounter(p.rdb, calendar),
		Traffic:  discover.Traffic{DB: p.db, Redis: p.rdb, Calendar: calendar},
		Trending: discover.NewTrending(p.rdb, w.Rest.Catalog, calendar),
		Stores:   discover.Stores{DB: p.db},
		Nearby:   discover.NewNearby(p.db, p.rdb, w.Rest.Catalog),
		Wishes:   &discover.Wishes{DB: p.db, Redis: p.rdb, Catalog: w.Rest.Catalog, Calendar: calendar},
		CheckIns: discover.CheckIns{DB: p.db, Redis: p.rdb, Calendar: calendar, Points: reward},
	}
	w.Rest.Discovery, w.Rest.Catalog.CountWishes = d, d.Wishes.Count
	p.onStop(func() { // after the loop below has stopped
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastFlushTimeout)
		defer cancel()
		if _, err := d.Counter.Flush(ctx); err != nil {
			p.log.Warn("the last views and attempts are lost", "error", err)
		}
	})
	p.repeat(loop.Loop{Name: "flush traffic", Every: time.Second, Pass: d.Counter.Flush})
	return nil
}

// workDiscovery asks for no wake-ups: during a rush they would take CPU from the sale.
func (p *process) workDiscovery(context.Context) error {
	calendar, err := p.settings.calendar()
	if err != nil {
		return err
	}
	p.repeat(
		loop.Loop{Name: "score trending", Every: 2 * time.Second, Pass: discover.Scorer{DB: p.db, Redis: p.rdb, Calendar: calendar}.Pass},
		loop.Loop{Name: "remind of wishes", Every: 2 * time.Second, Pass: discover.Reminder{DB: p.db, Redis: p.rdb, Calendar: calendar}.Pass},
		loop.Loop{Name: "move past traffic", Every: time.Minute, Pass: discover.Traffic{DB: p.db, Redis: p.rdb, Calendar: calendar}.MovePast},
	)
	return nil
}
