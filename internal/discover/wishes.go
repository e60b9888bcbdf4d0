package discover

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/store"
	"doorbuster/lua"
)

const (
	// maxWishes bounds a user's list. Requests that overlap can pass it by a few.
	maxWishes = 200
	// copyLife is how long Redis keeps a copy of a user's wishes or check-ins. It is
	// also how long one can be wrong, if a write's caller gave up on a failure.
	copyLife      = 10 * time.Minute
	wishesTimeout = 5 * time.Second

	// No coupon's id has a colon.
	stateField = ":state"
	stateWhole = "whole"

	// countWishes ends a statement whose "changed" rows are the wishes that it added or removed.
	countWishes = `
		INSERT INTO wish_counts AS c (coupon_id, stripe, wishes) SELECT coupon_id, hashtext(user_id) & 15, change FROM changed
		ON CONFLICT (coupon_id, stripe) DO UPDATE SET wishes = c.wishes + excluded.wishes`
)

var (
	openWishes = lua.Script("discover_wishes_open")
	fillWishes = lua.Script("discover_wishes_fill")
)

// Wish is a coupon that a user has saved.
type Wish struct {
	catalog.Status
	WishedAt time.Time `json:"wished_at"`
}

// Wishes keeps users' wish lists, and the number who want each coupon.
type Wishes struct {
	DB       store.Querier
	Redis    *store.Redis
	Catalog  *catalog.Catalog
	Calendar Calendar

	coupons *gather.Loader[string, []string] // by user
}

// NewWishes returns the wish lists of every user.
func NewWishes(db store.Querier, rdb *store.Redis, coupons *catalog.Catalog, calendar Calendar) *Wishes {
	w := &Wishes{DB: db, Redis: rdb, Catalog: coupons, Calendar: calendar}
	w.coupons = gather.New(wishesTimeout, w.readCoupons)
	return w
}

func wishesKey(user string) string { return keyPrefix + "wishes:" + user }

// Add saves an upcoming coupon for a user. A repeat returns the same wish, also once the coupon has opened.
func (w *Wishes) Add(ctx context.Context, user, id string) (wish Wish, added bool, err error) {
	wish.Status, err = w.Catalog.Status(ctx, id)
	if err != nil {
		return wish, false, err
	}
	if wish.State == coupon.Upcoming {
		tag, err := w.DB.Exec(ctx, `WITH changed AS (
			INSERT INTO wishes (user_id, coupon_id, wished_at) SELECT $1, $2, $3 WHERE (SELECT count(*) FROM wishes WHERE user_id = $1) < $4
			ON CONFLICT DO NOTHING RETURNING user_id, coupon_id, 1 AS change)`+countWishes,
			user, id, w.Calendar.Now().Truncate(time.Millisecond), maxWishes)
		if err != nil {
			return wish, false, fmt.Errorf("record a wish: %w", err)
		}
		added = tag.RowsAffected() > 0
	}
	if err := w.dropCopy(ctx, user); err != nil {
		return wish, false, err
	}
	times, err := w.timesOf(ctx, user)
	wish.WishedAt = times[id]
	switch {
	case err != nil || added || !wish.WishedAt.IsZero():
		return wish, added, err
	case wish.State != coupon.Upcoming:
		return wish, false, problem.New(problem.WrongState, "only an upcoming coupon can be wished for, and this one is %s", wish.State)
	default:
		return wish, false, problem.New(problem.LimitReached, "a wish list holds %d coupons; remove one first", maxWishes)
	}
}

// Remove takes a coupon off a user's list, if it is there.
func (w *Wishes) Remove(ctx context.Context, user, id string) error {
	if err := w.Catalog.Screen(ctx, id); err != nil {
		return err
	}
	_, err := w.DB.Exec(ctx, `WITH changed AS (
		DELETE FROM wishes WHERE user_id = $1 AND coupon_id = $2 RETURNING user_id, coupon_id, -1 AS change)`+countWishes, user, id)
	if err != nil {
		return fmt.Errorf("remove a wish: %w", err)
	}
	return w.dropCopy(ctx, user)
}

// List returns a page of a user's wishes, in the order of the coupons' ids.
func (w *Wishes) List(ctx context.Context, user string, req page.Request) (none page.Page[Wish], err error) {
	times, err := w.timesOf(ctx, user)
	if err != nil {
		return none, err
	}
	wishes := make([]Wish, 0, len(times))
	for id, at := range times {
		wishes = append(wishes, Wish{catalog.Status{ID: id}, at})
	}
	list, err := page.Slice(req, wishes, func(w Wish) string { return w.ID })
	if err != nil {
		return none, err
	}
	ids := make([]string, len(list.Items))
	for i, wish := range list.Items {
		ids[i] = wish.ID
	}
	listings, err := w.Catalog.Listings(ctx, ids)
	for i, listing := range listings {
		if listing != nil {
			list.Items[i].Status = listing.StatusAt(w.Calendar.Now())
		}
	}
	return list, err
}

// Coupons returns the ids of the coupons that a user has saved. Those who ask at the same time share a query.
func (w *Wishes) Coupons(ctx context.Context, user string) ([]string, error) {
	return w.coupons.Get(ctx, user)
}

func (w *Wishes) readCoupons(ctx context.Context, users []string) ([][]string, error) {
	rows, _ := w.DB.Query(ctx, `SELECT ARRAY(SELECT coupon_id FROM wishes WHERE user_id = who ORDER BY coupon_id)
		FROM unnest($1::text[]) WITH ORDINALITY AS asked (who, n) ORDER BY n`, users)
	coupons, err := pgx.CollectRows(rows, pgx.RowTo[[]string])
	if err != nil {
		return nil, fmt.Errorf("read wishes: %w", err)
	}
	return coupons, nil
}

// Count returns how many want each of the coupons, unless it is archived.
func (w *Wishes) Count(ctx context.Context, coupons []string) (counts map[string]int64, err error) {
	err = w.DB.QueryRow(ctx, `SELECT json_object_agg(id, (SELECT sum(wishes) FROM wish_counts WHERE coupon_id = id))
		FROM coupons WHERE id = ANY($1) AND archived_at IS NULL`, coupons).Scan(&counts)
	if err != nil {
		return nil, fmt.Errorf("count wishes: %w", err)
	}
	return counts, nil
}

// dropCopy follows every write. Its failure fails the request, so that the caller repeats both.
func (w *Wishes) dropCopy(ctx context.Context, user string) error {
	if err := w.Redis.Unlink(ctx, wishesKey(user)).Err(); err != nil {
		return fmt.Errorf("drop the copy of a wish list: %w", err)
	}
	return nil
}

// timesOf returns when a user wished for each coupon: from their hash if Redis
// has it whole, and else from PostgreSQL.
func (w *Wishes) timesOf(ctx context.Context, user string) (map[string]time.Time, error) {
	keys := []string{wishesKey(user)}
	hash, redisErr := openWishes.Run(ctx, w.Redis, keys, rand.Text(), int(copyLife.Seconds())).StringSlice()
	times, state := parseWishes(hash)
	if state == stateWhole {
		return times, nil
	}
	args := []any{state}
	var id string
	var at time.Time
	rows, _ := w.DB.Query(ctx, `SELECT coupon_id, wished_at FROM wishes WHERE user_id = $1`, user)
	_, err := pgx.ForEachRow(rows, []any{&id, &at}, func() error {
		times[id], args = at, append(args, id, at.UnixMilli())
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read wishes: %w", err)
	}
	if redisErr == nil {
		fillWishes.Run(ctx, w.Redis, keys, args...) // if it fails, the next read tries again
	}
	return times, nil
}

func parseWishes(hash []string) (times map[string]time.Time, state string) {
	times = make(map[string]time.Time)
	for i := 0; i+1 < len(hash); i += 2 {
		if hash[i] == stateField {
			state = hash[i+1]
		} else if ms, err := strconv.ParseInt(hash[i+1], 10, 64); err == nil {
			times[hash[i]] = time.UnixMilli(ms).UTC()
		}
	}
	return times, state
}
