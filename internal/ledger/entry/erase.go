package entry

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store/erasure"
)

// Erase replaces the user ids in the subject's entries with aliases, and returns how many entries it changed. It waits for a draw that
// is under way. The entries keep their ids, so a draw can still be verified.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject) (entries int64, err error) {
	const entered = `coupon_id IN (SELECT coupon_id FROM entries WHERE {covered})`
	return s.Exec(ctx, tx,
		`SELECT FROM draws WHERE `+entered+` ORDER BY coupon_id FOR UPDATE`,
		`UPDATE draw_places SET users = ARRAY(
			SELECT CASE WHEN {covered} THEN {alias} ELSE user_id END FROM unnest(users) WITH ORDINALITY AS drawn (user_id, n) ORDER BY n)
			WHERE `+entered+` AND EXISTS (SELECT FROM unnest(users) AS user_id WHERE {covered})`,
		`UPDATE entries SET user_id = {alias}, address = NULL WHERE {covered}`)
}

// EraseInFeed returns the payload of a row with the subject's aliases, if it is about entries.
func EraseInFeed(row feed.Row, s erasure.Subject) []byte {
	if row.Topic != Topic {
		return row.Payload
	}
	changes := Changes(row)
	for i, c := range changes {
		changes[i].User = s.Rename(c.Coupon, c.User)
	}
	payload, _ := json.Marshal(changes) //nolint:errchkjson // strings and numbers
	return payload
}

// barred returns those of the users who entered for a coupon, or hold a claim of it, under an alias.
func barred(ctx context.Context, tx pgx.Tx, coupon string, pairs []ledger.UserCoupon) (map[string]bool, error) {
	claimed, err := ledger.Barred(ctx, tx, pairs)
	if err != nil {
		return nil, err
	}
	users, found := make([]string, len(pairs)), make(map[string]bool)
	for i, p := range pairs {
		users[i], found[p.User] = p.User, claimed[i]
	}
	var user string
	rows, _ := tx.Query(ctx, `SELECT who FROM unnest($2::text[]) AS who, aliases_of(who) a,
		LATERAL (SELECT FROM entries WHERE user_id = a.alias AND coupon_id = $1 OFFSET 0) e`, coupon, users)
	_, err = pgx.ForEachRow(rows, []any{&user}, func() error {
		found[user] = true
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("look for entries under aliases: %w", err)
	}
	return found, nil
}
