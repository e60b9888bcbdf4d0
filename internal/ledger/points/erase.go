package points

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

// Erase moves a user's account to their alias, with digests for the shop's references, so that each still counts once.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	_, err := s.Exec(ctx, tx,
		`DELETE FROM point_imports WHERE {covered}`,
		`UPDATE point_balances SET user_id = {alias} WHERE {covered}`,
		`UPDATE point_entries SET user_id = {alias}, ref = CASE WHEN kind IN ('claim', 'refund') THEN ref ELSE erased_ref(user_id, ref) END
			WHERE {covered}`)
	return err
}

// Unlink takes the ids of claims out of the movements that charged and refunded them.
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

// erasedMovements is a table of the movements that an SQL expression's user has under aliases, for a kind and a ref.
func erasedMovements(user, kind, ref string) string {
	return fmt.Sprintf(`aliases_of(%[1]s) a, LATERAL (
		SELECT amount FROM point_entries WHERE user_id = a.alias AND kind = '%[2]s' AND ref = erased_ref(%[1]s, %[3]s) OFFSET 0) erased`, user, kind, ref)
}

// Awaited reports whether an import has yet to credit a user.
func Awaited(ctx context.Context, db store.Querier, user string) (awaited bool, err error) {
	if err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM point_imports WHERE user_id = $1)`, user).Scan(&awaited); err != nil {
		return false, fmt.Errorf("look for a user's imports: %w", err)
	}
	return awaited, nil
}
