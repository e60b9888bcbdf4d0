//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

type event struct {
	ID, Type string
	Data     claim
}

type payload struct{ Events []event }

// receiver is a shop's webhook endpoint. It checks every signature, and refuses all until accept is called.
type receiver struct {
	t    *testing.T
	path string // of its webhook

	mu        sync.Mutex
	verifier  *standardwebhooks.Webhook
	accepting bool
	refusals  int
	accepted  []event
}

func startReceiver(t *testing.T, api *rig.API) *receiver {
	t.Helper()
	r := &receiver{t: t}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)

	r.mu.Lock()
	defer r.mu.Unlock()
	body := fmt.Sprintf(`{"url": %q, "events": ["claim.*"]}`, server.URL)
	answer := api.Admin().Post("/v1/admin/webhooks", body).Want(http.StatusCreated)
	hook := rig.As[struct{ ID, Secret string }](answer)
	verifier, err := standardwebhooks.NewWebhook(hook.Secret)
	if err != nil {
		t.Fatal(err)
	}
	r.verifier = verifier
	r.path = "/v1/admin/webhooks/" + hook.ID
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the worker was stopped
	}
	var sent payload
	if err := json.Unmarshal(body, &sent); err != nil {
		r.t.Errorf("a delivery is unreadable: %v: %s", err, body)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.verifier.Verify(body, request.Header); err != nil {
		r.t.Errorf("a signature is wrong: %v", err)
	}
	if !r.accepting {
		r.refusals++
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	r.accepted = append(r.accepted, sent.Events...)
}

func (r *receiver) accept() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accepting = true
}

func (r *receiver) hasRefused() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refusals > 0
}

// pendingEvents returns the events of the deliveries that wait.
func (r *receiver) pendingEvents(api *rig.API) []event {
	var events []event
	for _, d := range readList[struct{ ID, Status string }](api, r.path+"/deliveries") {
		if d.Status == "pending" {
			delivery := read[struct{ Body payload }](api, r.path+"/deliveries/"+d.ID)
			events = append(events, delivery.Body.Events...)
		}
	}
	return events
}

func (r *receiver) await(what string, matches func(event) bool) {
	r.t.Helper()
	testbed.Eventually(r.t, "the webhook delivers "+what, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.ContainsFunc(r.accepted, matches)
	})
}

// about matches the events of one type and one claim.
func about(eventType string, c claim) func(event) bool {
	return func(e event) bool { return e.Type == eventType && e.Data.ID == c.ID }
}
