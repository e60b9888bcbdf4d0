package entry

import (
	"context"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store/erasure"
)

// Erase gives the subject's entries their aliases, and returns how many those are. It waits
// for a draw that is under way, and changes nothing by which one is checked.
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
	return s.RenameInJSON(row.Payload)
}
