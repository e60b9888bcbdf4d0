package audit

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/store/crypt"
)

// An entry wins after its claim is committed, and the line moves with that commit,
// so one statement sees them agree at any moment of a sale.
const selectWrongEntries = `
	WITH places AS (
		SELECT e.user_id, e.status, e.claim_id, l.passed, coalesce(l.drawn + nullif(greatest(e.number - l.early, 0), 0), d.position) AS position
		FROM entries e JOIN lines l USING (coupon_id) LEFT JOIN (
			SELECT user_id, row_number() OVER (ORDER BY sha256(convert_to(concat($3::text, ':', public_value, ':', id), 'UTF8'))) AS position
			FROM entries JOIN draws USING (coupon_id) WHERE coupon_id = $1 AND in_draw AND $3 <> '') d USING (user_id)
		WHERE coupon_id = $1 AND l.drawn IS NOT NULL
	)
	SELECT user_id, coalesce(claim_id, 0), 'the entry has won, and its user has no such claim' FROM places p
	WHERE status = 'won' AND (SELECT coupon_id = $1 AND user_id = p.user_id AND status <> 'rejected' FROM claims WHERE id = p.claim_id) IS NOT TRUE
	UNION ALL
	SELECT user_id, 0, format('the entry waits at position %s, and the line has passed %s', position, passed)
	FROM places WHERE status = 'waiting' AND position <= passed
	UNION ALL
	SELECT e.user_id, 0, format('the user also waits in coupon %s of the same group', o.id) FROM coupons c, entries e, entries other, coupons o
	WHERE c.id = $1 AND c.archived_at IS NULL AND EXISTS (SELECT FROM coupons WHERE "group" = c."group" AND one_entry_per_group AND archived_at IS NULL)
		AND e.coupon_id = $1 AND e.status = 'waiting' AND other.user_id = e.user_id AND other.status = 'waiting'
		AND o.id = other.coupon_id AND o.id <> $1 AND o."group" = c."group" AND o.archived_at IS NULL
	LIMIT $2`

// checkEntries works the order of the draw out afresh.
func (in *inspection) checkEntries(ctx context.Context) error {
	// The secret of a draw that is still to come must not be sent to PostgreSQL.
	rows, _ := in.db.Query(ctx, `SELECT coalesce((SELECT secret FROM draws JOIN lines USING (coupon_id) WHERE coupon_id = $1 AND drawn IS NOT NULL), '')`, in.id)
	secret, err := pgx.CollectOneRow(rows, func(row pgx.CollectableRow) (stored string, err error) {
		if err := row.Scan(&stored); err != nil {
			return "", err
		}
		return crypt.Of(rows).Open(entry.SecretColumn, in.id, stored)
	})
	if err != nil {
		return fmt.Errorf("read the secret of the draw: %w", err)
	}
	return in.findBy(ctx, WrongEntry, selectWrongEntries, secret)
}
