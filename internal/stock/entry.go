package stock

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"doorbuster/internal/kit/wire"
)

// entryFormat starts every queue entry. docs/formats.md gives the layout.
const entryFormat = 1

// Kind says what a queue entry is.
type Kind byte

// The kinds.
const (
	Claims  Kind = 'c' // units given out in one call
	Release Kind = 'r' // units on their way to another shard
	Barrier Kind = 'b' // once drained, proves that all before it is in the ledger

	conditional Kind = 'C' // Claims with Conditions, as stored
)

// Entry is one element of a lane's queue.
type Entry struct {
	Raw        string
	Kind       Kind
	Sequence   int64
	At         time.Time
	Shard      Shard
	Generation int64

	// For Claims: the terms at that moment, and the claims.
	Shown       bool
	Limit       int
	PointsCost  int64
	HoldSeconds int64
	Conditions
	Claims []QueuedClaim

	// For Release.
	Receiver int
	Spans    []Span

	// For Barrier.
	Token string
}

// Conditions are the further terms of an entry's claims, for the ledger to enforce.
type Conditions struct {
	Group    string `json:"group,omitzero"`
	ValidFor int64  `json:"valid_for_seconds,omitzero"`
	Round    Round  `json:"round,omitzero"`
	Expiring bool   `json:"expiring,omitzero"` // codes have a last day of their own
}

func (c Conditions) kind() Kind {
	if c == (Conditions{}) {
		return Claims
	}
	return conditional
}

// QueuedClaim is a claim on its way to the ledger.
type QueuedClaim struct {
	ID      int64
	Unit    int64
	Slot    int
	Address int64 // a hash; zero unless the coupon caps addresses
	User    string
	Key     string
}

func appendOrigin(b []byte, shard Shard, generation int64) []byte {
	b = wire.AppendString(b, 1, shard.Coupon)
	b = wire.AppendInt(b, 1, int64(shard.Index))
	return wire.AppendInt(b, 4, generation)
}

// claimsHead returns what follows the time in a claims entry, up to the claims.
func claimsHead(shard Shard, t Terms, c Conditions) []byte {
	b := appendOrigin(nil, shard, t.Generation)
	if c.kind() == conditional {
		encoded, _ := json.Marshal(c) //nolint:errchkjson // a string and numbers
		b = wire.AppendString(b, 2, string(encoded))
	}
	b = wire.AppendBool(b, t.showsCode())
	b = wire.AppendInt(b, 1, int64(t.Limit))
	b = wire.AppendInt(b, 6, t.PointsCost)
	return wire.AppendInt(b, 4, t.HoldSeconds)
}

func barrierEntry(token string, at time.Time) []byte {
	b := wire.AppendInt([]byte{entryFormat, byte(Barrier)}, 6, 0)
	b = wire.AppendInt(b, 6, at.UnixMilli())
	return wire.AppendString(appendOrigin(b, Shard{}, 0), 1, token)
}

// ParseEntry reads an element of a queue. On an error only Raw is set.
func ParseEntry(raw string) (Entry, error) {
	r := wire.NewReader(raw)
	if format := r.Byte(); format != entryFormat {
		return Entry{Raw: raw}, fmt.Errorf("unknown entry format %d", format)
	}
	e := Entry{
		Raw:        raw,
		Kind:       Kind(r.Byte()),
		Sequence:   r.Int(6),
		At:         time.UnixMilli(r.Int(6)).UTC(),
		Shard:      Shard{Coupon: r.Text(1), Index: int(r.Int(1))},
		Generation: r.Int(4),
	}
	if err := errors.Join(e.readBody(r), r.Err()); err != nil {
		return Entry{Raw: raw}, err
	}
	return e, nil
}

func (e *Entry) readBody(r *wire.Reader) error {
	if !storable(e.Shard.Coupon) {
		return errors.New("the coupon id is not text")
	}
	switch e.Kind {
	case Claims:
		return e.readClaims(r)
	case conditional:
		e.Kind = Claims
		return errors.Join(json.Unmarshal([]byte(r.Text(2)), &e.Conditions), e.readClaims(r))
	case Release:
		e.Receiver = int(r.Int(1))
		for r.More() {
			e.Spans = append(e.Spans, readSpan(r))
		}
	case Barrier:
		e.Token = r.Text(1)
	default:
		return fmt.Errorf("unknown entry kind %q", byte(e.Kind))
	}
	return nil
}

func (e *Entry) readClaims(r *wire.Reader) error {
	const smallestClaim = 27
	e.Shown, e.Limit, e.PointsCost, e.HoldSeconds = r.Bool(), int(r.Int(1)), r.Int(6), r.Int(4)
	e.Claims = make([]QueuedClaim, 0, len(e.Raw)/smallestClaim)
	for r.More() {
		c := QueuedClaim{Slot: int(r.Int(1)), Unit: r.Int(6), User: r.Text(1)}
		r.Byte() // the ticket's "may take"
		c.Address, c.ID, c.Key = r.Int(8), r.Int(8), r.Text(1)
		if !storable(c.User) {
			return errors.New("a user id is not text")
		}
		e.Claims = append(e.Claims, c)
	}
	return nil
}

// storable reports whether PostgreSQL takes s as text.
func storable(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
