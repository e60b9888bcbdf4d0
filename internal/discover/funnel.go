package discover

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
)

// Figures are the steps from a look at a coupon to its use.
type Figures struct {
	Views       int64 `json:"views"`
	Visitors    int64 `json:"visitors" doc:"An estimate. Someone who comes on two days counts twice in the total."`
	Attempts    int64 `json:"attempts" doc:"Requests for a claim that the sale granted or refused."`
	Standing    int64 `json:"standing" doc:"Claims that are held, confirmed or redeemed."`
	Claims      int64 `json:"claims" deprecated:"true" doc:"The same as standing. In a report, claims are those of any status."`
	Redemptions int64 `json:"redemptions" doc:"Of those claims, whenever they were redeemed."`
}

// DayFigures are the figures of one day.
type DayFigures struct {
	Day string `json:"day" format:"date"`
	Figures
}

// Funnel is a coupon's figures over a run of days.
type Funnel struct {
	TimeZone string       `json:"time_zone"`
	Total    Figures      `json:"total"`
	Days     []DayFigures `json:"days" nullable:"false" doc:"Oldest first; the last is today."`
}

// Funnel returns a coupon's figures for that many days, up to today.
func (t Traffic) Funnel(ctx context.Context, id string, days int) (Funnel, error) {
	if _, err := coupon.Get(ctx, t.DB, id); err != nil {
		return Funnel{}, err
	}
	first := t.Calendar.today() - day(days-1)
	funnel := Funnel{TimeZone: t.Calendar.Zone.String(), Days: make([]DayFigures, days)}
	// Redis comes first, so that a day that is being moved is seen at least once.
	for _, add := range []func(context.Context, couponDay, []DayFigures) error{t.addLive, t.addPast, t.addClaims} {
		if err := add(ctx, couponDay{id, first}, funnel.Days); err != nil {
			return Funnel{}, err
		}
	}
	for i, d := range funnel.Days {
		funnel.Days[i].Day = (first + day(i)).String()
		funnel.Total.add(d.Figures)
	}
	return funnel, nil
}

func (f *Figures) add(more Figures) {
	f.Views += more.Views
	f.Visitors += more.Visitors
	f.Attempts += more.Attempts
	f.Standing += more.Standing
	f.Claims += more.Claims
	f.Redemptions += more.Redemptions
}

func (t Traffic) addLive(ctx context.Context, first couponDay, days []DayFigures) error {
	var places []couponDay
	for i := max(0, len(days)-1-trafficDays); i < len(days); i++ {
		places = append(places, couponDay{first.coupon, first.day + day(i)})
	}
	live, err := t.readLive(ctx, places)
	for i, figures := range live {
		days[places[i].day-first.day].Figures = figures
	}
	return err
}

func (t Traffic) addPast(ctx context.Context, first couponDay, days []DayFigures) error {
	var i int
	var past Figures
	rows, _ := t.DB.Query(ctx, `SELECT day - $2, views, visitors, attempts FROM traffic
		WHERE coupon_id = $1 AND day >= $2 AND day < $2 + $3::integer`, first.coupon, first.day.date(), len(days))
	_, err := pgx.ForEachRow(rows, []any{&i, &past.Views, &past.Visitors, &past.Attempts}, func() error {
		d := &days[i]
		d.Views, d.Visitors, d.Attempts = max(d.Views, past.Views), max(d.Visitors, past.Visitors), max(d.Attempts, past.Attempts)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read past traffic: %w", err)
	}
	return nil
}

// addClaims tells PostgreSQL where the days start, since its zone data may differ from ours.
func (t Traffic) addClaims(ctx context.Context, first couponDay, days []DayFigures) error {
	starts := make([]time.Time, len(days)+1)
	for i := range starts {
		starts[i] = t.Calendar.startOf(first.day + day(i))
	}
	periods, err := ledger.CountPeriods(ctx, t.DB, first.coupon, starts)
	for i, p := range periods {
		days[i].Standing, days[i].Claims, days[i].Redemptions = p.Standing, p.Standing, p.Redeemed
	}
	return err
}
