package witness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/stock"
)

const (
	// reportTicks spaces out the reports that nothing hurries. Each shows that the witness lives.
	reportTicks = 2
	// reportTimeout is also how long a claim waits to learn that PostgreSQL is out of reach.
	reportTimeout = time.Second
)

// report is one write of a witness to PostgreSQL.
type report struct {
	version  int64
	at       time.Time
	answered int64
	marks    []mark
	done     chan struct{}
}

// mark is the units of one generation that a witness may have shown. Without any it is removed.
type mark struct {
	Coupon     string       `json:"coupon"`
	Generation int64        `json:"generation"`
	Spans      []stock.Span `json:"spans"`

	docket *docket
}

// Reports returns the loop that keeps the witness's marks up to date, renews its lease and sends its answer to a roll call.
func (w *Witness) Reports() loop.Loop {
	return loop.Loop{Name: "write marks", Every: tickLength, Wake: w.reportDue, Pass: w.report}
}

func (w *Witness) report(ctx context.Context) (more bool, err error) {
	heldClaims.Set(float64(w.held.Load()))
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if r := w.prepare(); r != nil {
		return false, w.send(ctx, r)
	}
	return false, nil
}

// prepare returns nil if there is nothing to say yet.
func (w *Witness) prepare() *report {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := &report{version: w.last.version + 1, at: time.Now(), answered: w.answered, marks: []mark{}, done: w.reported}
	now := w.tick(r.at)
	for _, d := range w.all() {
		if !d.urgent && now-d.sent < reportTicks {
			continue
		}
		wanted := d.wanted(now)
		if len(wanted) == 0 && !d.stored {
			w.drop(d, now)
			continue
		}
		if d.urgent || len(wanted) == 0 || !slices.Equal(wanted, d.marked) {
			// Until the answer comes, PostgreSQL may have either mark.
			d.marked, d.stored, d.sent, d.urgent = stock.Intersect(d.marked, wanted), true, now, false
			r.marks = append(r.marks, mark{d.coupon, d.generation, wanted, d})
		}
	}
	if len(r.marks) == 0 && r.answered == w.last.answered && !w.cutOff && w.last.version > 0 && now-w.tick(w.last.at) < reportTicks {
		return nil
	}
	w.last, w.reported = *r, make(chan struct{})
	return r
}

// drop forgets an empty docket. One that has ended stays a while, to refuse
// a deposed primary's wins even with PostgreSQL out of reach.
func (w *Witness) drop(d *docket, now tick) {
	const lingerTicks = tick(time.Minute / tickLength)
	if d.ended && now-d.sent < lingerTicks {
		return
	}
	w.dockets[d.coupon] = slices.DeleteFunc(w.dockets[d.coupon], func(other *docket) bool { return other == d })
	if len(w.dockets[d.coupon]) == 0 {
		delete(w.dockets, d.coupon)
	}
}

// A mark is accepted only while its generation is pinned, so a reconcile either finds
// it or is found by it. Nothing here waits for a reconcile: it would hold up the
// marks of other coupons.
const storeReport = `
	WITH me AS (
		INSERT INTO witnesses VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET version = $2, answered = $3 WHERE witnesses.version < $2
		RETURNING xmax = 0 AS is_new
	), sent AS (
		SELECT m.* FROM me, ROWS FROM (jsonb_to_recordset($4) AS (coupon text, generation bigint, spans jsonb))
			WITH ORDINALITY AS m (coupon, generation, spans, n)
	), accepted AS (
		SELECT sent.* FROM sent, LATERAL (
			SELECT FROM layouts WHERE coupon_id = sent.coupon AND generation = sent.generation AND NOT suspect FOR KEY SHARE SKIP LOCKED) pinned
		WHERE spans IS NOT NULL
	), written AS (
		INSERT INTO marks SELECT coupon, generation, $1, spans FROM accepted
		ON CONFLICT (coupon_id, generation, witness) DO UPDATE SET spans = excluded.spans
	), removed AS (
		DELETE FROM marks WHERE ctid = ANY (ARRAY(SELECT row FROM sent, LATERAL (
			SELECT ctid AS row FROM marks WHERE coupon_id = sent.coupon AND generation = sent.generation AND witness = $1 FOR UPDATE SKIP LOCKED) own
			WHERE sent.spans IS NULL))
	)
	SELECT is_new, ARRAY(SELECT n - 1 FROM accepted ORDER BY n) FROM me`

func (w *Witness) send(ctx context.Context, r *report) error {
	var isNew bool
	var accepted []int
	err := w.DB.QueryRow(ctx, storeReport, w.ID, r.version, r.answered, r.marks).Scan(&isNew, &accepted)

	w.mu.Lock()
	defer w.mu.Unlock()
	defer close(r.done)
	overtakes := w.cutOff // a report that was given up may have stored what this one could not see
	w.cutOff = err != nil
	if err != nil {
		for _, m := range r.marks {
			m.docket.urgent = true
		}
		// Those who came too late for this report need not wait for the next.
		close(w.reported)
		w.reported = make(chan struct{})
		return fmt.Errorf("report as a witness: %w", err)
	}
	w.leasedUntil = r.at.Add(lease)
	if isNew { // it was taken for dead, and its marks have gone
		for _, d := range w.all() {
			d.marked, d.urgent = nil, true
			w.reportDue.Raise()
		}
	}
	for i, m := range r.marks {
		_, found := slices.BinarySearch(accepted, i)
		if found {
			m.docket.marked = m.Spans
		}
		m.docket.stored, m.docket.refused = len(m.Spans) > 0 || overtakes, len(m.Spans) > 0 && !found
	}
	return nil
}
