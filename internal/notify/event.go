package notify

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/ledger/points"
)

// Cursor is a place in the feed: just before the entry with that index, in the
// row at that position. It means the same on every instance. Zero is no place.
type Cursor struct{ Row, Index int64 }

// beyond returns the place after all of a row.
func beyond(position int64) Cursor { return Cursor{Row: position + 1} }

// ParseCursor reads an event's id. An empty one gives zero.
func ParseCursor(id string) (Cursor, error) {
	if id == "" {
		return Cursor{}, nil
	}
	first, second, _ := strings.Cut(id, "-")
	row, rowErr := strconv.ParseInt(first, 10, 64)
	index, indexErr := strconv.ParseInt(second, 10, 64)
	if rowErr != nil || indexErr != nil || row < 1 || index < 0 {
		return Cursor{}, problem.New(problem.Invalid, "%.40q is not the id of an event; pass the last one that the stream gave, unchanged", id)
	}
	return Cursor{row, index}, nil
}

func (c Cursor) String() string { return fmt.Sprintf("%d-%d", c.Row, c.Index) }

func (c Cursor) before(d Cursor) bool { return c.Row < d.Row || c.Row == d.Row && c.Index < d.Index }

// Event is one thing that a stream tells. At most one of Claim, Notice, Entry, Points and Reset
// is set; with none, it only says how far the stream has come.
type Event struct {
	ID     Cursor // where to resume after it
	Claim  *ledger.Claim
	Notice *Notice
	Entry  *entry.Change
	Points bool // the shop has changed the balance
	Reset  bool // events were missed and cannot be replayed
}

// eventsIn yields the events in a row of the feed, for the users that have an entry in wanted.
func eventsIn[V any](row feed.Row, wanted map[string]V) iter.Seq2[V, Event] {
	return func(yield func(V, Event) bool) {
		id := Cursor{Row: row.Position}
		for c := range ledger.ClaimChanges(row) {
			id.Index++
			if to, ok := wanted[c.User]; ok && !yield(to, claimEvent(id, c)) {
				return
			}
		}
		for _, c := range entry.Changes(row) {
			id.Index++
			if to, ok := wanted[c.User]; ok && !yield(to, Event{ID: id, Entry: new(c)}) {
				return
			}
		}
		if to, ok := wanted[string(row.Payload)]; ok && row.Topic == points.Topic && !yield(to, Event{ID: Cursor{row.Position, 1}, Points: true}) {
			return
		}
		for n := range noticesIn(row) {
			id.Index++
			if to, ok := wanted[n.User]; ok && !yield(to, Event{ID: id, Notice: new(n)}) {
				return
			}
		}
	}
}

// claimEvent has the claim as the change left it, so far without a code.
func claimEvent(id Cursor, c ledger.ClaimChange) Event {
	return Event{ID: id, Claim: &ledger.Claim{
		ID: c.ID, Coupon: c.Coupon, User: c.User, Status: c.Status, Reason: c.Reason,
		ClaimedAt: c.ClaimedAt, ExpiresAt: c.ExpiresAt, OrderRef: c.OrderRef, OrderID: c.OrderID, Quantity: c.Quantity,
	}}
}
