//go:build upgrade

package upgrade

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
)

// stream is a user's open event stream. The client's timeout bounds every read.
type stream struct {
	t     *testing.T
	body  io.Closer
	lines *bufio.Scanner
}

// openStream starts from now if lastID is empty.
func openStream(t *testing.T, api *rig.API, user, lastID string) *stream {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, api.URL+"/v1/me/events", nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+rig.Token(user))
	if lastID != "" {
		request.Header.Set("Last-Event-ID", lastID)
	}
	response, err := api.Client.Do(request) //nolint:bodyclose // the stream owns it
	if err != nil {
		t.Fatal(err)
	}
	if response.StatusCode != http.StatusOK {
		t.Fatalf("the stream was answered with %s", response.Status)
	}
	return &stream{t: t, body: response.Body, lines: bufio.NewScanner(response.Body)}
}

func (s *stream) close() { _ = s.body.Close() }

// want checks that the next event tells of that claim in that status, and returns the event's id.
func (s *stream) want(want claim, status string) string {
	s.t.Helper()
	want.Status = status
	fields := s.next()
	var got claim
	err := json.Unmarshal([]byte(fields["data"]), &got)
	if err != nil || fields["event"] != "claim" || got != want {
		s.t.Fatalf("the stream told %v, want the claim %+v", fields, want)
	}
	return fields["id"]
}

// next returns the fields of the next event. It passes over ids that come alone.
func (s *stream) next() map[string]string {
	s.t.Helper()
	fields := make(map[string]string)
	for s.lines.Scan() {
		line := s.lines.Text()
		if line == "" && fields["event"] != "" {
			return fields
		}
		name, value, _ := strings.Cut(line, ": ")
		fields[name] = value
	}
	s.t.Fatalf("the stream ended: %v", s.lines.Err())
	return nil
}
