package audit

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// A charge or a refund is committed with its claim's status, and a balance with
// its movements, so one statement sees them agree at any moment of a sale.
const selectWrongPoints = `
	WITH paid AS (
		SELECT c.id, c.user_id, c.status, coalesce(c.points, 0) AS price,
			coalesce((SELECT -amount FROM point_entries WHERE user_id = c.user_id AND kind = 'claim' AND ref = c.id::text), 0) AS charged,
			coalesce((SELECT amount FROM point_entries WHERE user_id = c.user_id AND kind = 'refund' AND ref = c.id::text), 0) AS refunded
		FROM claims c WHERE coupon_id = $1 AND (points IS NOT NULL OR status = 'rejected')
			AND (SELECT erased_at IS NULL FROM coupons WHERE id = $1) -- or its claims no longer lead to their points
	), accounts AS (
		SELECT user_id,
			coalesce((SELECT balance FROM point_balances WHERE user_id = p.user_id), 0) AS balance,
			coalesce((SELECT sum(amount) FROM point_entries WHERE user_id = p.user_id), 0) AS entries
		FROM (SELECT DISTINCT user_id FROM paid) p
	)
	SELECT user_id, id, format('the claim is %s and cost %s points; %s were charged and %s refunded', status, price, charged, refunded)
	FROM paid WHERE charged <> price OR refunded <> CASE WHEN status IN ('cancelled', 'expired') THEN price ELSE 0 END
	UNION ALL
	SELECT user_id, 0, format('the balance is %s points, and its entries add up to %s', balance, entries)
	FROM accounts WHERE balance <> entries
	LIMIT $2`

// checkPoints checks what the coupon's claims paid, and the balances of their users.
func (in *inspection) checkPoints(ctx context.Context) error {
	return in.findBy(ctx, WrongPoints, selectWrongPoints)
}

// findBy reports each row of a statement: a user, a claim and what is wrong.
func (in *inspection) findBy(ctx context.Context, kind Kind, sql string, further ...any) error {
	f := Finding{Kind: kind}
	rows, _ := in.db.Query(ctx, sql, append([]any{in.id, MaxFindings + 1}, further...)...)
	_, err := pgx.ForEachRow(rows, []any{&f.User, &f.Claim, &f.Detail}, func() error {
		in.report.add(f)
		return nil
	})
	if err != nil {
		return fmt.Errorf("look for %s: %w", kind, err)
	}
	return nil
}
