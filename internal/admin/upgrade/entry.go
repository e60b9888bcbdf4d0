package upgrade

import (
	"encoding/json"
	"time"

	"doorbuster/internal/kit/wire"
	"doorbuster/internal/stock"
)

const (
	oldEntryFormat = 1
	oldGrantLimit  = 255
	oldDigestSize  = 16
)

// oldEntry is a queue entry of format 1 or 2, as one of this build's.
type oldEntry struct {
	stock.Entry
	shown bool // its codes went out with the first answer
}

// parseOldEntry reads a release or a barrier only as far as its kind. Of bytes that
// no earlier build could read either, only Raw is set.
func parseOldEntry(raw string) oldEntry {
	var e oldEntry
	unreadable := oldEntry{Entry: stock.Entry{Raw: raw}}
	r := wire.NewReader(raw)
	format, kind := r.Byte(), r.Byte()
	e.Kind, e.Sequence, e.At = stock.Kind(kind), r.Int(6), time.UnixMilli(r.Int(6)).UTC()
	e.Shard, e.Generation = stock.Shard{Coupon: r.Text(1), Index: int(r.Int(1))}, r.Int(4)
	if format != oldEntryFormat || r.Err() != nil {
		return unreadable
	}
	if kind == 'r' || kind == 'b' {
		return e
	}
	ok := kind == 'c' || kind == 'C' && e.readConditions(r.Text(2))
	e.Kind = stock.Claims
	e.readClaims(r)
	_, err := stock.ParseEntry(e.Encode()) // which refuses what is not text
	if !ok || r.Err() != nil || err != nil {
		return unreadable
	}
	return e
}

// converted returns the entry for the drain, which makes a dead letter of an unreadable one.
func (e *oldEntry) converted() stock.Entry {
	if e.Kind == stock.Claims {
		e.Raw = e.Encode()
	}
	return e.Entry
}

func (e *oldEntry) readConditions(encoded string) (ok bool) {
	var c struct {
		Group    string      `json:"group"`
		ValidFor int64       `json:"valid_for_seconds"`
		Round    stock.Round `json:"round"`
	}
	err := json.Unmarshal([]byte(encoded), &c)
	e.Group, e.ValidForSeconds = c.Group, c.ValidFor
	if e.At.UnixMilli() < c.Round.Next { // a claim that was handed in may name a round that was over
		e.Round = c.Round
	}
	return err == nil
}

func (e *oldEntry) readClaims(r *wire.Reader) {
	e.shown, e.Limit, e.PointsCost, e.HoldSeconds = r.Bool(), int(r.Int(1)), r.Int(6), r.Int(4)
	for r.More() {
		var c stock.QueuedClaim
		r.Byte() // its slot, which the ledger now chooses
		c.Unit, c.User = r.Int(6), r.Text(1)
		r.Byte() // always 1
		c.Address, c.ID, c.Key = r.Int(8), r.Int(8), r.Text(1)
		if len(c.Key) > oldDigestSize { // zeros, and then the order for which a checkout made it
			c.Order = c.Key[oldDigestSize:]
			c.Key = stock.OrderKey(c.Order)
		}
		if e.Limit == oldGrantLimit {
			c.Flags = stock.Granted
		}
		e.Claims, e.Spans = append(e.Claims, c), append(e.Spans, stock.Span{First: c.Unit, Count: 1})
	}
}
