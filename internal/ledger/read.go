package ledger

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// Find returns a claim for each id, in their order. One that the ledger lacks is zero.
func Find(ctx context.Context, db store.Querier, ids []int64) ([]Claim, error) {
	found := make(map[int64]*Claim, len(ids))
	var batch pgx.Batch
	batch.Queue(`SELECT ` + planOnce)
	batch.Queue(selectClaims+`WHERE c.id = ANY($1)`, ids).Query(func(rows pgx.Rows) error {
		list, err := pgx.AppendRows(make([]Claim, 0, len(ids)), rows, func(row pgx.CollectableRow) (Claim, error) {
			return scanClaim(crypt.Of(rows), row)
		})
		for i := range list {
			found[list[i].ID] = &list[i]
		}
		return err
	})
	claims := make([]Claim, len(ids))
	if err := db.SendBatch(ctx, &batch).Close(); err != nil {
		return claims, fmt.Errorf("read claims: %w", err)
	}
	for i, id := range ids {
		if c := found[id]; c != nil {
			claims[i] = *c
		}
	}
	return claims, nil
}

// UserCoupon names one user and one coupon.
type UserCoupon struct{ Coupon, User string }

// OfUserCoupons returns the claims that have a unit, for each pair, in their order.
func OfUserCoupons(ctx context.Context, db store.Querier, pairs []UserCoupon) ([][]Claim, error) {
	coupons, users := make([]string, len(pairs)), make([]string, len(pairs))
	for i, pair := range pairs {
		coupons[i], users[i] = pair.Coupon, pair.User
	}
	found, err := queryClaims(ctx, db, `WHERE c.holds AND (c.user_id, c.coupon_id) IN (SELECT * FROM unnest($1::text[], $2::text[]))
		ORDER BY c.slot`, users, coupons)
	byPair := make(map[UserCoupon][]Claim)
	for _, c := range found {
		pair := UserCoupon{c.Coupon, c.User}
		byPair[pair] = append(byPair[pair], c)
	}
	claims := make([][]Claim, len(pairs))
	for i, pair := range pairs {
		claims[i] = byPair[pair]
	}
	return claims, err
}

// OfUnit returns every claim that has had a unit, oldest first.
func OfUnit(ctx context.Context, db store.Querier, coupon string, unit int64) ([]Claim, error) {
	claims, err := queryClaims(ctx, db, `WHERE c.id = ANY (ARRAY(
		SELECT id FROM claims WHERE coupon_id = $1 AND unit = $2 AND holds UNION ALL
		SELECT id FROM claims WHERE coupon_id = $1 AND unit = $2 AND NOT holds))`, coupon, unit)
	slices.SortFunc(claims, func(a, b Claim) int { return a.Position().Compare(b.Position()) })
	return claims, err
}

// eitherIndex is always true. It lets the planner combine the partial index of
// claims that hold with that of claims that do not.
const eitherIndex = `(c.holds OR NOT c.holds)`

// Position is a claim's place in time order.
type Position struct {
	At time.Time
	ID int64
}

// Latest comes after every claim.
var Latest = Position{At: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), ID: math.MaxInt64}

// Position returns the claim's place in time order.
func (c Claim) Position() Position { return Position{c.ClaimedAt, c.ID} }

// Compare orders positions as the ledger does.
func (p Position) Compare(q Position) int { return cmp.Or(p.At.Compare(q.At), cmp.Compare(p.ID, q.ID)) }

// Filter picks among one coupon's claims. A zero field picks all.
type Filter struct {
	Coupon string
	User   string
	Status Status
	From   time.Time // inclusive
	To     time.Time // exclusive
}

// List returns a page of claims, oldest first.
func List(ctx context.Context, db store.Querier, f Filter, req page.Request) (page.Page[Claim], error) {
	after, err := page.After(req, Position{})
	if err != nil {
		return page.Page[Claim]{}, err
	}
	claims, err := f.Read(ctx, db, after, req.Fetch())
	return page.Of(req, claims, Claim.Position), err
}

// Read returns up to limit claims after a position, oldest first.
func (f Filter) Read(ctx context.Context, db store.Querier, after Position, limit int) ([]Claim, error) {
	if after.At.Before(f.From) {
		after = Position{At: f.From, ID: math.MinInt64}
	}
	who := `c.coupon_id = $1 AND $2 = ''`
	if f.User != "" {
		// Appending '' hides the index by coupon from the planner, which may take a new coupon for small and scan all its claims.
		who = `c.coupon_id || '' = $1 AND c.user_id = $2 AND ` + eitherIndex
	}
	return queryClaims(ctx, db, `WHERE `+who+` AND $3 IN ('', c.status)
		AND (c.claimed_at, c.id) > ($4, $5) AND c.claimed_at < $6 ORDER BY c.claimed_at, c.id LIMIT $7`,
		f.Coupon, f.User, f.Status, after.At, after.ID, cmp.Or(f.To, Latest.At), limit)
}

// StillUsable returns up to limit of a coupon's claims that a checkout could still redeem.
func StillUsable(ctx context.Context, db store.Querier, coupon string, limit int) ([]Claim, error) {
	return queryClaims(ctx, db, `WHERE c.coupon_id = $1 AND `+stillUsable+` LIMIT $2`, coupon, limit)
}

// LastDay returns the time at which a claim's code stops working by its own date, or zero if it has none.
func LastDay(ctx context.Context, db store.Querier, id int64) (last time.Time, err error) {
	if err := db.QueryRow(ctx, `SELECT k.valid_until FROM `+claimsWithCodes+`WHERE c.id = $1`, id).Scan(orZero(&last)); err != nil {
		return last, fmt.Errorf("read a code's last day: %w", err)
	}
	return last, nil
}

// Expiries returns, by id, the valid_until of those claims that have one.
func Expiries(ctx context.Context, db store.Querier, ids []int64) (expiries map[int64]time.Time, err error) {
	var id int64
	var until time.Time
	expiries = make(map[int64]time.Time)
	rows, _ := db.Query(ctx, `SELECT c.id, `+validUntil+` FROM `+claimsWithCodes+`WHERE c.id = ANY($1) AND `+validUntil+` IS NOT NULL`, ids)
	_, err = pgx.ForEachRow(rows, []any{&id, &until}, func() error {
		expiries[id] = until
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read when claims expire: %w", err)
	}
	return expiries, nil
}
