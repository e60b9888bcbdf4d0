package discover

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

const (
	// maxStores bounds a coupon's stores, and so the time that one search keeps Redis.
	maxStores = 2000
	// maxLatitude is as near to the poles as Redis's GEO goes.
	maxLatitude  = 85.05
	maxLongitude = 180
)

// Point is a place on Earth, in degrees.
type Point struct {
	Latitude  float64 `json:"latitude" doc:"From -85.05 to 85.05."`
	Longitude float64 `json:"longitude" doc:"From -180 to 180."`
}

// Store is a place where a coupon can be used.
type Store struct {
	Name string `json:"name" maxLength:"200"`
	Point
}

// check is written so that NaN fails too.
func (p Point) check(field problem.Sentence) error {
	switch {
	case !(math.Abs(p.Latitude) <= maxLatitude):
		return problem.New(problem.Invalid, "%s: latitude must be from -%v to %v, not %v", field, maxLatitude, maxLatitude, p.Latitude)
	case !(math.Abs(p.Longitude) <= maxLongitude):
		return problem.New(problem.Invalid, "%s: longitude must be from -%v to %v, not %v", field, maxLongitude, maxLongitude, p.Longitude)
	}
	return nil
}

func checkStores(stores []Store) error {
	if len(stores) > maxStores {
		return problem.New(problem.Invalid, "{stores}: a coupon may have %d at most", maxStores)
	}
	for i, s := range stores {
		field := problem.Say("{stores}[%d]", i)
		if strings.TrimSpace(s.Name) == "" || strings.ContainsFunc(s.Name, unicode.IsControl) {
			return problem.New(problem.Invalid, "%s: name must be one line of text", field)
		}
		if err := s.check(field); err != nil {
			return err
		}
	}
	return nil
}

// Stores records where coupons can be used.
type Stores struct{ DB *pgxpool.Pool }

// Of returns a coupon's stores, in the order in which they were given.
func (s Stores) Of(ctx context.Context, id string) ([]Store, error) {
	if _, err := coupon.Get(ctx, s.DB, id); err != nil {
		return nil, err
	}
	return readStores(ctx, s.DB, id)
}

// Any reports whether some coupon has a store.
func (s Stores) Any(ctx context.Context) (found bool, err error) {
	if err := s.DB.QueryRow(ctx, `SELECT EXISTS (SELECT FROM store_lists)`).Scan(&found); err != nil {
		return false, fmt.Errorf("look for stores: %w", err)
	}
	return found, nil
}

// Replace gives a coupon a new list of stores, which may be empty.
func (s Stores) Replace(ctx context.Context, who auth.Actor, id string, stores []Store) error {
	if err := checkStores(stores); err != nil {
		return err
	}
	c, err := coupon.Get(ctx, s.DB, id)
	if err != nil {
		return err
	}
	if c.ArchivedAt != nil {
		return problem.New(problem.WrongState, "the coupon %q is archived, and can no longer be changed", id)
	}
	return store.Tx(ctx, s.DB, func(tx pgx.Tx) error {
		changed, err := writeStores(ctx, tx, id, stores)
		if err != nil || !changed {
			return err
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "coupon.stores", id, fmt.Sprintf("a list of %d", len(stores))))
	})
}

func writeStores(ctx context.Context, tx pgx.Tx, id string, stores []Store) (changed bool, err error) {
	sql, args := `DELETE FROM store_lists WHERE coupon_id = $1`, []any{id}
	if len(stores) > 0 {
		sql, args = `INSERT INTO store_lists AS l (coupon_id, stores) VALUES ($1, $2) ON CONFLICT (coupon_id)
			DO UPDATE SET stores = excluded.stores, version = excluded.version WHERE l.stores <> excluded.stores`, []any{id, stores}
	}
	tag, err := tx.Exec(ctx, sql, args...)
	if err != nil {
		return false, fmt.Errorf("record stores: %w", err)
	}
	return tag.RowsAffected() > 0, nil
}

func readStores(ctx context.Context, db store.Querier, id string) ([]Store, error) {
	stores := []Store{}
	err := db.QueryRow(ctx, `SELECT stores FROM store_lists WHERE coupon_id = $1`, id).Scan(&stores)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("read stores: %w", err)
	}
	return stores, nil
}
