package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/auth"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// UserPage asks for up to Limit of a user's claims from before a position, newest first.
type UserPage struct {
	User   string
	Before Position
	Limit  int
}

// OfUsers returns the claims for each page, in their order.
func OfUsers(ctx context.Context, db store.Querier, pages []UserPage) ([][]Claim, error) {
	n := len(pages)
	users, times, ids, limits := make([]string, n), make([]time.Time, n), make([]int64, n), make([]int, n)
	for i, p := range pages {
		users[i], times[i], ids[i], limits[i] = p.User, p.Before.At, p.Before.ID, p.Limit
	}
	rows, _ := db.Query(ctx, `
		SELECT page.n - 1, own.* FROM unnest($1::text[], $2::timestamptz[], $3::bigint[], $4::int[]) WITH ORDINALITY AS page (who, at, id, most, n),
		LATERAL (`+selectClaims+`WHERE c.user_id = page.who AND `+eitherIndex+` AND (c.claimed_at, c.id) < (page.at, page.id)
			ORDER BY c.claimed_at DESC, c.id DESC LIMIT page.most) own
		ORDER BY own.claimed_at DESC, own.id DESC`, users, times, ids, limits)
	defer rows.Close()
	lists := make([][]Claim, n)
	row := &numberedRow{CollectableRow: rows}
	for rows.Next() {
		c, err := scanClaim(crypt.Of(rows), row)
		if err != nil {
			return nil, fmt.Errorf("read wallets: %w", err)
		}
		lists[row.number] = append(lists[row.number], c)
	}
	if err := rows.Err(); err != nil {
		return nil, fmt.Errorf("read wallets: %w", err)
	}
	return lists, nil
}

// OfUserWithin returns a page of a user's claims of the coupons in a scope.
func OfUserWithin(ctx context.Context, db store.Querier, scope auth.Scope, p UserPage) ([]Claim, error) {
	return queryClaims(ctx, db, `WHERE c.user_id = $1 AND `+eitherIndex+` AND (c.claimed_at, c.id) < ($2, $3) AND c.coupon_id LIKE ANY($5)
		ORDER BY c.claimed_at DESC, c.id DESC LIMIT $4`, p.User, p.Before.At, p.Before.ID, p.Limit, scope.Like())
}

// numberedRow is a row whose first column is a number, which Scan keeps for itself.
type numberedRow struct {
	pgx.CollectableRow
	number int
}

func (r *numberedRow) Scan(dest ...any) error {
	return r.CollectableRow.Scan(append([]any{&r.number}, dest...)...)
}
