package discover

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/store"
)

const (
	// maxSearches bounds a process's searches at once. Each shopper is somewhere
	// else, so no cache shields Redis from them.
	maxSearches = 32
	// couponsPerPipeline lets claims in between the parts of a long search.
	couponsPerPipeline = 128
	storesLife         = fullDay
	// edgeLongitude stands in for 180, whose geohash overflows so that no search finds it.
	edgeLongitude = 179.999999
)

var errSearching = problem.New(problem.Overloaded, "too many searches are under way; try again in a moment")

// Found is a coupon in a list; after a search by place, with its nearest store.
type Found struct {
	catalog.Status
	DistanceKM   *float64 `json:"distance_km,omitzero" doc:"With near: how far the nearest store is."`
	NearestStore *Store   `json:"nearest_store,omitzero"`
}

// rank sorts by distance, and then by id.
func (f Found) rank() string { return fmt.Sprintf("%010.3f %s", *f.DistanceKM, f.ID) }

// Nearby finds open coupons by the distance of their stores.
//
// Each version of a coupon's stores has a GEO set of its own, which the first
// search to miss it copies from PostgreSQL. So nothing is ever edited in Redis.
type Nearby struct {
	db       store.Querier
	rdb      *store.Redis
	catalog  *catalog.Catalog
	lists    func(context.Context) ([]storeList, error)
	searches chan struct{}
}

type storeList struct{ Coupon, Version string }

func (l storeList) key() string { return keyPrefix + "stores:" + l.Coupon + ":" + l.Version }

// candidate is an open coupon that has stores.
type candidate struct {
	storeList
	status catalog.Status
}

// NewNearby returns a searcher.
func NewNearby(db store.Querier, rdb *store.Redis, coupons *catalog.Catalog) *Nearby {
	n := &Nearby{db: db, rdb: rdb, catalog: coupons, searches: make(chan struct{}, maxSearches)}
	n.lists = catalog.Cached(n.readLists)
	return n
}

// ParsePoint reads the parameter near.
func ParsePoint(text string) (Point, error) {
	first, second, _ := strings.Cut(text, ",")
	latitude, latitudeErr := strconv.ParseFloat(strings.TrimSpace(first), 64)
	longitude, longitudeErr := strconv.ParseFloat(strings.TrimSpace(second), 64)
	if latitudeErr != nil || longitudeErr != nil {
		return Point{}, problem.New(problem.Invalid, "near must be a latitude and a longitude in degrees, like near=52.52,13.405")
	}
	p := Point{latitude, longitude}
	return p, p.check(problem.Field("near"))
}

// Search returns a page of the open, listed coupons with a store in reach, nearest first.
func (n *Nearby) Search(ctx context.Context, from Point, radiusKM float64, req page.Request) (none page.Page[Found], err error) {
	if !(radiusKM > 0) {
		return none, problem.New(problem.Invalid, "radius_km must be more than zero")
	}
	candidates, err := n.candidates(ctx)
	if err != nil {
		return none, err
	}
	select {
	case n.searches <- struct{}{}:
		defer func() { <-n.searches }()
	default:
		return none, errSearching
	}
	query := &redis.GeoSearchLocationQuery{WithDist: true, GeoSearchQuery: redis.GeoSearchQuery{
		Latitude: from.Latitude, Longitude: min(from.Longitude, edgeLongitude), Radius: radiusKM, RadiusUnit: "km", Sort: "ASC", Count: 1,
	}}
	var found []Found
	for some := range slices.Chunk(candidates, couponsPerPipeline) {
		near, err := n.searchAmong(ctx, some, query)
		if err != nil {
			return none, err
		}
		found = append(found, near...)
	}
	return page.Slice(req, found, Found.rank)
}

func (n *Nearby) candidates(ctx context.Context) (candidates []candidate, err error) {
	lists, err := n.lists(ctx)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(lists))
	for i, list := range lists {
		ids[i] = list.Coupon
	}
	listings, err := n.catalog.Listings(ctx, ids)
	now := time.Now()
	for i, l := range listings {
		if l.Public() && l.State(now) == coupon.Open {
			candidates = append(candidates, candidate{lists[i], l.StatusAt(now)})
		}
	}
	return candidates, err
}

func (n *Nearby) readLists(ctx context.Context) ([]storeList, error) {
	rows, _ := n.db.Query(ctx, `SELECT coupon_id, version::text FROM store_lists JOIN coupons ON id = coupon_id
		WHERE listed AND `+coupon.NotOver)
	lists, err := pgx.CollectRows(rows, pgx.RowToStructByPos[storeList])
	if err != nil {
		return nil, fmt.Errorf("list the coupons with stores: %w", err)
	}
	return lists, nil
}

func (n *Nearby) searchAmong(ctx context.Context, candidates []candidate, query *redis.GeoSearchLocationQuery) ([]Found, error) {
	found, missing, err := n.ask(ctx, candidates, query)
	if err != nil || len(missing) == 0 {
		return found, err
	}
	for _, c := range missing {
		if err := n.copyStores(ctx, c.storeList); err != nil {
			return nil, err
		}
	}
	more, _, err := n.ask(ctx, missing, query)
	return append(found, more...), err
}

// ask finds each candidate's nearest store, and the candidates whose stores are not in Redis.
func (n *Nearby) ask(ctx context.Context, candidates []candidate, query *redis.GeoSearchLocationQuery) (found []Found, missing []candidate, err error) {
	pipe := n.rdb.Pipeline()
	exists, nearest := make([]*redis.IntCmd, len(candidates)), make([]*redis.GeoSearchLocationCmd, len(candidates))
	for i, c := range candidates {
		exists[i] = pipe.Exists(ctx, c.key())
		nearest[i] = pipe.GeoSearchLocation(ctx, c.key(), query)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, nil, fmt.Errorf("search stores: %w", err)
	}
	for i, c := range candidates {
		if exists[i].Val() == 0 {
			missing = append(missing, c)
		} else if hits := nearest[i].Val(); len(hits) > 0 {
			f := Found{Status: c.status, DistanceKM: new(math.Round(hits[0].Dist*1000) / 1000)}
			if err := json.Unmarshal([]byte(hits[0].Name), &f.NearestStore); err != nil {
				return nil, nil, fmt.Errorf("read a store of %s: %w", c.Coupon, err)
			}
			found = append(found, f)
		}
	}
	return found, missing, nil
}

// copyStores may put a newer list under an older version's key, which is then about to fall out of use.
func (n *Nearby) copyStores(ctx context.Context, list storeList) error {
	stores, err := readStores(ctx, n.db, list.Coupon)
	if err != nil || len(stores) == 0 {
		return err
	}
	members := make([]*redis.GeoLocation, len(stores))
	for i, s := range stores {
		encoded, _ := json.Marshal(s) // it was read from JSON
		members[i] = &redis.GeoLocation{Name: string(encoded), Latitude: s.Latitude, Longitude: min(s.Longitude, edgeLongitude)}
	}
	pipe := n.rdb.TxPipeline()
	pipe.GeoAdd(ctx, list.key(), members...)
	pipe.Expire(ctx, list.key(), storesLife)
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("copy the stores of %s: %w", list.Coupon, err)
	}
	return nil
}
