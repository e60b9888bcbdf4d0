package discover

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/store"
)

// chartDepth is how far down a chart is read in search of listed coupons.
const chartDepth = 1000

// Trend is a coupon's place in a chart.
type Trend struct {
	catalog.Status
	Claims int64 `json:"claims" doc:"Its claims in the period."`
}

// Trends are the listed coupons with the most claims, the most claimed first.
type Trends struct {
	TimeZone string  `json:"time_zone"`
	Today    []Trend `json:"today" nullable:"false"`
	Week     []Trend `json:"week" nullable:"false" doc:"Since Monday."`
	Month    []Trend `json:"month" nullable:"false"`
}

// Trending reads the charts, about once a second however many ask.
type Trending struct {
	rdb      *store.Redis
	catalog  *catalog.Catalog
	calendar Calendar
	charts   func(context.Context) ([][]redis.Z, error)
}

// NewTrending returns a reader of the charts.
func NewTrending(rdb *store.Redis, coupons *catalog.Catalog, calendar Calendar) *Trending {
	t := &Trending{rdb: rdb, catalog: coupons, calendar: calendar}
	t.charts = catalog.Cached(t.readCharts)
	return t
}

// Top returns up to limit coupons for each period.
func (t *Trending) Top(ctx context.Context, limit int) (Trends, error) {
	charts, err := t.charts(ctx)
	var tops [3][]Trend
	for i := 0; i < len(tops) && err == nil; i++ {
		tops[i], err = t.top(ctx, charts[i], limit)
	}
	return Trends{TimeZone: t.calendar.Zone.String(), Today: tops[0], Week: tops[1], Month: tops[2]}, err
}

func (t *Trending) top(ctx context.Context, chart []redis.Z, limit int) ([]Trend, error) {
	const leastStep = 20
	trends := []Trend{}
	for step := range slices.Chunk(chart, max(limit, leastStep)) {
		ids := make([]string, len(step))
		for i, entry := range step {
			ids[i], _ = entry.Member.(string)
		}
		listings, err := t.catalog.Listings(ctx, ids)
		for i, listing := range listings {
			if listing.Public() && len(trends) < limit {
				trends = append(trends, Trend{listing.StatusAt(t.calendar.Now()), int64(step[i].Score)})
			}
		}
		if err != nil || len(trends) == limit {
			return trends, err
		}
	}
	return trends, nil
}

func (t *Trending) readCharts(ctx context.Context) ([][]redis.Z, error) {
	pipe := t.rdb.Pipeline()
	var reads []*redis.ZSliceCmd
	for _, c := range chartsOf(t.calendar.today()) {
		reads = append(reads, pipe.ZRevRangeWithScores(ctx, c.key, 0, chartDepth-1))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read trending coupons: %w", err)
	}
	charts := make([][]redis.Z, len(reads))
	for i, read := range reads {
		charts[i] = read.Val()
	}
	return charts, nil
}
