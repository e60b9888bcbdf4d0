package upgrade

import (
	"encoding/json"
	"time"

	"doorbuster/internal/kit/wire"
	"doorbuster/internal/stock"
)

const (
	oldItemFormat = 1
	oldGrantLimit = 255
	oldDigestSize = 16
)

// oldItem is a queue item of format 1 or 2, as one of this build's.
type oldItem struct {
	stock.Item
	shown bool // its codes went out with the first answer
}

// parseOldItem reads a release or a barrier only as far as its kind. Of bytes that
// no earlier build could read either, only Raw is set.
func parseOldItem(raw string) oldItem {
	var it oldItem
	unreadable := oldItem{Item: stock.Item{Raw: raw}}
	r := wire.NewReader(raw)
	format, kind := r.Byte(), r.Byte()
	it.Kind, it.Sequence, it.At = stock.Kind(kind), r.Int(6), time.UnixMilli(r.Int(6)).UTC()
	it.Shard, it.Generation = stock.Shard{Coupon: r.Text(1), Index: int(r.Int(1))}, r.Int(4)
	if format != oldItemFormat || r.Err() != nil {
		return unreadable
	}
	if kind == 'r' || kind == 'b' {
		return it
	}
	ok := kind == 'c' || kind == 'C' && it.readConditions(r.Text(2))
	it.Kind = stock.Claims
	it.readClaims(r)
	_, err := stock.ParseItem(it.Encode()) // which refuses what is not text
	if !ok || r.Err() != nil || err != nil {
		return unreadable
	}
	return it
}

// converted returns the item for the drain, which makes a dead letter of an unreadable one.
func (it *oldItem) converted() stock.Item {
	if it.Kind == stock.Claims {
		it.Raw = it.Encode()
	}
	return it.Item
}

func (it *oldItem) readConditions(encoded string) (ok bool) {
	var c struct {
		Group    string      `json:"group"`
		ValidFor int64       `json:"valid_for_seconds"`
		Round    stock.Round `json:"round"`
	}
	err := json.Unmarshal([]byte(encoded), &c)
	it.Group, it.ValidForSeconds = c.Group, c.ValidFor
	if it.At.UnixMilli() < c.Round.Next { // a claim that was handed in may name a round that was over
		it.Round = c.Round
	}
	return err == nil
}

func (it *oldItem) readClaims(r *wire.Reader) {
	it.shown, it.Limit, it.PointsCost, it.HoldSeconds = r.Bool(), int(r.Int(1)), r.Int(6), r.Int(4)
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
		if it.Limit == oldGrantLimit {
			c.Flags = stock.Granted
		}
		it.Claims, it.Spans = append(it.Claims, c), append(it.Spans, stock.Span{First: c.Unit, Count: 1})
	}
}
