package report

import (
	"context"
	"fmt"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
)

// Totals are a coupon's claims, counted three ways as of one moment.
type Totals struct {
	Coupon   string `json:"coupon_id"`
	TimeZone string `json:"tz"`
	Tally
	ByBatch []BatchTally `json:"by_batch" nullable:"false" doc:"Oldest first, deleted batches too."`
	ByDay   []DayTally   `json:"by_day" nullable:"false" doc:"By the day on which they were made. Days without claims are left out."`
}

// Tally counts claims.
type Tally struct {
	Claims   int64    `json:"claims" doc:"Of any status."`
	Points   int64    `json:"points" doc:"What the held, confirmed and redeemed ones cost."`
	ByStatus Statuses `json:"by_status"`
}

// Statuses counts claims by the status that they have now.
type Statuses struct {
	Held      int64 `json:"held"`
	Confirmed int64 `json:"confirmed"`
	Redeemed  int64 `json:"redeemed"`
	Rejected  int64 `json:"rejected"`
	Expired   int64 `json:"expired"`
	Cancelled int64 `json:"cancelled"`
}

// BatchTally counts the claims of one batch.
type BatchTally struct {
	ID        int64 `json:"id,string"`
	Size      int64 `json:"size" doc:"The units that it was made with."`
	Online    bool  `json:"online"`
	Deleted   bool  `json:"deleted"`
	Unclaimed int64 `json:"unclaimed" doc:"The units that it still has to give."`
	Tally
}

// DayTally counts the claims of one day.
type DayTally struct {
	Day string `json:"day" format:"date"`
	Tally
}

// group is the claims that share a batch, a status and a quarter of an hour.
// Every time zone's day starts on a quarter.
type group struct {
	quarter                  time.Time
	batch                    int // its place among the coupon's batches, from 1
	status                   ledger.Status
	claims, withUnit, points int64
}

// Totals counts a coupon's claims. Days are those of tz, an IANA name; UTC if empty.
func (r *Reporter) Totals(ctx context.Context, id, tz string) (Totals, error) {
	zone, err := time.LoadLocation(tz)
	if err != nil || zone == time.Local {
		return Totals{}, problem.New(problem.Invalid, "tz must name a time zone, like Europe/Berlin or UTC, and %.60q does not", tz)
	}
	if _, err := r.settle(ctx, id); err != nil {
		return Totals{}, err
	}
	batches, err := coupon.AllBatches(ctx, r.db, id)
	if err != nil {
		return Totals{}, err
	}
	t := Totals{Coupon: id, TimeZone: zone.String(), ByBatch: make([]BatchTally, len(batches)), ByDay: []DayTally{}}
	for i, b := range batches {
		t.ByBatch[i] = BatchTally{ID: b.ID, Size: b.Size, Online: b.Online, Deleted: b.DeletedAt != nil}
		if b.DeletedAt == nil {
			t.ByBatch[i].Unclaimed = b.Size
		}
	}
	if len(batches) == 0 {
		return t, nil
	}
	return t, r.eachGroup(ctx, batches, func(g group) { t.add(g, zone) })
}

// eachGroup goes in time order. It leaves out batches newer than those given.
func (r *Reporter) eachGroup(ctx context.Context, batches []coupon.Batch, fn func(group)) error {
	firsts := make([]int64, len(batches))
	for i, b := range batches {
		firsts[i] = b.FirstUnit
	}
	rows, _ := r.db.Query(ctx, `
		SELECT date_bin('15 min', claimed_at, 'epoch'), width_bucket(unit, $2::bigint[]), status,
			count(*), count(*) FILTER (WHERE holds), coalesce(sum(points), 0)::bigint
		FROM claims WHERE coupon_id = $1 AND unit BETWEEN $3 AND $4 GROUP BY 1, 2, 3 ORDER BY 1`,
		batches[0].Coupon, firsts, firsts[0], batches[len(batches)-1].Span().Last())
	var g group
	_, err := pgx.ForEachRow(rows, []any{&g.quarter, &g.batch, &g.status, &g.claims, &g.withUnit, &g.points}, func() error {
		fn(g)
		return nil
	})
	if err != nil {
		return fmt.Errorf("add up claims: %w", err)
	}
	return nil
}

func (t *Totals) add(g group, zone *time.Location) {
	t.Tally.add(g)

	batch := &t.ByBatch[g.batch-1]
	batch.add(g)
	if !batch.Deleted {
		batch.Unclaimed -= g.withUnit
	}

	day := g.quarter.In(zone).Format(time.DateOnly)
	if len(t.ByDay) == 0 || t.ByDay[len(t.ByDay)-1].Day != day {
		t.ByDay = append(t.ByDay, DayTally{Day: day})
	}
	t.ByDay[len(t.ByDay)-1].add(g)
}

func (t *Tally) add(g group) {
	t.Claims += g.claims
	if !g.status.Over() {
		t.Points += g.points
	}
	switch s := &t.ByStatus; g.status {
	case ledger.Held:
		s.Held += g.claims
	case ledger.Confirmed:
		s.Confirmed += g.claims
	case ledger.Redeemed:
		s.Redeemed += g.claims
	case ledger.Rejected:
		s.Rejected += g.claims
	case ledger.Expired:
		s.Expired += g.claims
	case ledger.Cancelled:
		s.Cancelled += g.claims
	}
}
