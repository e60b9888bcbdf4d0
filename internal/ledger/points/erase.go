package points

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store/erasure"
)

// Erase moves a user's account to their alias, without the shop's references.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	_, err := s.Exec(ctx, tx,
		`DELETE FROM point_imports WHERE {covered}`,
		`UPDATE point_balances SET user_id = {alias} WHERE {covered}`,
		`UPDATE point_entries SET user_id = {alias}, ref = CASE WHEN kind IN ('claim', 'refund') THEN ref ELSE 'erased:' || id END WHERE {covered}`)
	return err
}

// Unlink takes the ids of claims out of the entries that charged and refunded them.
func Unlink(ctx context.Context, tx pgx.Tx, charges []Charge) error {
	users, claims := make([]string, len(charges)), make([]int64, len(charges))
	for i, c := range charges {
		users[i], claims[i] = c.User, c.Claim
	}
	_, err := tx.Exec(ctx, `UPDATE point_entries e SET ref = 'erased:' || id FROM unnest($1::text[], $2::bigint[]) AS c (user_id, claim)
		WHERE e.user_id = c.user_id AND kind IN ('claim', 'refund') AND ref = claim::text`, users, claims)
	if err != nil {
		return fmt.Errorf("unlink points from their claims: %w", err)
	}
	return nil
}

// EraseInFeed returns the payload of a row with the subject's alias, if it is about points.
func EraseInFeed(row feed.Row, s erasure.Subject) []byte {
	if row.Topic != Topic {
		return row.Payload
	}
	return []byte(s.Rename("", string(row.Payload)))
}
