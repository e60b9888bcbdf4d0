package coupon

import (
	"slices"
	"time"
)

// EventKind is something that the clock does to a coupon.
type EventKind string

// The kinds of event, in the order that they have when they fall on the same time.
const (
	EventEntriesOpen  EventKind = "entries_open"
	EventEarlyAccess  EventKind = "early_access"
	EventEntriesClose EventKind = "entries_close"
	EventOpens        EventKind = "opens"
	EventDraw         EventKind = "draw"
	EventRound        EventKind = "round"
	EventEnds         EventKind = "ends"
	EventCodesExpire  EventKind = "codes_expire"
)

// Event is something that will happen to a coupon unless it is edited.
type Event struct {
	Kind EventKind `json:"kind" enum:"entries_open,early_access,entries_close,opens,draw,round,ends,codes_expire"`
	At   time.Time `json:"at"`
}

// NextEvents returns what is still to come, the soonest first. Of the rounds it has only the next. Nothing opens after the sale's end.
func (c *Coupon) NextEvents(now time.Time, available, claimed int64) []Event {
	events := []Event{}
	add := func(kind EventKind, at, before *time.Time) {
		if at != nil && at.After(now) && inOrder(at, before) {
			events = append(events, Event{kind, at.UTC()})
		}
	}
	if end := c.End(); c.ArchivedAt == nil {
		add(EventEntriesOpen, c.EntriesOpenAt, end)
		add(EventEarlyAccess, c.EarlyStart(now), end)
		if c.Allocation == Raffle {
			add(EventEntriesClose, c.EntriesClose(), end)
		}
		switch {
		case HasDraw(c.Allocation):
			add(EventDraw, c.StartsAt, end)
		case c.Schedule != nil:
			add(EventRound, c.NextRound(now, available, claimed), end)
		default:
			add(EventOpens, c.StartsAt, end)
		}
		add(EventEnds, end, nil)
	}
	add(EventCodesExpire, c.ValidUntil, nil)
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	return events
}

// Revised returns the coupon as it would be with another definition, and stores nothing. claimed is as for [Coupon.CountRounds].
func (c *Coupon) Revised(d Definition, now time.Time, claimed int64) (Coupon, error) {
	next := *c
	next.Definition = d
	if err := next.normalize(); err != nil {
		return next, err
	}
	next.CountRounds(c, now, claimed)
	return next, nil
}
