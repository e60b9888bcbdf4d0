package entry

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
)

var (
	errEnteredOther = problem.New(problem.AlreadyEntered, "you have an entry for another coupon of this one's group; withdraw it first if you want to change")
	errHoldsOther   = problem.New(problem.LimitReached, "you hold another coupon of this one's group, and may have only one of them")
)

// LockGroup has a group to the transaction alone.
func LockGroup(ctx context.Context, tx pgx.Tx, group string) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, hashtext($2))`, store.AdvisoryGroup, group); err != nil {
		return fmt.Errorf("lock group %q: %w", group, err)
	}
	return nil
}

// lockGroup puts in order the new entries of a group's coupons and the edits of its rule, and then reports whether the group allows
// only one entry. The caller has locked the coupon's line.
func lockGroup(ctx context.Context, tx pgx.Tx, c *coupon.Coupon) (oneEntry bool, err error) {
	if c.Group == "" || c.Allocation == coupon.FirstCome {
		return false, nil
	}
	if err := LockGroup(ctx, tx, c.Group); err != nil {
		return false, err
	}
	ruled, err := coupon.OneEntryGroups(ctx, tx, *c)
	return ruled[c.Group], err
}

// refusedByGroup returns, by user, the refusal for those whom one_entry_per_group keeps from entering for a coupon.
func refusedByGroup(ctx context.Context, tx pgx.Tx, c *coupon.Coupon, pairs []ledger.UserCoupon) (map[string]error, error) {
	refusals := make(map[string]error)
	if oneEntry, err := lockGroup(ctx, tx, c); err != nil || !oneEntry {
		return refusals, err
	}
	users := make([]string, len(pairs))
	for i, p := range pairs {
		users[i] = p.User
	}
	var user string
	rows, _ := tx.Query(ctx, `SELECT who FROM unnest($1::text[]) AS who,
			LATERAL (SELECT coupon_id FROM entries WHERE user_id = who COLLATE "C" AND status = 'waiting' OFFSET 0) e
		WHERE e.coupon_id <> $2 AND (SELECT "group" FROM coupons WHERE id = e.coupon_id AND archived_at IS NULL) = $3`, users, c.ID, c.Group)
	_, err := pgx.ForEachRow(rows, []any{&user}, func() error {
		refusals[user] = errEnteredOther
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("look for entries in group %q: %w", c.Group, err)
	}
	// An entry stops waiting only after its claim is committed, so reading the claims second misses no winner.
	held, err := ledger.HeldInGroup(ctx, tx, c.Group, users)
	for user, coupons := range held {
		if coupons[0] != c.ID {
			refusals[user] = errHoldsOther
		}
	}
	return refusals, err
}

// CheckGroup refuses a coupon, as the transaction has stored it, if it puts users who wait in several coupons under
// one_entry_per_group. They would keep chances that nobody after them can get.
func CheckGroup(ctx context.Context, tx pgx.Tx, c *coupon.Coupon) error {
	if oneEntry, err := lockGroup(ctx, tx, c); err != nil || !oneEntry {
		return err
	}
	var users int64
	err := tx.QueryRow(ctx, `SELECT count(*) FROM (SELECT FROM entries
		WHERE coupon_id = ANY (ARRAY(SELECT id FROM coupons WHERE "group" = $1 AND archived_at IS NULL)) AND status = 'waiting'
		GROUP BY user_id HAVING count(*) > 1) several`, c.Group).Scan(&users)
	if err != nil {
		return fmt.Errorf("count the entries in group %q: %w", c.Group, err)
	}
	if users > 0 {
		return problem.New(problem.WrongState, "{one_entry_per_group} cannot hold for the group %q, because users already wait in several of its coupons (%d of them); "+
			"withdraw their other entries first, or create new coupons in a new group", c.Group, users)
	}
	return nil
}

// Regrouped reports whether an edit needs [CheckGroup].
func Regrouped(before, after *coupon.Definition) bool {
	return before.Group != after.Group || !before.OneEntryPerGroup && after.OneEntryPerGroup
}
