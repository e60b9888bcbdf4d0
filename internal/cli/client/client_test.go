package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"testing"
	"time"

	"doorbuster/internal/cli/client"
	"doorbuster/internal/kit/problem"
)

func serve(t *testing.T, handler http.HandlerFunc) *client.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return client.New(server.URL+"/", "key")
}

func TestListFollowsCursorsAndKeepsTheQuery(t *testing.T) {
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"/things?kind=old&limit=1000":            `{"items": [1, 2], "next": "abc"}`,
			"/things?kind=old&limit=1000&cursor=abc": `{"items": [3], "next": null}`,
		}[r.RequestURI])
	})
	if got, err := client.List[int](t.Context(), api, "/things?kind=old"); err != nil || !slices.Equal(got, []int{1, 2, 3}) {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestOnlyTheAPIsOwnAnswerIsARefusal(t *testing.T) {
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprint(w, map[string]string{"/api": `{"reason": "overloaded", "detail": "later"}`, "/proxy": "<h1>No backend</h1>"}[r.URL.Path])
	})
	err := api.Do(t.Context(), http.MethodGet, "/api", nil, nil)
	want := problem.Error{Reason: problem.Overloaded, Detail: "later", RetryAfter: 2 * time.Second}
	if refusal, ok := errors.AsType[*problem.Error](err); !ok || !reflect.DeepEqual(*refusal, want) {
		t.Errorf("got %#v, want %#v", err, want)
	}
	if err := api.Do(t.Context(), http.MethodGet, "/proxy", nil, nil); err == nil || problem.ReasonOf(err) != "" {
		t.Errorf("a proxy's page gave %#v, want a fault", err)
	}
}
