package notices

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"doorbuster/e2e/rig"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/testbed"
)

const webhooksPath = "/v1/admin/webhooks"

type event struct {
	ID, Type string
	Data     ledger.Claim
}

// receiver stands for a server of the shop's. It checks every signature.
type receiver struct {
	t    *testing.T
	api  *rig.API
	url  string
	path string // of its webhook

	mu       sync.Mutex
	secret   string
	respond  func(*http.Request, []event) (status int)
	bodies   map[string]string // by webhook-id, accepted or not
	accepted []event
}

// receive starts a receiver, and registers it with further fields.
func receive(t *testing.T, api *rig.API, fields string) *receiver {
	t.Helper()
	r := &receiver{t: t, api: api, bodies: make(map[string]string)}
	r.answer(http.StatusNoContent)
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL + "/hooks?token=hush"
	body := strings.TrimSuffix(fmt.Sprintf(`{"url": %q, %s`, r.url, fields), ", ") + "}"
	hook := rig.As[webhook.Webhook](api.Admin().Post(webhooksPath, body).Want(http.StatusCreated))
	r.path = fmt.Sprintf("%s/%d", webhooksPath, hook.ID)
	r.trust(hook.Secret)
	return r
}

func (r *receiver) trust(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.secret = secret
}

func (r *receiver) handle(respond func(*http.Request, []event) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.respond = respond
}

func (r *receiver) answer(status int) { r.handle(func(*http.Request, []event) int { return status }) }

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the worker was killed
	}
	var delivery struct{ Events []event }
	if err := json.Unmarshal(body, &delivery); err != nil || strings.Contains(string(body), `"code"`) {
		r.t.Errorf("a body is unreadable or has a code: %v: %s", err, body)
	}
	if err := rig.ConformsAsDelivery(body); err != nil {
		r.t.Errorf("a body breaks the description: %v: %s", err, body)
	}
	status := r.check(request.Header, body)(request, delivery.Events)
	if status/100 == 2 {
		r.mu.Lock()
		r.accepted = append(r.accepted, delivery.Events...)
		r.mu.Unlock()
	}
	w.Header().Set("Location", "/elsewhere")
	w.WriteHeader(status)
}

func (r *receiver) check(header http.Header, body []byte) (respond func(*http.Request, []event) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	verifier, err := standardwebhooks.NewWebhook(r.secret)
	if err == nil {
		err = verifier.Verify(body, header)
	}
	if err != nil {
		r.t.Errorf("a signature is wrong: %v", err)
	}
	id := header.Get("Webhook-Id")
	if earlier, seen := r.bodies[id]; seen && earlier != string(body) {
		r.t.Errorf("%s came with two bodies", id)
	}
	r.bodies[id] = string(body)
	return r.respond
}

// messages returns how many ids of deliveries it has seen.
func (r *receiver) messages() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.bodies)
}

// await returns the accepted events once there are n or more.
func (r *receiver) await(n int) (events []event) {
	r.t.Helper()
	testbed.Eventually(r.t, fmt.Sprintf("%d events are accepted", n), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		events = slices.Clone(r.accepted)
		return len(events) >= n
	})
	return events
}

// wantTypes waits for all the events so far, in any order.
func (r *receiver) wantTypes(want ...string) {
	r.t.Helper()
	var got []string
	for _, e := range r.await(len(want)) {
		got = append(got, e.Type)
	}
	wantList(r.t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
}

func (r *receiver) deliveries(query string) []webhook.Delivery {
	return rig.As[page.Page[webhook.Delivery]](r.api.Admin().Get(r.path + "/deliveries" + query).Want(http.StatusOK)).Items
}

// awaitDelivery returns the newest delivery once it is as wanted.
func (r *receiver) awaitDelivery(what string, wanted func(webhook.Delivery) bool) webhook.Delivery {
	r.t.Helper()
	var found []webhook.Delivery
	testbed.Eventually(r.t, what, func() bool {
		found = r.deliveries("?limit=1")
		return len(found) > 0 && wanted(found[0])
	})
	return found[0]
}
