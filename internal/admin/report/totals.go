package report

import (
	"context"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
)

// Totals are a coupon's report. Its claims are counted by status, batch and day as of one moment.
type Totals struct {
	Coupon   string `json:"coupon_id"`
	TimeZone string `json:"tz"`
	Tally
	ByBatch []BatchTally `json:"by_batch" nullable:"false" doc:"Oldest first, deleted batches too."`
	ByDay   []DayTally   `json:"by_day" nullable:"false" doc:"By the day on which they were made. Days without claims are left out."`

	ByAddress []AddressTally `json:"by_address" nullable:"false" doc:"The addresses that the most accounts share. Only per_ip_limit records addresses."`

	Takings  Takings  `json:"takings"`
	Timeline Timeline `json:"timeline"`
	Group    *Group   `json:"group,omitzero" doc:"Absent unless the coupon is in a group."`
}

// Tally counts claims.
type Tally struct {
	Claims   int64    `json:"claims" doc:"Of any status."`
	Standing int64    `json:"standing" doc:"Those that are held, confirmed or redeemed."`
	Points   int64    `json:"points" doc:"What those that stand cost."`
	ByStatus Statuses `json:"by_status"`
}

// Statuses counts claims by the status that they have now. It has every recorded status.
type Statuses map[ledger.Status]int64

func newTally() Tally {
	t := Tally{ByStatus: make(Statuses)}
	for _, status := range ledger.RecordedStatuses() {
		t.ByStatus[status] = 0
	}
	return t
}

// BatchTally counts the claims of one batch.
type BatchTally struct {
	ID        int64 `json:"id,string"`
	Size      int64 `json:"size" doc:"The units that it was made with."`
	Online    bool  `json:"online"`
	Deleted   bool  `json:"deleted"`
	Unclaimed int64 `json:"unclaimed" doc:"The units that it still has to give."`
	SetAside  int64 `json:"set_aside" doc:"The units that may have been shown although no claim has them."`
	Tally
}

// DayTally counts the claims of one day.
type DayTally struct {
	Day string `json:"day" format:"date"`
	Tally
}

// Totals returns a coupon's report. Days are those of tz, an IANA name; UTC if empty.
func (r *Reporter) Totals(ctx context.Context, scope auth.Scope, id, tz string) (Totals, error) {
	zone, err := time.LoadLocation(tz)
	if err != nil || zone == time.Local {
		return Totals{}, problem.New(problem.Invalid, "{tz} must name a time zone, like Europe/Berlin or UTC, and %.60q does not", tz)
	}
	c, err := coupon.Get(ctx, r.db, id)
	if err != nil {
		return Totals{}, err
	}
	t, err := r.totals(ctx, &c, zone)
	if err != nil {
		return t, err
	}
	t.ByAddress, err = r.sharedAddresses(ctx, id)
	if err != nil || c.Group == "" {
		return t, err
	}
	t.Group, err = r.group(ctx, scope, &c, t, zone)
	return t, err
}

// totals returns all of a coupon's report but its group.
func (r *Reporter) totals(ctx context.Context, c *coupon.Coupon, zone *time.Location) (Totals, error) {
	s, err := r.readSale(ctx, c)
	if err != nil {
		return Totals{}, err
	}
	t := Totals{Coupon: c.ID, TimeZone: zone.String(), Tally: newTally(), ByBatch: make([]BatchTally, len(s.batches)), ByDay: []DayTally{}}
	for i, b := range s.batches {
		t.ByBatch[i] = BatchTally{ID: b.ID, Size: b.Size, Online: b.Online, Deleted: b.DeletedAt != nil, SetAside: s.setAside(b), Tally: newTally()}
		if b.DeletedAt == nil {
			t.ByBatch[i].Unclaimed = b.Size - t.ByBatch[i].SetAside
		}
	}
	if len(s.batches) > 0 {
		if err := ledger.EachSubtotal(ctx, r.db, s.batches, func(g ledger.Subtotal) { t.add(g, zone) }); err != nil {
			return Totals{}, err
		}
	}
	if t.Timeline, err = r.timeline(ctx, s); err != nil {
		return Totals{}, err
	}
	t.Takings, err = r.takings(ctx, c.ID)
	return t, err
}

func (t *Totals) add(g ledger.Subtotal, zone *time.Location) {
	t.Tally.add(g)

	batch := &t.ByBatch[g.Batch]
	batch.add(g)
	if !batch.Deleted {
		batch.Unclaimed -= g.WithUnit
	}

	day := g.Quarter.In(zone).Format(time.DateOnly)
	if len(t.ByDay) == 0 || t.ByDay[len(t.ByDay)-1].Day != day {
		t.ByDay = append(t.ByDay, DayTally{Day: day, Tally: newTally()})
	}
	t.ByDay[len(t.ByDay)-1].add(g)
}

func (t *Tally) add(g ledger.Subtotal) {
	t.Claims += g.Claims
	if !g.Status.Over() {
		t.Standing += g.Claims
		t.Points += g.Points
	}
	t.ByStatus[g.Status] += g.Claims
}
