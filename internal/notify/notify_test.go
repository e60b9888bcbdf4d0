package notify

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// instance is an API's streams. It hears the feed only when the test says so.
type instance struct {
	*Streams
	t    *testing.T
	db   *pgxpool.Pool
	tail *feed.Tail
}

func newInstance(t *testing.T) *instance {
	t.Helper()
	in := &instance{t: t, db: testbed.Postgres(t).Pool}
	var err error
	in.Streams, err = NewStreams(t.Context(), in.db, 100)
	in.must(err)
	in.tail, err = feed.NewTail(t.Context(), in.db, in.Hear)
	in.must(err)
	return in
}

func (in *instance) must(err error) {
	in.t.Helper()
	if err != nil {
		in.t.Fatal(err)
	}
}

func (in *instance) exec(sql string, args ...any) {
	in.t.Helper()
	_, err := in.db.Exec(in.t.Context(), sql, args...)
	in.must(err)
}

func (in *instance) send(notices ...Notice) {
	in.t.Helper()
	in.must(store.Tx(in.t.Context(), in.db, func(tx pgx.Tx) error { return Send(in.t.Context(), tx, notices) }))
}

func (in *instance) hear() {
	_, err := in.tail.Pass(in.t.Context())
	in.must(err)
}

func (in *instance) open(user string, from Cursor) *Stream {
	s, err := in.Open(in.t.Context(), user, from)
	in.must(err)
	in.t.Cleanup(s.Close)
	return s
}

// wantNext takes the texts of the next events, with "-" for one that has only an id.
func (in *instance) wantNext(s *Stream, want string) []Event {
	in.t.Helper()
	events, err := s.Next()
	in.must(err)
	var got []string
	for _, e := range events {
		switch {
		case e.Notice != nil:
			got = append(got, e.Notice.Text)
		case e.Reset:
			got = append(got, "reset")
		default:
			got = append(got, "-")
		}
	}
	if strings.Join(got, " ") != want {
		in.t.Fatalf("the stream told %q, want %q", got, want)
	}
	return events
}

func say(user, text string) Notice { return Notice{User: user, Text: text} }

func TestNoticeWithAKeyIsSentOncePerUser(t *testing.T) {
	t.Parallel()
	in := newInstance(t)
	s := in.open("ann", Cursor{})
	keyed := Notice{User: "ann", Key: "k", Text: "keyed"}
	in.send(Notice{User: "bob", Key: "k"}, keyed, keyed, say("ann", "plain"))
	in.send(keyed, say("ann", "plain"))
	in.hear()
	in.wantNext(s, "keyed plain plain")

	in.exec(`UPDATE notices SET created_at = now() - $1::interval WHERE key = 'k'`, retention+time.Hour)
	inbox := NewInbox(in.db)
	_, err := inbox.Prune(t.Context())
	in.must(err)
	if left, err := inbox.List(t.Context(), "ann", page.Request{}); err != nil || len(left.Items) != 2 || left.Unread != 2 {
		t.Fatalf("after pruning the inbox is %+v: %v", left, err)
	}
}

func TestResumingTellsEachEventOnceThoughTheInstanceLags(t *testing.T) {
	t.Parallel()
	in := newInstance(t)
	start := in.wantNext(in.open("ann", Cursor{}), "-")[0].ID
	in.send(say("ann", "a"), say("bob", "x"), say("ann", "b"))
	in.send(say("ann", "c"))
	told := in.wantNext(in.open("ann", start), "a b c")

	midRow, ahead := in.open("ann", told[0].ID), in.open("ann", told[2].ID)
	if id := in.wantNext(ahead, "-")[0].ID; id != told[2].ID {
		t.Fatalf("a stream went from %s to %s", told[2].ID, id)
	}
	in.send(say("ann", "d"))
	in.hear()
	in.wantNext(midRow, "b c d")
	in.wantNext(ahead, "d")
}

func TestStreamThatCannotBeReplayedIsResetAndGoesOn(t *testing.T) {
	t.Parallel()
	in := newInstance(t)
	in.send(say("ann", "pruned"))
	in.send(slices.Repeat([]Notice{say("bob", "x")}, maxBacklog+1)...)
	in.hear()
	in.exec(`DELETE FROM feed WHERE position = 1`)
	streams := []*Stream{in.open("ann", Cursor{Row: 1}), in.open("ann", Cursor{Row: 99}), in.open("bob", Cursor{Row: 2})}
	in.send(say("ann", "next"), say("bob", "next"))
	in.hear()
	for _, s := range streams {
		in.wantNext(s, "reset next")
	}

	in.exec(`UPDATE feed SET position = position + $1 WHERE position = 3`, replayReach)
	in.wantNext(in.open("ann", Cursor{Row: 2}), "reset")
}

func TestSlowReaderIsDroppedAndOthersAreNot(t *testing.T) {
	t.Parallel()
	in := newInstance(t)
	slow, quick := in.open("ann", Cursor{}), in.open("ann", Cursor{})
	for _, n := range []int{maxBacklog, 2} {
		in.send(slices.Repeat([]Notice{say("ann", "x")}, n)...)
		in.hear()
		in.wantNext(quick, "x"+strings.Repeat(" x", n-1))
	}
	if events, err := slow.Next(); err == nil || in.count != 1 {
		t.Fatalf("the slow reader was told %d events, and %d streams are open", len(events), in.count)
	}
}

func TestUsersOldestStreamMakesRoom(t *testing.T) {
	t.Parallel()
	in := newInstance(t)
	var streams []*Stream
	for range maxPerUser + 1 {
		streams = append(streams, in.open("ann", Cursor{}))
	}
	for i, s := range streams {
		if _, err := s.Next(); (err != nil) != (i == 0) {
			t.Errorf("stream %d: %v", i, err)
		}
		s.Close()
	}
	if in.count != 0 || len(in.byUser) != 0 {
		t.Fatalf("%d streams of %d users are left", in.count, len(in.byUser))
	}
}

func TestTicketIsGoodBrieflyAndOnlyWhereItWasIssued(t *testing.T) {
	ours, theirs := Tickets{key: []byte("ours")}, Tickets{key: []byte("theirs")}
	for _, c := range []struct {
		issuer Tickets
		age    time.Duration
		want   string
	}{{ours, 0, "ann"}, {ours, ticketLife + time.Second, string(problem.Unauthenticated)}, {theirs, 0, string(problem.Unauthenticated)}} {
		ticket, err := c.issuer.Issue("ann", time.Now().Add(-c.age))
		if err != nil {
			t.Fatal(err)
		}
		if user, err := ours.UserOf(ticket.Ticket); fmt.Sprint(user, problem.ReasonOf(err)) != c.want {
			t.Errorf("a ticket of %s, %s old: got %q and %v", c.issuer.key, c.age, user, err)
		}
	}
}
