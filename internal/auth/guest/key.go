package guest

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// Key is this package's only secret. All instances share it, and nothing else reads its table.
type Key struct{ secret []byte }

// KeyColumn holds the key.
var KeyColumn = &crypt.Column{Table: "guest_key", Name: "key", Type: crypt.Bytes}

// LoadKey reads the key.
func LoadKey(ctx context.Context, db store.Querier) (k Key, err error) {
	if k.secret, err = crypt.LoadKey(ctx, db, KeyColumn); err != nil {
		return k, fmt.Errorf("read the key for guests: %w", err)
	}
	return k, nil
}

// derive returns a key or a digest for one purpose, which tells nothing about those for another.
func (k Key) derive(purpose string, of ...string) []byte {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte(purpose))
	for _, part := range of {
		mac.Write([]byte("\x00" + part))
	}
	return mac.Sum(nil)
}

// takeTurn makes the transactions that call it run one after the other.
func takeTurn(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `SELECT FROM guest_key FOR UPDATE`); err != nil {
		return fmt.Errorf("wait for other guests' sign-ins: %w", err)
	}
	return nil
}
