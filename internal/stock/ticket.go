package stock

import (
	"crypto/sha256"

	"doorbuster/internal/kit/wire"
)

// Ticket asks for one unit, or for an order of several. The script reads only Flags, ID, Key and Others, and copies a winning ticket into the queue whole.
type Ticket struct {
	Flags    Flags
	ID       int64   // the id that the claim gets if the ticket wins
	Key      string  // from DigestKey or OrderKey
	Others   []int64 // the ids of an order's further claims; an order needs a Key
	User     string
	Address  int64  // a hash; zero unless the coupon caps addresses
	Order    string // if set, the claim is redeemed for this order as it is recorded
	Checkout Checkout
}

// Checkout is what else the ledger must know in order to record a claim for an order.
type Checkout struct {
	ReserveSeconds  int64  // if it is not zero, the claim is only reserved for the order
	By              string // the name of the key that asks; empty for the shop's backend
	Amount          int64
	Currency, Store string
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

	withCheckout // the encoded ticket ends with a Checkout

	Early // its user has early access, so the script judges it by that start

	withOthers // the encoded ticket has Others after its Key
)

// Has reports whether a flag is set.
func (f Flags) Has(flag Flags) bool { return f&flag != 0 }

// ForFirstClaim reports whether the ticket is a grant without a key, as a job makes them. The ledger rejects it if its user has a claim
// that stands. The script cannot decide that, because a live claim may have been cancelled.
func (t *Ticket) ForFirstClaim() bool { return t.Flags.Has(Granted) && t.Key == "" }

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
	flags := t.Flags
	if t.Checkout != (Checkout{}) {
		flags |= withCheckout
	}
	if len(t.Others) > 0 {
		flags |= withOthers
	}
	b = append(b, byte(flags))
	b = wire.AppendInt(b, 8, t.ID)
	b = wire.AppendString(b, 1, t.Key)
	if flags.Has(withOthers) {
		b = appendIDs(b, t.Others)
	}
	b = wire.AppendString(b, 1, t.User)
	b = wire.AppendInt(b, 8, t.Address)
	b = wire.AppendString(b, 1, t.Order)
	if !flags.Has(withCheckout) {
		return b
	}
	b = wire.AppendInt(b, 4, t.Checkout.ReserveSeconds)
	b = wire.AppendString(b, 2, t.Checkout.By)
	b = wire.AppendInt(b, 8, t.Checkout.Amount)
	b = wire.AppendString(b, 1, t.Checkout.Currency)
	return wire.AppendString(b, 2, t.Checkout.Store)
}

func readTicket(r *wire.Reader) Ticket {
	t := Ticket{Flags: Flags(r.Byte()), ID: r.Int(8), Key: r.Text(1)}
	if t.Flags.Has(withOthers) {
		t.Flags, t.Others = t.Flags&^withOthers, readIDs(r)
	}
	t.User, t.Address, t.Order = r.Text(1), r.Int(8), r.Text(1)
	if t.Flags.Has(withCheckout) {
		t.Flags &^= withCheckout
		t.Checkout = Checkout{ReserveSeconds: r.Int(4), By: r.Text(2), Amount: r.Int(8), Currency: r.Text(1), Store: r.Text(2)}
	}
	return t
}
