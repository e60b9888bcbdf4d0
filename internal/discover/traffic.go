package discover

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/store"
)

const (
	// trafficDays is how long a day's figures wait in Redis for a worker to move them.
	trafficDays = 7
	// moveAfter lets every process flush the last of a day, even with its clock a little behind.
	moveAfter = 5 * time.Minute
	moveStep  = 200

	viewsField    = "views"
	attemptsField = "attempts"
)

// couponDay names the figures of one coupon on one day.
type couponDay struct {
	coupon string
	day    day
}

func couponsKey(d day) string { return keyPrefix + "traffic:" + d.String() }

func (at couponDay) countsKey() string { return couponsKey(at.day) + ":" + at.coupon + ":counts" }

func (at couponDay) visitorsKey() string { return couponsKey(at.day) + ":" + at.coupon + ":visitors" }

// Traffic reads what the counters have flushed, and keeps it for good.
type Traffic struct {
	DB       store.Querier
	Redis    *store.Redis
	Calendar Calendar
}

// MovePast moves some figures of the days that are over to PostgreSQL. It is
// safe to repeat, and for several workers at once.
func (t Traffic) MovePast(ctx context.Context) (more bool, err error) {
	current := t.Calendar.dayOf(t.Calendar.Now().Add(-moveAfter))
	for d := current - trafficDays; d < current; d++ {
		coupons, err := t.Redis.SRandMemberN(ctx, couponsKey(d), moveStep).Result()
		if err != nil {
			return false, fmt.Errorf("list the traffic of %s: %w", d, err)
		}
		if len(coupons) > 0 {
			return true, t.move(ctx, d, coupons)
		}
	}
	return false, nil
}

func (t Traffic) move(ctx context.Context, d day, coupons []string) error {
	places := make([]couponDay, len(coupons))
	for i, coupon := range coupons {
		places[i] = couponDay{coupon, d}
	}
	figures, err := t.readLive(ctx, places)
	if err != nil {
		return err
	}
	var views, visitors, attempts []int64
	for _, f := range figures {
		views, visitors, attempts = append(views, f.Views), append(visitors, f.Visitors), append(attempts, f.Attempts)
	}
	// A second reading may be of keys that are half removed, so the greater one stands.
	_, err = t.DB.Exec(ctx, `
		INSERT INTO traffic AS t (day, coupon_id, views, visitors, attempts)
		SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::bigint[], $5::bigint[]) AS n (coupon, views, visitors, attempts)
		WHERE views + visitors + attempts > 0 ORDER BY coupon
		ON CONFLICT (coupon_id, day) DO UPDATE SET views = greatest(t.views, excluded.views),
			visitors = greatest(t.visitors, excluded.visitors), attempts = greatest(t.attempts, excluded.attempts)`,
		d.date(), coupons, views, visitors, attempts)
	if err != nil {
		return fmt.Errorf("record the traffic of %s: %w", d, err)
	}
	pipe := t.Redis.Pipeline()
	for _, at := range places {
		pipe.Unlink(ctx, at.countsKey())
		pipe.Unlink(ctx, at.visitorsKey())
		pipe.SRem(ctx, couponsKey(d), at.coupon)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("remove the traffic of %s: %w", d, err)
	}
	return nil
}

// readLive returns the figures in Redis, in the order of places.
func (t Traffic) readLive(ctx context.Context, places []couponDay) ([]Figures, error) {
	pipe := t.Redis.Pipeline()
	counts, visitors := make([]*redis.MapStringStringCmd, len(places)), make([]*redis.IntCmd, len(places))
	for i, at := range places {
		counts[i] = pipe.HGetAll(ctx, at.countsKey()) // two fields for each API process of that day
		visitors[i] = pipe.PFCount(ctx, at.visitorsKey())
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read traffic: %w", err)
	}
	figures := make([]Figures, len(places))
	for i := range places {
		views := sumFields(counts[i].Val(), viewsField)
		// The estimate can be a little high, and more visitors than views would puzzle.
		figures[i] = Figures{Views: views, Visitors: min(views, visitors[i].Val()), Attempts: sumFields(counts[i].Val(), attemptsField)}
	}
	return figures, nil
}

func sumFields(hash map[string]string, prefix string) (sum int64) {
	for field, text := range hash {
		if count, err := strconv.ParseInt(text, 10, 64); err == nil && strings.HasPrefix(field, prefix) {
			sum += count
		}
	}
	return sum
}
