package stock

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"doorbuster/internal/kit/wire"
)

// entryFormat starts every queue entry; shared.lua knows it too. docs/contributing/formats.md gives the layout.
const entryFormat = 3

// Kind says what a queue entry is.
type Kind byte

// The kinds.
const (
	Claims  Kind = 'c' // units proposed in one call
	Release Kind = 'r' // units on their way to another shard
	Barrier Kind = 'b' // once drained, proves that all before it is in the ledger
)

// Entry is one element of a lane's queue.
type Entry struct {
	Raw        string
	Kind       Kind
	Sequence   int64 // counts the shard's entries in its generation
	At         time.Time
	Op         int64 // the last that the shard had applied
	Shard      Shard
	Generation int64
	Spans      []Span // the units that it took from the shard

	// For Claims. They have the units of the spans, in order.
	Conditions
	Claims []QueuedClaim

	// For Release.
	Receiver int
	Number   int64 // counts the shard's releases

	// For Barrier.
	Token string
}

// Conditions are the terms under which an entry's claims were made, for the ledger to enforce.
type Conditions struct {
	Limit           int
	PerIPLimit      int // zero for none
	PointsCost      int64
	HoldSeconds     int64
	ValidForSeconds int64
	Round           Round
	Group           string
}

// QueuedClaim is a claim on its way to the ledger.
type QueuedClaim struct {
	Ticket
	Unit int64
}

// Encode returns the entry as a script would have queued it.
func (e *Entry) Encode() string {
	b := []byte{entryFormat, byte(e.Kind)}
	b = wire.AppendInt(b, 6, e.Sequence)
	b = wire.AppendInt(b, 6, e.At.UnixMilli())
	b = wire.AppendInt(b, 6, e.Op)
	var spans []byte
	for _, span := range e.Spans {
		spans = span.appendTo(spans)
	}
	b = wire.AppendString(e.appendConstant(b), 2, string(spans))
	for i := range e.Claims {
		b = e.Claims[i].appendTo(b)
	}
	return string(b)
}

// appendConstant appends the part of an entry that a script is given ready made.
func (e *Entry) appendConstant(b []byte) []byte {
	b = wire.AppendString(b, 1, e.Shard.Coupon)
	b = wire.AppendInt(b, 1, int64(e.Shard.Index))
	b = wire.AppendInt(b, 4, e.Generation)
	switch e.Kind {
	case Claims:
		b = e.Conditions.appendTo(b)
	case Release:
		b = wire.AppendInt(wire.AppendInt(b, 1, int64(e.Receiver)), 4, e.Number)
	case Barrier:
		b = wire.AppendString(b, 1, e.Token)
	}
	return b
}

func (c *Conditions) appendTo(b []byte) []byte {
	b = wire.AppendInt(b, 1, int64(c.Limit))
	b = wire.AppendInt(b, 4, int64(c.PerIPLimit))
	b = wire.AppendInt(b, 4, c.PointsCost)
	b = wire.AppendInt(b, 4, c.HoldSeconds)
	b = wire.AppendInt(b, 4, c.ValidForSeconds)
	b = wire.AppendInt(b, 6, c.Round.Start)
	b = wire.AppendInt(b, 6, c.Round.Next)
	b = wire.AppendInt(b, 6, c.Round.Allowance)
	b = wire.AppendInt(b, 1, int64(c.Round.Limit))
	return wire.AppendString(b, 2, c.Group)
}

func readConditions(r *wire.Reader) Conditions {
	return Conditions{
		Limit: int(r.Int(1)), PerIPLimit: int(r.Int(4)), PointsCost: r.Int(4), HoldSeconds: r.Int(4), ValidForSeconds: r.Int(4),
		Round: Round{Start: r.Int(6), Next: r.Int(6), Allowance: r.Int(6), Limit: int(r.Int(1))}, Group: r.Text(2),
	}
}

// ParseEntry reads an element of a queue. On an error only Raw is set.
func ParseEntry(raw string) (Entry, error) {
	r := wire.NewReader(raw)
	if format := r.Byte(); format != entryFormat {
		return Entry{Raw: raw}, fmt.Errorf("unknown entry format %d", format)
	}
	e := Entry{
		Raw: raw, Kind: Kind(r.Byte()), Sequence: r.Int(6), At: readTime(r), Op: r.Int(6),
		Shard: Shard{Coupon: r.Text(1), Index: int(r.Int(1))}, Generation: r.Int(4),
	}
	if err := errors.Join(e.readBody(r), r.Err()); err != nil {
		return Entry{Raw: raw}, err
	}
	return e, nil
}

func (e *Entry) readBody(r *wire.Reader) error {
	switch e.Kind {
	case Claims:
		e.Conditions = readConditions(r)
	case Release:
		e.Receiver, e.Number = int(r.Int(1)), r.Int(4)
	case Barrier:
		e.Token = r.Text(1)
	default:
		return fmt.Errorf("unknown entry kind %q", byte(e.Kind))
	}
	if !storable(e.Shard.Coupon + e.Group + e.Token) {
		return errors.New("the coupon id, the group or the token is not text")
	}
	spans := wire.NewReader(r.Text(2))
	for spans.More() {
		e.Spans = append(e.Spans, readSpan(spans))
	}
	if e.Kind == Claims {
		if err := e.readClaims(r); err != nil {
			return err
		}
	}
	if r.More() {
		return errors.New("the entry goes on after its end")
	}
	return spans.Err()
}

func (e *Entry) readClaims(r *wire.Reader) error {
	const smallestTicket = 21
	e.Claims = make([]QueuedClaim, 0, len(e.Raw)/smallestTicket)
	for _, span := range e.Spans {
		for unit := span.First; unit <= span.Last() && r.Err() == nil; unit++ {
			c := QueuedClaim{readTicket(r), unit}
			if !storable(c.User) || !storable(c.Order) {
				return errors.New("a user id or an order is not text")
			}
			e.Claims = append(e.Claims, c)
		}
	}
	return nil
}

// storable reports whether PostgreSQL takes s as text.
func storable(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
