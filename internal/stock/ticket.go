package stock

import (
	"crypto/sha256"

	"doorbuster/internal/kit/wire"
)

// Ticket asks for one unit. The script reads only Flags, ID and Key, and copies a winning ticket into the queue whole.
type Ticket struct {
	Flags   Flags
	ID      int64  // the id that the claim gets if the ticket wins
	Key     string // from DigestKey or OrderKey
	User    string
	Address int64  // a hash; zero unless the coupon caps addresses
	Order   string // if set, the claim is redeemed for this order as it is recorded
}

// Flags say how a ticket differs from a shopper's own claim.
type Flags byte

// The flags. None of them lets a ticket win when the coupon or its round has no stock, or when the coupon is archived.
const (
	Looks     Flags = 1 << iota // it takes nothing, and only finds a claim that it repeats
	Granted                     // staff grant it: it ignores a pause, the sale's times and the user's limit, and costs no points
	Paid                        // it needs no payment
	Unpaid                      // it needs payment, even if the coupon no longer asks for any
	Recovered                   // the ledger had it once and lost it, so it is recorded even if its user lacks the points
)

// Has reports whether a flag is set.
func (f Flags) Has(flag Flags) bool { return f&flag != 0 }

const digestSize = 16

// DigestKey shortens an idempotency key to the bytes that are stored.
func DigestKey(key string) string {
	if key == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(key))
	return string(sum[:digestSize])
}

// OrderKey returns the idempotency key of the claim that a checkout makes for an order. It digests a NUL, which no header can hold, so
// no shopper's key can equal it.
func OrderKey(ref string) string { return DigestKey("\x00" + ref) }

func (t *Ticket) appendTo(b []byte) []byte {
	b = append(b, byte(t.Flags))
	b = wire.AppendInt(b, 8, t.ID)
	b = wire.AppendString(b, 1, t.Key)
	b = wire.AppendString(b, 1, t.User)
	b = wire.AppendInt(b, 8, t.Address)
	return wire.AppendString(b, 1, t.Order)
}

func readTicket(r *wire.Reader) Ticket {
	return Ticket{Flags: Flags(r.Byte()), ID: r.Int(8), Key: r.Text(1), User: r.Text(1), Address: r.Int(8), Order: r.Text(1)}
}
