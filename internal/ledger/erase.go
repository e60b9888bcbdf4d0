package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

// CouponsOf returns the coupons of which a user has a claim that counts toward a limit.
func CouponsOf(ctx context.Context, db store.Querier, user string) (coupons []string, err error) {
	if err := db.QueryRow(ctx, `SELECT ARRAY(SELECT DISTINCT coupon_id FROM claims WHERE user_id = $1 AND holds ORDER BY 1)`, user).Scan(&coupons); err != nil {
		return nil, fmt.Errorf("look for a user's coupons: %w", err)
	}
	return coupons, nil
}

// Erase replaces the user ids in the subject's claims with aliases, and returns how many claims it changed. If the subject is a user,
// their points move to the alias too. If it is a coupon, its users keep their points, but the movements no longer name its claims.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject) (claims int64, err error) {
	if s.Coupon != "" {
		rows, _ := tx.Query(ctx, `SELECT id, user_id, points FROM claims WHERE coupon_id = $1 AND points IS NOT NULL`, s.Coupon)
		charges, err := pgx.CollectRows(rows, pgx.RowToStructByPos[points.Charge])
		if err != nil {
			return 0, err
		}
		if err := points.Unlink(ctx, tx, charges); err != nil {
			return 0, err
		}
		// A code that can still be redeemed stays its user's alone.
		err = s.Remember(ctx, tx, `SELECT c.user_id FROM `+claimsWithCodes+`
			WHERE {covered} AND c.holds AND c.shown AND `+stillUsable)
		if err != nil {
			return 0, err
		}
	}
	claims, err = s.Exec(ctx, tx,
		`UPDATE claim_events SET reason = NULL WHERE reason IS NOT NULL AND claim_id IN (SELECT id FROM claims c WHERE {covered} AND `+eitherIndex+`)`,
		`UPDATE claims c SET user_id = {alias}, address = (SELECT c.address FROM coupons WHERE id = c.coupon_id AND archived_at IS NULL)
			WHERE {covered} AND `+eitherIndex)
	if err != nil || s.User == "" {
		return claims, err
	}
	if err := points.Erase(ctx, tx, s); err != nil {
		return 0, err
	}
	return claims, renameLiveClaims(ctx, tx, s.User, s.Rename("", s.User))
}

// renameLiveClaims writes the ops that move a user's live claims to the alias in Redis. The alias gets them before the user loses
// them, so that the shard's count of claimed units is never too low.
func renameLiveClaims(ctx context.Context, tx pgx.Tx, user, alias string) error {
	coupons, err := CouponsOf(ctx, tx, alias)
	if err != nil {
		return err
	}
	for _, id := range coupons {
		ops, err := oplog.Lock(ctx, tx, id)
		if err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, selectLiveClaims+`AND c.user_id = $2 ORDER BY c.slot`, id, alias)
		found, err := pgx.CollectRows(rows, scanLiveClaim)
		if err != nil {
			return fmt.Errorf("read holders: %w", err)
		}
		live, freed := make([]stock.LiveClaim, len(found)), make([]stock.Freed, len(found))
		for i, lc := range found {
			live[i], freed[i] = lc.LiveClaim, stock.Freed{User: user, ID: lc.ID}
		}
		ops.Adopt(alias, live)
		ops.Free(freed)
		if err := ops.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// EraseInFeed returns the payload of a row with the subject's aliases, if it is about claims.
func EraseInFeed(row feed.Row, s erasure.Subject) []byte {
	if row.Topic != Topic {
		return row.Payload
	}
	changes := slices.Collect(ClaimChanges(row))
	for i, c := range changes {
		changes[i].User = s.Rename(c.Coupon, c.User)
	}
	return packChanges(changes)
}

// InDeadLetters reports whether a dead letter has a claim that the subject covers.
func InDeadLetters(ctx context.Context, db store.Querier, s erasure.Subject) (found bool, err error) {
	err = eachDeadItem(ctx, db, func(it stock.Item) {
		found = found || slices.ContainsFunc(it.Claims, func(c stock.QueuedClaim) bool { return s.Rename(it.Shard.Coupon, c.User) != c.User })
	})
	return found, err
}
