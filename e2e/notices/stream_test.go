package notices

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/ledger"
	"doorbuster/internal/notify"
	"doorbuster/internal/testbed"
)

const eventsPath = "/v1/me/events"

// stream reads events as a browser would.
type stream struct {
	t      *testing.T
	lines  *bufio.Scanner
	lastID string
	close  func()
}

// open returns once the server has said where the stream stands. headers are names and values in turn.
func open(t *testing.T, api *rig.API, query string, headers ...string) *stream {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, api.URL+eventsPath+query, nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := api.Client.Do(request) //nolint:bodyclose // the stream's close does
	if err != nil {
		t.Fatal(err)
	}
	s := &stream{t: t, lines: bufio.NewScanner(response.Body), close: func() { response.Body.Close() }}
	t.Cleanup(s.close)
	if kind := response.Header.Get("Content-Type"); response.StatusCode != http.StatusOK || kind != "text/event-stream" {
		t.Fatalf("the stream answered %d, as %s", response.StatusCode, kind)
	}
	s.lines.Scan()
	s.lastID = strings.TrimPrefix(s.lines.Text(), "id: ")
	return s
}

func openAs(t *testing.T, api *rig.API, user string) *stream {
	t.Helper()
	return open(t, api, "", "Authorization", "Bearer "+rig.Token(user))
}

// want reads the next events, each given as its name, coupon, status or kind, and code.
func (s *stream) want(events ...string) {
	s.t.Helper()
	var got []string
	var name string
	for len(got) < len(events) && s.lines.Scan() {
		switch field, value, _ := strings.Cut(s.lines.Text(), ": "); field {
		case "id":
			s.lastID = value
		case "event":
			name = value
		case "data":
			var data struct {
				Coupon             string `json:"coupon_id"`
				Status, Kind, Code string
			}
			if err := json.Unmarshal([]byte(value), &data); err != nil {
				s.t.Fatal(err)
			}
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s%s %s", name, data.Coupon, data.Status, data.Kind, data.Code)))
		}
	}
	wantList(s.t, got, events...)
}

func TestStreamTellsEachChangeAndResumesOnAnotherInstance(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	first, second := site.Serve(), site.Serve()
	site.Work()
	first.Sale("tv", `"hold_seconds": 600`, 5)
	first.Sale("mug", "", 5)

	ticket := rig.As[notify.Ticket](first.Shopper("ann").Post(eventsPath+"/tickets", "").Want(http.StatusCreated)).Ticket
	live := open(t, second, "?ticket="+ticket)
	start := live.lastID
	claim(first, "bob", "tv")
	order := claim(first, "ann", "tv")
	live.want("claim tv held")
	live.close()

	act(first, order, "pay", "")
	claim(first, "ann", "mug")
	resumed := open(t, first, "?ticket="+ticket+"&last_event_id="+start, "Last-Event-ID", live.lastID)
	resumed.want("claim tv confirmed TV-1", "claim mug confirmed MUG-0")
	second.Service().Post("/v1/codes/redeem", `{"code": "TV-1", "order_ref": "o1"}`).Want(http.StatusOK)
	resumed.want("claim tv redeemed TV-1")

	// The code is known by now, but was not at the first event.
	open(t, second, "?ticket="+ticket+"&last_event_id="+start).want("claim tv held", "claim tv confirmed TV-1")
	open(t, second, "?ticket="+ticket+"&last_event_id=999999-0").want("reset")

	first.Bearer(ticket).Get("/v1/me/claims").Refused(http.StatusUnauthorized, "unauthenticated")
	first.Anybody().Get(eventsPath+"?ticket="+rig.Token("ann")).Refused(http.StatusUnauthorized, "unauthenticated")
	first.Anybody().Get(eventsPath).Refused(http.StatusUnauthorized, "unauthenticated")
	first.Shopper("ann").Get(eventsPath+"?last_event_id=soon").Refused(http.StatusUnprocessableEntity, "invalid")
}

func TestExpiryAndRejectionReachTheStreamAndStayInTheInbox(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	api.Sale("tv", `"hold_seconds": 1`, 1)
	api.Sale("mug", "", 1)
	ann, live := api.Shopper("ann"), openAs(t, api, "ann")

	// A claim that is still queued when its generation is replaced is lost.
	release := site.BlockDrains()
	lost := rig.As[ledger.Claim](ann.Claim("mug").Want(http.StatusAccepted))
	if _, err := site.DB.Pool.Exec(t.Context(), `UPDATE layouts SET generation = generation + 1 WHERE coupon_id = 'mug'`); err != nil {
		t.Fatal(err)
	}
	release()
	site.Work()
	live.want("claim mug rejected", "notice mug claim.rejected")
	order := claim(api, "ann", "tv")
	live.want("claim tv held", "claim tv expired", "notice tv claim.expired")

	newest := rig.As[notify.InboxPage](ann.Get("/v1/me/inbox?limit=1").Want(http.StatusOK))
	if n := newest.Items[0]; newest.Unread != 2 || n.Claim != order.ID || n.Read || !strings.Contains(n.Text, "“tv”") {
		t.Fatalf("the first page is %+v", newest)
	}
	if older := rig.As[notify.InboxPage](ann.Get("/v1/me/inbox?cursor=" + *newest.Next)); len(older.Items) != 1 || older.Items[0].Claim != lost.ID {
		t.Fatalf("the second page is %+v", older)
	}
	one := fmt.Sprintf(`{"ids": ["%d"]}`, newest.Items[0].ID)
	api.Shopper("bob").Post("/v1/me/inbox/read", one).Want(http.StatusOK)
	for _, step := range []struct {
		body   string
		unread int64
	}{{`{"ids": []}`, 2}, {one, 1}, {one, 1}, {"", 0}} {
		if got := rig.As[notify.Tally](ann.Post("/v1/me/inbox/read", step.body).Want(http.StatusOK)); got.Unread != step.unread {
			t.Fatalf("after %q, %d are unread, want %d", step.body, got.Unread, step.unread)
		}
	}
	if others := rig.As[notify.InboxPage](api.Shopper("bob").Get("/v1/me/inbox").Want(http.StatusOK)); len(others.Items) > 0 {
		t.Fatalf("another user sees %+v", others)
	}
}

func TestStreamsHaveABoundOfTheirOwn(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve(func(s *app.Settings) { s.MaxStreams, s.MaxInFlight = 3, 2 })
	api.Sale("mug", "", 1)
	leaving := openAs(t, api, "ann")
	openAs(t, api, "bob")
	openAs(t, api, "cat")
	api.Shopper("dan").Get(eventsPath).Refused(http.StatusServiceUnavailable, "overloaded")
	claim(api, "dan", "mug")

	leaving.close()
	testbed.Eventually(t, "a closed stream makes room", func() bool {
		request, _ := http.NewRequest(http.MethodGet, api.URL+eventsPath, nil)
		request.Header.Set("Authorization", "Bearer "+rig.Token("dan"))
		response, err := api.Client.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func TestShutdownEndsStreamsCleanly(t *testing.T) {
	t.Parallel()
	api := rig.New(t).StartAPI()
	live := openAs(t, api.API, "ann")
	api.Signal(syscall.SIGTERM)
	for live.lines.Scan() {
		t.Log(live.lines.Text())
	}
	if code := api.Wait(); code != 0 || live.lines.Err() != nil || strings.Contains(api.Output(), "cut off") {
		t.Fatalf("the API ended with %d, and the stream with %v", code, live.lines.Err())
	}
}
