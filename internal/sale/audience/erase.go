package audience

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

// barList holds, as digests, the erased users who may not claim a coupon again. No shop can name it.
const barList = ".erased"

var (
	unbarred  = &stock.Audience{NoneOf: []string{barList}}
	errBarred = problem.New(problem.LimitReached, "you took part in this sale before your data was erased, and cannot do so again")
)

func barOf(coupon, user string) string {
	sum := sha256.Sum256([]byte(coupon + ":" + user))
	return fmt.Sprintf("%s:%x", coupon, sum[:16])
}

// CheckBar returns nil only if the user is known not to be barred from the coupon.
func (c *Checker) CheckBar(ctx context.Context, coupon string, versions map[string]int64, user string) error {
	err := c.Check(ctx, unbarred, versions, barOf(coupon, user))
	if errors.Is(err, errNotEligible) {
		return errBarred
	}
	return err
}

// Bar notes that a user may not claim the coupons again. It counts for those whose terms say that somebody was erased,
// and it returns the versions that those terms must name.
func (m *Mirror) Bar(ctx context.Context, user string, coupons []string) (map[string]int64, error) {
	bars, buckets := make([]string, len(coupons)), make([]int, len(coupons))
	for i, coupon := range coupons {
		bars[i] = barOf(coupon, user)
		buckets[i] = bucketOf(bars[i])
	}
	_, err := m.db.Exec(ctx, `
		WITH added AS (INSERT INTO audience_members (audience_id, bucket, user_id) SELECT $1, * FROM unnest($2::int[], $3::text[]) ON CONFLICT DO NOTHING)
		INSERT INTO audiences (id, version, size) VALUES ($1, `+firstVersion+`, 0) ON CONFLICT (id) DO UPDATE SET `+changed,
		barList, buckets, bars)
	if err != nil {
		return nil, fmt.Errorf("bar an erased user: %w", err)
	}
	versions, err := Versions(ctx, m.db, barList)
	if err != nil {
		return nil, err
	}
	return versions, m.Sync(ctx, barList)
}

// Unbar forgets who was barred from a coupon that is over for good.
func Unbar(ctx context.Context, tx pgx.Tx, coupon string) error {
	_, err := tx.Exec(ctx, `WITH gone AS (DELETE FROM audience_members WHERE audience_id = $1 AND starts_with(user_id, $2) RETURNING 1)
		UPDATE audiences SET `+changed+` WHERE id = $1 AND EXISTS (SELECT FROM gone)`, barList, coupon+":")
	if err != nil {
		return fmt.Errorf("forget who was barred from %s: %w", coupon, err)
	}
	return nil
}

// Erase takes a user out of every list. Redis comes first, so that after a crash PostgreSQL still says where they were.
func (m *Mirror) Erase(ctx context.Context, user string) error {
	lists, err := Of(ctx, m.db, user)
	if err != nil {
		return err
	}
	for _, list := range lists {
		err := m.locked(ctx, list, func(ctx context.Context) error {
			if err := m.rdb.Do(ctx, "srem", bucketKey(list, bucketOf(user)), user).Err(); err != nil {
				return err
			}
			// The new version has the list loaded again, should a load have been in between.
			_, err := m.db.Exec(ctx, `WITH gone AS (DELETE FROM audience_members WHERE audience_id = $1 AND bucket = $2 AND user_id = $3 RETURNING 1)
				UPDATE audiences SET size = size - 1, `+changed+` WHERE id = $1 AND EXISTS (SELECT FROM gone)`, list, bucketOf(user), user)
			return err
		})
		if err != nil {
			return fmt.Errorf("take a user out of list %s: %w", list, err)
		}
	}
	return nil
}
