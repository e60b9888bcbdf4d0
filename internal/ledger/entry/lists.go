package entry

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
)

// WithdrawAll takes the users' entries out of a coupon's line, and returns whose entries it took. It leaves the entries that are
// being served, and counts them in serving.
func WithdrawAll(ctx context.Context, db store.Beginner, id string, users []string) (withdrawn []string, serving int, err error) {
	err = change(ctx, db, id, func(tx pgx.Tx, l *Line) error {
		err := tx.QueryRow(ctx, `
			WITH waiting AS (SELECT e.* FROM unnest($2::text[]) AS u, (SELECT $1::text AS c) coupon,
				LATERAL (SELECT number, claim_id FROM entries e WHERE `+ofUser+` AND status || '' = 'waiting' OFFSET 0) e),
			gone AS (UPDATE entries SET status = 'withdrawn', in_draw = in_draw AND $3
				WHERE coupon_id = $1 AND number = ANY (ARRAY(SELECT number FROM waiting WHERE claim_id IS NULL)) RETURNING user_id)
			SELECT ARRAY(SELECT user_id FROM gone), (SELECT count(claim_id) FROM waiting)`, id, users, l.Early != nil).Scan(&withdrawn, &serving)
		if err != nil {
			return fmt.Errorf("withdraw entries: %w", err)
		}
		l.Entrants -= int64(len(withdrawn))
		if l.Coupon.Allocation != coupon.Waitlist || len(withdrawn) == 0 {
			return nil
		}
		return l.passEmptyHead(ctx, tx)
	})
	if errors.Is(err, ErrNoLine) {
		return nil, 0, nil
	}
	return withdrawn, serving, err
}

// EachMailUser calls visit for each entry of a coupon that waits, with its user's id, if that may be an e-mail address.
func EachMailUser(ctx context.Context, db store.Querier, id string, visit func(user string)) error {
	var user string
	rows, _ := db.Query(ctx, `SELECT user_id FROM entries WHERE coupon_id = $1 AND status = 'waiting' AND strpos(user_id, '@') > 0`, id)
	_, err := pgx.ForEachRow(rows, []any{&user}, func() error {
		visit(user)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the users of entries: %w", err)
	}
	return nil
}

// SharedAddress is an address from which several users have claimed or entered.
type SharedAddress struct {
	Address int64 // the hash that counts toward per_ip_limit
	Users   int64
}

// SharedAddresses returns up to limit of a coupon's addresses that several users share, those with the most users first.
func SharedAddresses(ctx context.Context, db store.Querier, id string, limit int) ([]SharedAddress, error) {
	rows, _ := db.Query(ctx, `SELECT address, count(*) FROM (`+ledger.SelectAddresses+`
		UNION SELECT address, user_id FROM entries WHERE coupon_id = $1 AND address IS NOT NULL) seen
		GROUP BY address HAVING count(*) > 1 ORDER BY count(*) DESC, min(user_id), address LIMIT $2`, id, limit)
	shared, err := pgx.CollectRows(rows, pgx.RowToStructByPos[SharedAddress])
	if err != nil {
		return nil, fmt.Errorf("count the users of addresses: %w", err)
	}
	return shared, nil
}
