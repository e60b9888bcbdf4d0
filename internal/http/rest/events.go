package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/auth/guest"
	"doorbuster/internal/notify"
)

const (
	eventStreamType = "text/event-stream"
	// farewell is how long a write may still take once its stream is over.
	farewell = time.Second
)

func (a *api) eventRoute() {
	o := op("stream-my-events", "GET /v1/me/events", "Follow the user's claims and notices, as server-sent events")
	o.Parameters = []*huma.Param{
		textParam("query", "ticket", "In place of the Authorization header.", false),
		textParam("header", "Last-Event-ID", "Resume after this event.", false),
		textParam("query", "last_event_id", "In place of Last-Event-ID.", false),
	}
	o.Responses = map[string]*huma.Response{"200": {
		Description: "Events named claim, entry, notice, points and reset",
		Content:     map[string]*huma.MediaType{eventStreamType: {Schema: &huma.Schema{Type: huma.TypeString}}},
	}}
	a.plainRoute(userOrGuest, o, a.streamEvents)
}

func (a *api) streamEvents(w http.ResponseWriter, r *http.Request) {
	stream, who, err := a.openStream(w, r)
	if err != nil {
		a.refuse(w, r, err)
		return
	}
	defer stream.Close()
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("Cache-Control", "no-store, no-transform")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	w.Header().Set("Connection", "close")     // no later request may inherit the deadline below
	control := http.NewResponseController(w)
	defer interruptAtEnd(stream, control)()
	next := a.shownStream(r.Context(), who.Visitor, stream)
	for {
		_ = control.SetWriteDeadline(time.Now().Add(2 * stallTimeout)) // Next returns within a heartbeat
		events, err := next()
		if err != nil {
			return // the reader reconnects, and resumes
		}
		if _, err := w.Write(frames(events)); err != nil || control.Flush() != nil {
			return
		}
	}
}

// interruptAtEnd keeps a reader that has stopped reading from holding on to a
// stream that is over. Call release before the handler returns.
func interruptAtEnd(stream *notify.Stream, control *http.ResponseController) (release func()) {
	hurry := func() { _ = control.SetWriteDeadline(time.Now().Add(farewell)) }
	done := make(chan struct{})
	stop := stream.OnEnd(func() {
		hurry()
		close(done)
	})
	return func() {
		if !stop() {
			<-done
		}
		hurry() // the server has yet to write the end of the body
	}
}

// openStream counts as a request in flight only while it runs: streams have a bound of their own.
func (a *api) openStream(w http.ResponseWriter, r *http.Request) (stream *notify.Stream, who Identity, err error) {
	query := r.URL.Query()
	needs := userOrGuest
	if query.Has("ticket") {
		needs = anybody
	}
	if who, err = a.admit(w, r, needs); err != nil {
		return nil, who, err
	}
	defer a.Guard.leave(needs)
	if needs == anybody {
		ticket, userOf := query.Get("ticket"), a.Tickets.UserOf
		if who.Guest = guest.Owns(ticket); who.Guest {
			userOf = a.Guard.Guests.UserOfTicket
		}
		if who.User, err = userOf(ticket); err != nil {
			return nil, who, err
		}
		if err := a.Guard.throttle(w, who.Visitor); err != nil {
			return nil, who, err
		}
	}
	// A browser reconnects to the same URL, so its header is newer than the parameter.
	from, err := notify.ParseCursor(cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("last_event_id")))
	if err != nil {
		return nil, who, err
	}
	stream, err = a.Streams.Open(r.Context(), who.User, from)
	return stream, who, err
}

// frames lays events out for an EventSource. One without data moves its last
// event id and fires no listener.
func frames(events []notify.Event) []byte {
	var b bytes.Buffer
	for _, e := range events {
		fmt.Fprintf(&b, "id: %s\n", e.ID)
		switch {
		case e.Claim != nil:
			frameData(&b, "claim", e.Claim)
		case e.Notice != nil:
			frameData(&b, "notice", e.Notice)
		case e.Entry != nil:
			frameData(&b, "entry", e.Entry)
		case e.Points:
			frameData(&b, "points", struct{}{})
		case e.Reset:
			frameData(&b, "reset", struct{}{})
		}
		b.WriteByte('\n')
	}
	return b.Bytes()
}

func frameData[T any](b *bytes.Buffer, name string, data T) {
	encoded, err := json.Marshal(data)
	if err != nil { // the client then reads what it has missed
		name, encoded = "reset", []byte("{}")
	}
	fmt.Fprintf(b, "event: %s\ndata: %s\n", name, encoded)
}
