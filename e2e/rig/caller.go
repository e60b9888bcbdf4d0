package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"doorbuster/internal/auth"
)

// API is a running API, as seen from outside.
type API struct {
	t      testing.TB
	URL    string
	Client *http.Client

	released bool // an earlier release, whose answers today's description does not bind
	broken   sync.Once
}

func newAPI(t testing.TB, url string) *API {
	// The transport keeps spare connections that it has never used, and the server
	// closes those after 5 s. A request sent on one just then would be lost.
	transport := &http.Transport{MaxIdleConnsPerHost: 512, IdleConnTimeout: time.Second}
	client := &http.Client{Timeout: time.Minute, Transport: transport}
	t.Cleanup(client.CloseIdleConnections)
	return &API{t: t, URL: url, Client: client}
}

// Caller sends requests with one set of headers.
type Caller struct {
	api    *API
	header http.Header
}

// Anybody calls without credentials.
func (a *API) Anybody() Caller { return Caller{a, http.Header{}} }

// Bearer calls with a key or a token.
func (a *API) Bearer(credential string) Caller {
	return a.Anybody().With("Authorization", "Bearer "+credential)
}

// Admin calls with the configured admin key.
func (a *API) Admin() Caller { return a.Bearer(AdminKey) }

// Service calls as the shop's backend.
func (a *API) Service() Caller { return a.Bearer(ServiceKey) }

// For calls as the shop's backend, for a user.
func (a *API) For(user string) Caller { return a.Service().With("X-User-ID", user) }

// Shopper calls with a user's own token.
func (a *API) Shopper(user string) Caller { return a.Bearer(Token(user)) }

// Token returns a user's token for any site.
func Token(user string) string {
	token, err := auth.SignToken(JWTSecret, user, time.Hour, "", "")
	if err != nil {
		panic(err)
	}
	return token
}

// With returns the caller with one more header.
func (c Caller) With(name, value string) Caller {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

// Get sends a GET.
func (c Caller) Get(path string) Answer { return c.Do(http.MethodGet, path, "") }

// Post sends a POST.
func (c Caller) Post(path, body string) Answer { return c.Do(http.MethodPost, path, body) }

// Patch sends a PATCH.
func (c Caller) Patch(path, body string) Answer { return c.Do(http.MethodPatch, path, body) }

// Delete sends a DELETE.
func (c Caller) Delete(path string) Answer { return c.Do(http.MethodDelete, path, "") }

// Claim asks for a unit of a coupon.
func (c Caller) Claim(coupon string) Answer { return c.Post("/v1/coupons/"+coupon+"/claims", "") }

// Do sends any request.
func (c Caller) Do(method, path, body string) Answer {
	return c.Stream(method, path, strings.NewReader(body))
}

// Stream sends a request whose body is read as it goes.
func (c Caller) Stream(method, path string, body io.Reader) Answer {
	answer := Answer{t: c.api.t, request: method + " " + path}
	request, err := http.NewRequestWithContext(c.api.t.Context(), method, c.api.URL+path, body)
	answer.Err = err
	if err != nil {
		return answer
	}
	request.Header = c.header.Clone()
	response, err := c.api.Client.Do(request)
	answer.Err = err
	if err != nil {
		return answer
	}
	defer response.Body.Close()
	answer.Body, answer.Err = io.ReadAll(response.Body)
	if answer.Err == nil {
		answer.Status, answer.Header = response.StatusCode, response.Header
		c.api.judge(request, answer)
	}
	return answer
}

// judge fails the test for the first answer that breaks /openapi.json.
func (a *API) judge(request *http.Request, answer Answer) {
	if err := Conforms(request, answer); err != nil && !a.released && a.t.Context().Err() == nil {
		a.broken.Do(func() { a.t.Errorf("an answer breaks the description: %v\n%v", err, answer) })
	}
}

// Answer is what came back. If nothing did, Status is zero and Err says why.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	Err    error

	t       testing.TB
	request string
}

func (a Answer) String() string {
	if a.Err != nil {
		return fmt.Sprintf("%s: %v", a.request, a.Err)
	}
	return fmt.Sprintf("%s: %d %.2000s", a.request, a.Status, a.Body)
}

// Want ends the test unless the answer has that status.
func (a Answer) Want(status int) Answer {
	a.t.Helper()
	if a.Status != status {
		a.t.Fatalf("want %d; %v", status, a)
	}
	return a
}

// Refused ends the test unless the answer is that refusal.
func (a Answer) Refused(status int, reason string) Answer {
	a.t.Helper()
	if a.Status != status || a.Reason() != reason || a.Header.Get("Content-Type") != "application/problem+json" {
		a.t.Fatalf("want the problem %d %s; %v", status, reason, a)
	}
	return a
}

// Reason returns the reason of a refusal or of a claim's end, or "".
func (a Answer) Reason() string {
	var body struct{ Reason string }
	_ = json.Unmarshal(a.Body, &body) // what is not JSON has no reason
	return body.Reason
}

// As decodes an answer's body.
func As[T any](a Answer) (value T) {
	a.t.Helper()
	if err := json.Unmarshal(a.Body, &value); err != nil {
		a.t.Errorf("%v: %v", err, a)
	}
	return value
}

// Sale creates a coupon with further fields, such as `"shards": 4`, and puts
// that many codes online. They are the id in capitals, a dash, and a number from 0.
func (a *API) Sale(id, fields string, codes int) {
	a.t.Helper()
	if fields != "" {
		fields = ", " + fields
	}
	a.Admin().Post("/v1/admin/coupons", fmt.Sprintf(`{"id": %q, "name": %[1]q%s}`, id, fields)).Want(http.StatusCreated)
	if codes == 0 {
		return
	}
	var body strings.Builder
	if strings.Contains(fields, `"counted"`) || strings.Contains(fields, `"shared"`) {
		fmt.Fprintf(&body, `{"quantity": %d}`, codes)
	} else {
		for i := range codes {
			fmt.Fprintf(&body, "%s-%d\n", strings.ToUpper(id), i)
		}
	}
	a.Admin().Post("/v1/admin/coupons/"+id+"/batches?online=true", body.String()).Want(http.StatusCreated)
}

// At returns the API as it is reached at another URL, such as a proxy's.
func At(t testing.TB, url string) *API { return newAPI(t, url) }
