package coupon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// Coupon is the offer that a shopper sees.
type Coupon struct {
	ID string `json:"id"`
	Definition
	Revision   int64      `json:"revision" doc:"Rises with each edit; the ETag holds it."`
	CreatedAt  time.Time  `json:"created_at"`
	UpdatedAt  time.Time  `json:"updated_at"`
	ArchivedAt *time.Time `json:"archived_at" nullable:"true"`
}

// WantedShards is the number of shards that the coupon should have in Redis.
func (c *Coupon) WantedShards() int {
	if c.ArchivedAt != nil {
		return 0
	}
	return c.Shards
}

// Terms returns what the claim path needs to know.
func (c *Coupon) Terms() stock.Terms {
	terms := c.terms()
	if c.ArchivedAt != nil {
		terms.EndsAt = stock.Archived
	}
	return terms
}

// NotFound returns the refusal for a coupon that does not exist.
func NotFound(id string) error { return problem.New(problem.NotFound, "there is no coupon %.80q", id) }

// Get returns one coupon.
func Get(ctx context.Context, db store.Querier, id string) (Coupon, error) {
	if !ValidID(id) {
		return Coupon{}, NotFound(id)
	}
	c, err := queryOne[Coupon](ctx, db, `SELECT `+columns+` FROM coupons WHERE id = $1`, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return c, NotFound(id)
	}
	return c, err
}

// GetAll returns those of the coupons that exist, in the order of their ids.
func GetAll(ctx context.Context, db store.Querier, ids []string) ([]Coupon, error) {
	return queryAll[Coupon](ctx, db, `SELECT `+columns+` FROM coupons WHERE id = ANY($1) ORDER BY id`, ids)
}

// CreatedSince returns the ids of the coupons created after a time, and the database's clock.
func CreatedSince(ctx context.Context, db store.Querier, since time.Time) (ids []string, now time.Time, err error) {
	if err := db.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM coupons WHERE created_at > $1), now()`, since).Scan(&ids, &now); err != nil {
		return nil, now, fmt.Errorf("list new coupons: %w", err)
	}
	return ids, now, nil
}

// Filter narrows a list of coupons.
type Filter struct {
	Archived bool // archived ones instead of the others
	Listed   bool // only those in the public list
}

// List returns coupons in the order of their ids.
func List(ctx context.Context, db store.Querier, filter Filter, req page.Request) (page.Page[Coupon], error) {
	after, err := page.After(req, "")
	if err != nil || after != "" && !ValidID(after) {
		return page.Page[Coupon]{}, problem.New(problem.Invalid, "cursor is not one that this list gave out")
	}
	coupons, err := queryAll[Coupon](ctx, db, `SELECT `+columns+` FROM coupons
		WHERE id > $1 AND (archived_at IS NOT NULL) = $2 AND (listed OR NOT $3) ORDER BY id LIMIT $4`,
		after, filter.Archived, filter.Listed, req.Fetch())
	return page.Of(req, coupons, func(c Coupon) string { return c.ID }), err
}

// Placement is a coupon's layout beside the number of shards that it should have.
type Placement struct {
	oplog.Layout
	Wanted int
	Ops    int64 // numbered so far, over all shards
}

// Placements returns every coupon that is in Redis or should be.
func Placements(ctx context.Context, db store.Querier) ([]Placement, error) {
	rows, _ := db.Query(ctx, `
		SELECT c.id, l.generation, l.shards, l.sold_out, l.suspect, CASE WHEN c.archived_at IS NULL THEN c.shards ELSE 0 END,
			(SELECT coalesce(sum(last_op), 0)::bigint FROM shards WHERE coupon_id = c.id)
		FROM coupons c JOIN layouts l ON l.coupon_id = c.id
		WHERE c.archived_at IS NULL OR l.shards > 0 OR l.suspect`)
	placements, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Placement])
	if err != nil {
		return nil, fmt.Errorf("read placements: %w", err)
	}
	return placements, nil
}
