package discover

import (
	"context"
	"fmt"
	"time"

	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store"
	"doorbuster/lua"
)

const (
	trendingReader = "trending"
	// One hash tag lets a script move the position together with the charts.
	trendingPrefix = keyPrefix + "{trending}:"
	positionKey    = trendingPrefix + "position"
)

var trendingScript = lua.Script("discover_trending")

// chart is a sorted set of coupons, scored by their claims in one period.
type chart struct {
	key  string
	life time.Duration // after its last change; longer than the period
}

// chartsOf returns the charts of a day, its week and its month.
func chartsOf(d day) [3]chart {
	return [3]chart{
		{trendingPrefix + "day:" + d.String(), 2 * fullDay},
		{trendingPrefix + "week:" + d.monday().String(), 8 * fullDay},
		{trendingPrefix + "month:" + d.firstOfMonth().String(), 32 * fullDay},
	}
}

// Scorer keeps the trending charts in step with the feed. No change counts
// twice, however many scorers run and wherever one dies.
type Scorer struct {
	DB       store.Querier
	Redis    *store.Redis
	Calendar Calendar
}

// Pass scores the next page of the feed.
func (s Scorer) Pass(ctx context.Context) (more bool, err error) {
	after, err := feed.Position(ctx, s.DB, trendingReader)
	if err != nil {
		return false, err
	}
	rows, err := feed.Read(ctx, s.DB, after)
	if err != nil || len(rows) == 0 {
		return false, err
	}
	last := rows[len(rows)-1].Position
	reached, err := s.score(ctx, after, last, s.changesIn(rows))
	if err != nil {
		return false, err
	}
	if reached > last {
		if head, err := feed.Head(ctx, s.DB); err != nil {
			return false, err
		} else if reached > head { // PostgreSQL was put back to a backup, and Redis was not
			return true, s.Redis.Unlink(ctx, positionKey).Err()
		}
	}
	return reached != last || len(rows) == feed.PageSize, feed.Advance(ctx, s.DB, trendingReader, reached)
}

// changesIn counts a claim on the day it was made, and takes it back if it ends.
func (s Scorer) changesIn(rows []feed.Row) map[couponDay]int64 {
	changes := make(map[couponDay]int64)
	for _, row := range rows {
		for c := range ledger.ClaimChanges(row) {
			if c.From == ledger.Pending && !c.Status.Over() {
				changes[couponDay{c.Coupon, s.Calendar.dayOf(c.ClaimedAt)}]++
			} else if c.From != ledger.Pending && c.Status.Over() {
				changes[couponDay{c.Coupon, s.Calendar.dayOf(c.ClaimedAt)}]--
			}
		}
	}
	return changes
}

func (s Scorer) score(ctx context.Context, after, last int64, changes map[couponDay]int64) (reached int64, err error) {
	byChart := make(map[chart][]any)
	for at, change := range changes {
		for _, c := range chartsOf(at.day) {
			byChart[c] = append(byChart[c], at.coupon, change)
		}
	}
	keys, args := []string{positionKey}, []any{after, last}
	for c, pairs := range byChart {
		keys = append(keys, c.key)
		args = append(append(args, int64(c.life.Seconds()), len(pairs)/2), pairs...)
	}
	reached, err = trendingScript.Run(ctx, s.Redis, keys, args...).Int64()
	if err != nil {
		return 0, fmt.Errorf("score trending coupons: %w", err)
	}
	return reached, nil
}
