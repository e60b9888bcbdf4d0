package discover

import (
	"context"
	"fmt"
	"sort"
	"strings"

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
	listed, err := t.catalog.Listed(ctx)
	if err != nil {
		return Trends{}, err
	}
	charts, err := t.charts(ctx)
	if err != nil {
		return Trends{}, err
	}
	top := func(chart []redis.Z) []Trend {
		trends := []Trend{}
		for _, entry := range chart {
			id, _ := entry.Member.(string)
			if listing := findListing(listed, id); listing != nil && len(trends) < limit {
				trends = append(trends, Trend{listing.StatusAt(t.calendar.Now()), int64(entry.Score)})
			}
		}
		return trends
	}
	return Trends{TimeZone: t.calendar.Zone.String(), Today: top(charts[0]), Week: top(charts[1]), Month: top(charts[2])}, nil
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

// findListing returns nil for a coupon that is not in the public list.
func findListing(listed []catalog.Listing, id string) *catalog.Listing {
	// By index, since a listing is too large to copy for each comparison.
	i, found := sort.Find(len(listed), func(i int) int { return strings.Compare(id, listed[i].ID) })
	if !found {
		return nil
	}
	return &listed[i]
}
