package entry

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// SecretColumn holds the draws' secrets. PostgreSQL sees one only as an argument of the draw, which makes it public, and of later audits.
var SecretColumn = &crypt.Column{Table: "draws", Name: "secret", Row: "coupon_id"}

func storeSecret(ctx context.Context, tx pgx.Tx, id string) error {
	state, err := crypt.Pin(ctx, tx)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `INSERT INTO draws (coupon_id, secret) VALUES ($1, $2)`, id, state.Current().Seal(SecretColumn, id, randomHex(secretBytes)))
	if err != nil {
		return fmt.Errorf("store the secret of %s: %w", id, err)
	}
	return nil
}

// drawKey returns the key by which a draw has ordered an entry. It agrees with the SQL function draw_key.
func drawKey(secret, publicValue, entry string) []byte {
	sum := sha256.Sum256([]byte(secret + ":" + publicValue + ":" + entry))
	return sum[:]
}

// scanEntry reads a row of selectEntries.
func scanEntry(ring *crypt.Ring, row pgx.CollectableRow) (e Entry, err error) {
	var secret, publicValue string
	err = row.Scan(&e.ID, &e.Coupon, &e.User, &e.Status, &e.Position, &e.Reason, &e.EnteredAt, &e.PointsCost, &e.Number, &e.ClaimID, &e.Address, &secret, &publicValue)
	if err != nil {
		return e, err
	}
	if secret, err = ring.OpenOrSkip(SecretColumn, e.Coupon, secret); secret != "" {
		e.drawKey = string(drawKey(secret, publicValue, e.ID))
	}
	return e, err
}

// findPositions fills in the positions that a draw has given.
func findPositions(ctx context.Context, db store.Querier, entries []Entry) error {
	var places []int
	var coupons, users []string
	var keys [][]byte
	for i, e := range entries {
		if e.drawKey != "" {
			places, coupons, users, keys = append(places, i), append(coupons, e.Coupon), append(users, e.User), append(keys, []byte(e.drawKey))
		}
	}
	if places == nil {
		return nil
	}
	var i int
	var position int64
	// The user may have been erased since their entry was read.
	rows, _ := db.Query(ctx, `SELECT n, coalesce((SELECT first_position + array_position(users, who) - 1 FROM draw_places
			WHERE coupon_id = coupon AND first_key <= key ORDER BY first_key DESC LIMIT 1), 0)
		FROM unnest($1::int[], $2::text[], $3::text[], $4::bytea[]) AS e (n, coupon, who, key)`, places, coupons, users, keys)
	_, err := pgx.ForEachRow(rows, []any{&i, &position}, func() error {
		entries[i].Position = position
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the positions of entries: %w", err)
	}
	return nil
}
