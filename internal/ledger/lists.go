package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// SelectAddresses is a query for the address and the user_id of each claim that counts toward the per_ip_limit of the coupon $1.
const SelectAddresses = `SELECT address, user_id FROM claims WHERE coupon_id = $1 AND address IS NOT NULL AND holds`

// Standing returns, by user, those of the users' claims of a coupon that stand, oldest first.
func Standing(ctx context.Context, db store.Querier, coupon string, users []string) (map[string][]Claim, error) {
	// Appending '' hides the index by coupon from the planner, which may take a growing coupon for small and scan all its claims.
	claims, err := queryClaims(ctx, db, `WHERE c.id = ANY (ARRAY(SELECT own.id FROM unnest($2::text[]) AS who,
		LATERAL (SELECT id FROM claims WHERE user_id = who COLLATE "C" AND coupon_id || '' = $1 AND holds OFFSET 0) own))
		AND `+stands+` ORDER BY c.claimed_at, c.id`, coupon, users)
	byUser := make(map[string][]Claim)
	for _, c := range claims {
		byUser[c.User] = append(byUser[c.User], c)
	}
	return byUser, err
}

// EachMailUser calls visit for each claim of a coupon that stands, with its user's id, if that may be an e-mail address.
func EachMailUser(ctx context.Context, db store.Querier, coupon string, visit func(user string)) error {
	var user string
	rows, _ := db.Query(ctx, `SELECT user_id FROM claims c WHERE coupon_id = $1 AND holds AND `+stands+` AND strpos(user_id, '@') > 0`, coupon)
	_, err := pgx.ForEachRow(rows, []any{&user}, func() error {
		visit(user)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the users of claims: %w", err)
	}
	return nil
}

// NoteGrants adds to the claims' histories that staff gave them. It is safe to repeat.
func NoteGrants(ctx context.Context, tx pgx.Tx, claims []Claim, cause Cause) error {
	events := make([]Event, len(claims))
	for i := range claims {
		events[i] = cause.event(claims[i].ID, claims[i].ClaimedAt, EventGranted, "")
	}
	return storeEvents(ctx, tx, events)
}
