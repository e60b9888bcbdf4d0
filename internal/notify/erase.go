package notify

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store/erasure"
)

// Erase removes the subject's notices.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	_, err := s.Exec(ctx, tx, `DELETE FROM notices WHERE {covered}`)
	return err
}

// EraseInFeed returns the payload of a row with the subject's aliases, if it holds notices.
func EraseInFeed(row feed.Row, s erasure.Subject) []byte {
	if row.Topic != topic {
		return row.Payload
	}
	notices := slices.Collect(noticesIn(row))
	for i, n := range notices {
		notices[i].User = s.Rename(n.Coupon, n.User)
	}
	return pack(notices)
}
