package stock

import "doorbuster/internal/kit/wire"

// MaxQuantity is the most units that one request may take. It is also the highest limit that a coupon can give a user.
const MaxQuantity = 100

const (
	idSize = 8
	// orderKeySize is the size of the key of a claim in an order: its request's digest, its index, and the order's quantity.
	// A live claim thus tells which order it belongs to. claim.lua knows this too.
	orderKeySize = digestSize + 2
)

// Quantity returns the units that the ticket asks for.
func (t *Ticket) Quantity() int { return 1 + len(t.Others) }

// keyAt returns the key of the ticket's claim with that index.
func (t *Ticket) keyAt(index int) string {
	if len(t.Others) == 0 {
		return t.Key
	}
	return t.Key + string([]byte{byte(index), byte(t.Quantity())})
}

// claimAt returns the ticket's claim with that index, which gets the unit.
func (t *Ticket) claimAt(index int, unit int64) QueuedClaim {
	c := QueuedClaim{Ticket: *t, Unit: unit}
	if len(t.Others) > 0 {
		c.Key, c.Others, c.OrderID = t.keyAt(index), nil, t.ID
	}
	if index > 0 {
		c.ID = t.Others[index-1]
	}
	return c
}

// ticketOf returns the ticket that the first of some claims came from. It takes in the claims of the same order that follow.
func ticketOf(claims []QueuedClaim) Ticket {
	t := claims[0].Ticket
	for _, c := range FirstOrder(claims)[1:] {
		t.Key, t.Others = RequestKey(t.Key), append(t.Others, c.ID)
	}
	return t
}

// FirstOrder returns the first of some claims, and those after it that are of the same order.
func FirstOrder(claims []QueuedClaim) []QueuedClaim {
	n := 1
	for n < len(claims) && claims[0].OrderID != 0 && claims[n].OrderID == claims[0].OrderID {
		n++
	}
	return claims[:n]
}

// RequestKey returns the digest of the idempotency key with which a claim was requested, given the claim's key.
func RequestKey(key string) string {
	if len(key) == orderKeySize {
		return key[:digestSize]
	}
	return key
}

// PartOf returns a claim's index in its order and the order's quantity, given the claim's key. A lone claim has 0 and 1.
func PartOf(key string) (index, quantity int) {
	if len(key) == orderKeySize {
		return int(key[digestSize]), int(key[digestSize+1])
	}
	return 0, 1
}

func appendIDs(b []byte, ids []int64) []byte {
	b = wire.AppendInt(b, 2, int64(idSize*len(ids)))
	for _, id := range ids {
		b = wire.AppendInt(b, idSize, id)
	}
	return b
}

func readIDs(r *wire.Reader) (ids []int64) {
	for packed := wire.NewReader(r.Text(2)); packed.More(); {
		ids = append(ids, packed.Int(idSize))
	}
	return ids
}
