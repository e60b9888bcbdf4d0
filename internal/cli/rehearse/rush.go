package rehearse

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/loop"
)

const (
	progressEvery = 250 * time.Millisecond
	// dialTime is left for opening the connections before the first visit begins.
	dialTime = 2 * time.Second
)

// rush has every user claim or enter once.
func (s Sale) rush(ctx context.Context, _ string, o *Outcome) error {
	route, created := "entries", Entered
	if s.Allocation == coupon.FirstCome {
		route, created = "claims", Won
	}
	api, err := url.Parse(s.Admin.URL())
	if err != nil {
		return fmt.Errorf("read the API's URL: %w", err)
	}
	var heard tally
	crowd := &Crowd{
		URL: api, Connections: min(s.Connections, s.Users), Requests: s.Users, Due: AtRate(s.Rate),
		Write: func(b []byte, i int) []byte {
			return AppendPost(b, api, o.Coupon, route, s.ServiceKey, "X-User-ID", o.Coupon+"-"+strconv.Itoa(i))
		},
		Hear: func(_, status int, body []byte) { heard.add(o.Answers, classify(status, body, created)) },
	}
	return s.measure(ctx, crowd.Run, &heard, crowd.Requests, o)
}

// visit gives the coupon a countdown, and replays the widget's requests for every user.
func (s Sale) visit(ctx context.Context, _ string, o *Outcome) error {
	api, err := url.Parse(s.Admin.URL())
	if err != nil {
		return fmt.Errorf("read the API's URL: %w", err)
	}
	var heard tally
	o.Others = make(map[string]int)
	replay := &Replay{
		URL: api, Coupon: o.Coupon, Origin: s.Origin, Connections: min(s.Connections, s.Users),
		Identify: func(b []byte, user int, signed bool) []byte {
			if !signed {
				return b
			}
			return fmt.Appendf(b, "Authorization: Bearer %s\r\nX-User-ID: %s-%d\r\n", s.ServiceKey, o.Coupon, user)
		},
		Hear: func(step *Step, status int, body []byte) {
			if step == Claim {
				heard.add(o.Answers, classify(status, body, Won))
			} else {
				heard.add(o.Others, classify(status, body, ""))
			}
		},
	}
	replay.Plan(Widget, s.Users, s.Visit, nil)
	if replay.Opening, err = s.open(ctx, o.Coupon, dialTime+s.Visit); err != nil {
		return err
	}
	return s.measure(ctx, replay.Run, &heard, replay.Requests(), o)
}

// open lets the sale start after a wait by the API's clock, and returns that moment by this machine's.
func (s Sale) open(ctx context.Context, id string, wait time.Duration) (time.Time, error) {
	var status struct{ Now time.Time }
	if err := s.Admin.Do(ctx, http.MethodGet, ReadStatus.Target(id), nil, &status); err != nil {
		return time.Time{}, err
	}
	opening := time.Now().Add(wait)
	edit := fmt.Sprintf(`{"starts_at": %q}`, status.Now.Add(wait).Format(time.RFC3339Nano))
	return opening, s.Admin.Do(ctx, http.MethodPatch, "/v1/admin/coupons/"+id, json.RawMessage(edit), nil)
}

// measure shows the progress of a run, and notes how fast its claims or entries were answered.
func (s Sale) measure(ctx context.Context, run func(context.Context) (Timing, error), heard *tally, requests int, o *Outcome) error {
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for more := true; more; s.Progress("claiming", heard.count(), requests) {
			more = loop.Sleep(watching, progressEvery)
		}
	})
	timing, err := run(ctx)
	stop()
	watcher.Wait()
	if err != nil {
		return err
	}
	o.PerSecond = float64(s.Users) / timing.Elapsed.Seconds()
	o.LatencyMillis = make(map[string]float64)
	for name, p := range map[string]float64{"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9, "max": 100} {
		o.LatencyMillis[name] = millis(timing.Percentile(p))
	}
	return nil
}

// tally counts the answers that many connections hear.
type tally struct {
	mu    sync.Mutex
	total int
}

func (t *tally) add(answers map[string]int, answer string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	answers[answer]++
	t.total++
}

func (t *tally) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.total
}

func classify(status int, body []byte, created string) string {
	switch status {
	case 0:
		return NoAnswer
	case http.StatusOK, http.StatusNoContent:
		return "ok"
	case http.StatusCreated:
		return created
	case http.StatusAccepted:
		return Unconfirmed
	}
	var refusal struct{ Reason string }
	if json.Unmarshal(body, &refusal) != nil || refusal.Reason == "" {
		return "status_" + strconv.Itoa(status)
	}
	return refusal.Reason
}
