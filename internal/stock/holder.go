package stock

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"doorbuster/internal/kit/wire"
)

// Holder is what Redis remembers of a claim: enough to answer a repeat.
type Holder struct {
	ID        int64
	Unit      int64
	Slot      int
	Shown     bool // the code went out with the first answer
	ClaimedAt time.Time
	Key       string // from DigestKey or OrderKey
	Code      string
}

const digestSize = 16

// DigestKey shortens an idempotency key to the bytes that are stored.
func DigestKey(key string) string {
	if key == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(key))
	return string(sum[:digestSize])
}

// OrderKey is the key of a claim that is redeemed for an order as it is made. No digest is as long.
func OrderKey(ref string) string { return strings.Repeat("\x00", digestSize) + ref }

// OrderOf returns the order in a key, or "".
func OrderOf(key string) string { return key[min(len(key), digestSize):] }

func (h Holder) appendTo(b []byte) []byte {
	b = wire.AppendInt(b, 1, int64(h.Slot))
	b = wire.AppendBool(b, h.Shown)
	b = wire.AppendInt(b, 6, h.Unit)
	b = wire.AppendInt(b, 6, h.ClaimedAt.UnixMilli())
	b = wire.AppendInt(b, 8, h.ID)
	b = wire.AppendString(b, 1, h.Key)
	return wire.AppendString(b, 2, h.Code)
}

func readHolder(r *wire.Reader) Holder {
	return Holder{
		Slot:      int(r.Int(1)),
		Shown:     r.Bool(),
		Unit:      r.Int(6),
		ClaimedAt: time.UnixMilli(r.Int(6)).UTC(),
		ID:        r.Int(8),
		Key:       r.Text(1),
		Code:      r.Text(2),
	}
}

// ParseHolders reads one value of a shard's holders.
func ParseHolders(value string) ([]Holder, error) {
	var holders []Holder
	r := wire.NewReader(value)
	for r.More() {
		holders = append(holders, readHolder(r))
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("read holders: %w", err)
	}
	return holders, nil
}
