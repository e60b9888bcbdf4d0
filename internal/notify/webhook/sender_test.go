package webhook

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// fixture is one webhook whose endpoint refuses the bodies that say "poison".
type fixture struct {
	*Sender
	t        *testing.T
	registry *Registry
	hook     Webhook
	requests atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	db, targets := testbed.Postgres(t).Pool, Targets{AllowPrivate: true}
	f := &fixture{Sender: NewSender(db, targets, time.Minute, testbed.Logger(t)), t: t, registry: NewRegistry(db, targets)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		if body, _ := io.ReadAll(r.Body); string(body) == "poison" {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(server.Close)
	var err error
	f.hook, _, err = f.registry.Create(t.Context(), auth.Actor{}, Fields{URL: &server.URL}, "")
	f.must(err)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) exec(sql string, args ...any) {
	f.t.Helper()
	_, err := f.db.Exec(f.t.Context(), sql, args...)
	f.must(err)
}

func (f *fixture) queue(body string, n int) {
	f.exec(`INSERT INTO webhook_deliveries (webhook_id, body, events) SELECT $1, $2, 10 FROM generate_series(1, $3)`, f.hook.ID, []byte(body), n)
}

// wantRound lets the endpoint's rest pass, but not that of its deliveries, and counts one round's requests.
func (f *fixture) wantRound(want int64) {
	f.t.Helper()
	f.exec(`UPDATE webhooks SET rests_until = now()`)
	f.exec(`UPDATE webhook_deliveries SET next_attempt_at = now() + interval '1 hour' WHERE next_attempt_at > last_attempt_at`)
	_, err := f.Pass(f.t.Context())
	f.must(err)
	f.Wait()
	if got := f.requests.Swap(0); got != want {
		f.t.Fatalf("the round made %d requests, want %d", got, want)
	}
}

// wantStatuses takes the first letter of each delivery's status, newest first.
func (f *fixture) wantStatuses(want string) {
	f.t.Helper()
	all, err := f.registry.Deliveries(f.t.Context(), f.hook.ID, "", page.Request{})
	f.must(err)
	var got strings.Builder
	for _, d := range all.Items {
		got.WriteByte(d.Status[0])
	}
	if got.String() != want {
		f.t.Fatalf("the deliveries are %q, want %q", got.String(), want)
	}
}

func TestFailingEndpointIsProbedAndRefusedDeliveriesHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.queue("poison", roundSize+1)
	f.queue("fine", 4)
	for _, requests := range []int64{roundSize, 1, 1, 3, 0} {
		f.wantRound(requests)
	}
	f.wantStatuses("dddd" + strings.Repeat("p", roundSize+1))
}

func TestPruningSparesUndeliveredEventsLongestAndCountsThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.queue("poison", 4)
	f.queue("fine", 3)
	f.wantRound(7)
	f.exec(`UPDATE webhook_deliveries SET queued_at = now() - $1::interval WHERE id = 1`, retention+time.Hour)
	for _, step := range []struct {
		deliveries, bytes, dropped int64
		left                       string
	}{
		{maxDeliveries, maxBytes, 10, "dddppp"},
		{4, maxBytes, 10, "dppp"},
		{4, 2 * int64(len("poison")), 20, "pp"},
	} {
		_, err := f.prune(t.Context(), step.deliveries, step.bytes)
		f.must(err)
		f.wantStatuses(step.left)
		if hook, err := f.registry.Get(t.Context(), f.hook.ID); err != nil || hook.Dropped != step.dropped {
			t.Fatalf("%d events were dropped, want %d: %v", hook.Dropped, step.dropped, err)
		}
	}
}

func TestWebhooksAreBounded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for n := 2; n <= maxWebhooks+1; n++ {
		_, _, err := f.registry.Create(t.Context(), auth.Actor{}, Fields{URL: &f.hook.URL}, "")
		if refused := problem.ReasonOf(err) == problem.LimitReached; refused != (n > maxWebhooks) {
			t.Fatalf("webhook %d: %v", n, err)
		}
	}
}

func TestOfTwoWorkersThatSawOneCrossingOneTellsIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.exec(`INSERT INTO stock_marks (coupon_id) VALUES ('tv')`)
	for range 2 {
		f.must(NewRecorder(f.db, nil, f.Sender).advance(t.Context(), mark{Coupon: "tv"}, look{LastClaim: 7}))
	}
	f.wantStatuses("p")
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: time.Second, 3: 8 * time.Second, 6: time.Minute, math.MaxInt: time.Minute} {
		if got := backoff(failures, time.Minute); got > want || got < want*3/4 {
			t.Errorf("after %d failures it is %s, want about %s", failures, got, want)
		}
	}
}
