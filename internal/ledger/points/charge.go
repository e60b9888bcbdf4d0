// Package points owns users' points: an append-only list of movements, and the
// balances that they add up to. No balance goes below zero, and no movement is
// made twice.
package points

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// Charge is the price of one claim.
type Charge struct {
	Claim  int64
	User   string
	Amount int64
}

// Collect takes the charges. The transaction must have locked their balances, and found that they cover them.
func Collect(ctx context.Context, tx pgx.Tx, charges []Charge) error {
	return post(ctx, tx, "claim", -1, charges)
}

// Refund gives back what claims have paid. A claim is refunded once.
func Refund(ctx context.Context, tx pgx.Tx, charges []Charge) error {
	if len(charges) == 0 {
		return nil
	}
	users := make([]string, len(charges))
	for i, c := range charges {
		users[i] = c.User
	}
	if _, err := LockBalances(ctx, tx, users); err != nil {
		return err
	}
	return post(ctx, tx, "refund", +1, charges)
}

// LockBalances returns the balances by user. It locks in the order of the users, so that batches cannot deadlock.
func LockBalances(ctx context.Context, tx pgx.Tx, users []string) (map[string]int64, error) {
	return readBalances(ctx, tx, users, "ORDER BY user_id FOR NO KEY UPDATE")
}

// TryBalances locks those of the users' balances that are free, and returns the users whose balances another transaction has locked.
func TryBalances(ctx context.Context, tx pgx.Tx, users []string) (busy []string, err error) {
	err = tx.QueryRow(ctx, `WITH free AS (SELECT user_id FROM point_balances WHERE user_id = ANY($1) FOR NO KEY UPDATE SKIP LOCKED)
		SELECT ARRAY(SELECT user_id FROM point_balances WHERE user_id = ANY($1) EXCEPT SELECT user_id FROM free)`, users).Scan(&busy)
	if err != nil {
		return nil, fmt.Errorf("try to lock balances: %w", err)
	}
	return busy, nil
}

// Balances returns the balance of each user, in their order.
func Balances(ctx context.Context, db store.Querier, users []string) ([]int64, error) {
	byUser, err := readBalances(ctx, db, users, "")
	balances := make([]int64, len(users))
	for i, user := range users {
		balances[i] = byUser[user]
	}
	return balances, err
}

func readBalances(ctx context.Context, db store.Querier, users []string, locking string) (map[string]int64, error) {
	balances := make(map[string]int64, len(users))
	var user string
	var balance int64
	rows, _ := db.Query(ctx, `SELECT user_id, balance FROM point_balances WHERE user_id = ANY($1) `+locking, users)
	_, err := pgx.ForEachRow(rows, []any{&user, &balance}, func() error {
		balances[user] = balance
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read balances: %w", err)
	}
	return balances, nil
}

// post makes a movement for each charge, and moves balances by those that are new.
func post(ctx context.Context, tx pgx.Tx, kind string, sign int64, charges []Charge) error {
	if len(charges) == 0 {
		return nil
	}
	users, amounts, claims := make([]string, len(charges)), make([]int64, len(charges)), make([]int64, len(charges))
	for i, c := range charges {
		users[i], amounts[i], claims[i] = c.User, sign*c.Amount, c.Claim
	}
	_, err := tx.Exec(ctx, `
		WITH made AS (
			INSERT INTO point_entries (user_id, amount, kind, ref)
			SELECT user_id, amount, $1, claim::text FROM unnest($2::text[], $3::bigint[], $4::bigint[]) AS c (user_id, amount, claim)
			ON CONFLICT DO NOTHING RETURNING user_id, amount)
		UPDATE point_balances b SET balance = balance + total
		FROM (SELECT user_id, sum(amount) AS total FROM made GROUP BY user_id) m WHERE b.user_id = m.user_id`,
		kind, users, amounts, claims)
	if err != nil {
		return fmt.Errorf("post points: %w", err)
	}
	return nil
}
