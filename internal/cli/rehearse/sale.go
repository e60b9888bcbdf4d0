package rehearse

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"doorbuster/internal/admin"
	"doorbuster/internal/cli/client"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/loop"
)

const (
	drainPoll = 10 * time.Millisecond
	// drainPatience is how long the queue may stand still before the worker counts as missing.
	drainPatience   = 10 * time.Second
	drawnInPatience = 200_000 // entries
	cleanUpTimeout  = 10 * time.Minute
)

// Sale is a rehearsal. Its users are made up, and it claims for them with the service key.
type Sale struct {
	Admin       *client.Client
	ServiceKey  string
	Codes       int
	Users       int
	Connections int
	Shards      int
	Allocation  string
	Rate        float64       // requests a second; zero for as many as the API takes
	Visit       time.Duration // if set, each user makes the widget's requests for this long before the opening, and after it
	Origin      string        // of the page that a visit pretends to be on
	// Progress is told the stage that has begun, and during the rush how many of its requests are answered.
	Progress func(stage string, answered, requests int)
}

// Outcome is what a rehearsal found.
type Outcome struct {
	Coupon        string             `json:"coupon_id"`
	Answers       map[string]int     `json:"answers"` // by status, or by the reason for a refusal
	PerSecond     float64            `json:"answers_per_second"`
	LatencyMillis map[string]float64 `json:"latency_ms"`
	DrainMillis   float64            `json:"drain_ms"` // from the last answer until all were in the ledger
	Recorded      int64              `json:"recorded"`
	Others        map[string]int     `json:"other_answers,omitempty"` // to the rest of a visit's requests
	Findings      []json.RawMessage  `json:"findings"`                // the audit's

	codes int
}

// The answers that carry a claim or an entry, or may have made one.
const (
	Won         = "won"
	Entered     = "entered"
	Unconfirmed = "unconfirmed"
	NoAnswer    = "no_answer"
)

// Sound reports whether the audit found nothing and the ledger has every claim that was answered,
// or one for each entry as far as the codes went.
func (o Outcome) Sound() bool {
	told := int64(o.Answers[Won] + o.Answers[Unconfirmed] + min(o.Answers[Entered], o.codes))
	unknown := int64(o.Answers[NoAnswer] + o.Answers["unavailable"])
	return len(o.Findings) == 0 && told <= o.Recorded && o.Recorded <= told+unknown
}

// Run rehearses the sale, and removes its coupon even if it fails or is interrupted.
func (s Sale) Run(ctx context.Context) (o Outcome, err error) {
	o.Coupon = coupon.RehearsalPrefix + strings.ToLower(rand.Text()[:10])
	path := "/v1/admin/coupons/" + o.Coupon
	o.codes, o.Answers = s.Codes, make(map[string]int)
	starts := "null"
	if coupon.HasDraw(s.Allocation) {
		starts = `"2999-01-01T00:00:00Z"`
	}
	definition := fmt.Sprintf(`{"id": %q, "name": "Rehearsal", "claim_via": "service", "shards": %d, "allocation": %q, "starts_at": %s}`,
		o.Coupon, s.Shards, s.Allocation, starts)
	if err := s.Admin.Do(ctx, http.MethodPost, "/v1/admin/coupons", json.RawMessage(definition), nil); err != nil {
		return o, err
	}
	defer func() {
		s.Progress("cleaning up", 0, 0)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		err = errors.Join(err, s.Admin.Do(ctx, http.MethodDelete, path+"?purge=true", nil, nil))
	}()

	steps := []func(context.Context, string, *Outcome) error{s.stock, s.rush, s.start, s.awaitLedger}
	if s.Visit > 0 {
		steps[1] = s.visit
	}
	if s.Allocation == coupon.Waitlist { // which takes entries only while it is sold out
		steps[0], steps[1] = steps[1], steps[0]
	}
	for _, step := range steps {
		if err := step(ctx, path, &o); err != nil {
			return o, err
		}
	}
	s.Progress("auditing", 0, 0)
	audit := struct{ Findings *[]json.RawMessage }{&o.Findings}
	err = s.Admin.Do(ctx, http.MethodGet, path+"/audit", nil, &audit)
	return o, err
}

func (s Sale) stock(ctx context.Context, path string, _ *Outcome) error {
	s.Progress("generating codes", 0, 0)
	batch := fmt.Sprintf(`{"generate": {"count": %d, "pattern": "TRY-############"}}`, s.Codes)
	return s.Admin.Do(ctx, http.MethodPost, path+"/batches?online=true", json.RawMessage(batch), nil)
}

// start lets the time of a draw come.
func (s Sale) start(ctx context.Context, path string, _ *Outcome) error {
	if !coupon.HasDraw(s.Allocation) {
		return nil
	}
	return s.Admin.Do(ctx, http.MethodPatch, path, json.RawMessage(`{"starts_at": "2000-01-01T00:00:00Z"}`), nil)
}

func (s Sale) awaitLedger(ctx context.Context, path string, o *Outcome) error {
	s.Progress("waiting for the ledger", 0, 0)
	began := time.Now()
	for moved, last := began, int64(-1); ; {
		var view admin.View
		if err := s.Admin.Do(ctx, http.MethodGet, path, nil, &view); err != nil {
			return err
		}
		switch queued := view.Stock.Queued + max(0, min(view.Entrants, int64(s.Codes))-view.Serving); {
		case queued == 0:
			o.Recorded, o.DrainMillis = view.Stock.Claimed, millis(time.Since(began))
			return nil
		case queued != last:
			moved, last = time.Now(), queued
		case time.Since(moved) > drainPatience*time.Duration(1+view.Entrants/drawnInPatience):
			return fmt.Errorf("%d claims have not moved for %s; check that a worker is running", queued, time.Since(moved).Round(time.Second))
		}
		loop.Sleep(ctx, drainPoll)
	}
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
