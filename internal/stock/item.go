package stock

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"doorbuster/internal/kit/wire"
)

// itemFormat starts every queue item; shared.lua knows it too. docs/contributing/formats.md gives the layout.
const itemFormat = 3

// Kind says what a queue item is.
type Kind byte

// The kinds.
const (
	Claims  Kind = 'c' // units proposed in one call
	Release Kind = 'r' // units on their way to another shard
	Barrier Kind = 'b' // once it is drained, every earlier item of its queue is in the ledger
)

// Item is one element of a lane's queue.
type Item struct {
	Raw        string
	Kind       Kind
	Sequence   int64 // the item's number among those of its shard and generation
	At         time.Time
	Op         int64 // the last op that the shard had applied when it made the item
	Shard      Shard
	Generation int64
	Spans      []Span // the units that it took from the shard

	// For the kind Claims. The first claim has the first unit of Spans, and so on.
	Conditions
	Claims []QueuedClaim

	// For Release.
	Receiver int
	Number   int64 // the release's number among those of its shard

	// For Barrier.
	Token string
}

// Conditions are the terms under which an item's claims were made, for the ledger to enforce.
type Conditions struct {
	Limit           int
	PerIPLimit      int // zero for none
	PointsCost      int64
	HoldSeconds     int64
	ValidForSeconds int64
	Round           Round
	Group           string
}

// QueuedClaim is a claim on its way to the ledger. Each claim of an order has a ticket of its own here, without Others.
type QueuedClaim struct {
	Ticket
	Unit    int64
	OrderID int64 // the id of the first claim of its order; zero for a lone claim
}

// Encode returns the item as a script would have queued it.
func (it *Item) Encode() string {
	b := []byte{itemFormat, byte(it.Kind)}
	b = wire.AppendInt(b, 6, it.Sequence)
	b = wire.AppendInt(b, 6, it.At.UnixMilli())
	b = wire.AppendInt(b, 6, it.Op)
	var spans []byte
	for _, span := range it.Spans {
		spans = span.appendTo(spans)
	}
	b = wire.AppendString(it.appendConstant(b), 2, string(spans))
	for rest := it.Claims; len(rest) > 0; {
		t := ticketOf(rest)
		b, rest = t.appendTo(b), rest[t.Quantity():]
	}
	return string(b)
}

// appendConstant appends the part of an item that Go encodes in advance, and that a script only copies.
func (it *Item) appendConstant(b []byte) []byte {
	b = wire.AppendString(b, 1, it.Shard.Coupon)
	b = wire.AppendInt(b, 1, int64(it.Shard.Index))
	b = wire.AppendInt(b, 4, it.Generation)
	switch it.Kind {
	case Claims:
		b = it.Conditions.appendTo(b)
	case Release:
		b = wire.AppendInt(wire.AppendInt(b, 1, int64(it.Receiver)), 4, it.Number)
	case Barrier:
		b = wire.AppendString(b, 1, it.Token)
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

// ParseItem reads an element of a queue. On an error only Raw is set.
func ParseItem(raw string) (Item, error) {
	r := wire.NewReader(raw)
	if format := r.Byte(); format != itemFormat {
		return Item{Raw: raw}, fmt.Errorf("unknown item format %d", format)
	}
	it := Item{
		Raw: raw, Kind: Kind(r.Byte()), Sequence: r.Int(6), At: readTime(r), Op: r.Int(6),
		Shard: Shard{Coupon: r.Text(1), Index: int(r.Int(1))}, Generation: r.Int(4),
	}
	if err := errors.Join(it.readBody(r), r.Err()); err != nil {
		return Item{Raw: raw}, err
	}
	return it, nil
}

func (it *Item) readBody(r *wire.Reader) error {
	switch it.Kind {
	case Claims:
		it.Conditions = readConditions(r)
	case Release:
		it.Receiver, it.Number = int(r.Int(1)), r.Int(4)
	case Barrier:
		it.Token = r.Text(1)
	default:
		return fmt.Errorf("unknown item kind %q", byte(it.Kind))
	}
	if !storable(it.Shard.Coupon + it.Group + it.Token) {
		return errors.New("the coupon id, the group or the token is not text")
	}
	spans := wire.NewReader(r.Text(2))
	for spans.More() {
		it.Spans = append(it.Spans, readSpan(spans))
	}
	if it.Kind == Claims {
		if err := it.readClaims(r); err != nil {
			return err
		}
	}
	if r.More() {
		return errors.New("the item goes on after its end")
	}
	return spans.Err()
}

func (it *Item) readClaims(r *wire.Reader) error {
	const smallestTicket = 21
	it.Claims = make([]QueuedClaim, 0, len(it.Raw)/smallestTicket)
	var t Ticket
	index := 0 // of the next claim among its ticket's
	for _, span := range it.Spans {
		for unit := span.First; unit <= span.Last() && r.Err() == nil; unit++ {
			if index == 0 {
				t = readTicket(r)
				if err := t.check(); err != nil {
					return err
				}
			}
			it.Claims, index = append(it.Claims, t.claimAt(index, unit)), (index+1)%t.Quantity()
		}
	}
	if index > 0 {
		return errors.New("an order lacks some of its units")
	}
	return nil
}

func (t *Ticket) check() error {
	switch {
	case !storable(t.User) || !storable(t.Order) || !storable(t.Checkout.By+t.Checkout.Currency+t.Checkout.Store):
		return errors.New("a user id or an order is not text")
	case len(t.Others) > 0 && (len(t.Key) != digestSize || t.Quantity() > MaxQuantity):
		return errors.New("an order has no key, or too many units")
	}
	return nil
}

// storable reports whether PostgreSQL takes s as text.
func storable(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
