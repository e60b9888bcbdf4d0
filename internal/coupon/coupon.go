package coupon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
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

	Schedule *stock.Schedule `json:"-"` // nil without rounds
	Detailed bool            `json:"-"` // some of its codes have details, or a last day of their own
	SellBy   *time.Time      `json:"-"` // when the next of those expires

	ListVersions map[string]int64 `json:"-"` // by list of users: no older copy of it may admit anybody
}

// WantedShards is the number of shards that the coupon should have in Redis.
func (c *Coupon) WantedShards() int {
	switch {
	case c.ArchivedAt != nil:
		return 0
	case c.Rounds != nil: // only one counter can open a round, and sell it out, without a worker
		return 1
	case HasDraw(c.Allocation): // only one shard can give out its units in order
		return 1
	default:
		return c.Shards
	}
}

// WantedShardsSQL is [Coupon.WantedShards] for a row c of coupons.
const WantedShardsSQL = `CASE WHEN archived_at IS NOT NULL THEN 0 WHEN rounds IS NOT NULL OR allocation IN ('line', 'raffle') THEN 1 ELSE c.shards END`

// Terms returns what the claim path needs to know.
func (c *Coupon) Terms() stock.Terms {
	terms := c.terms()
	terms.Schedule, terms.SellBy = c.Schedule, millis(c.SellBy)
	terms.ListVersions = c.ListVersions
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

// Unarchived returns the ids of the coupons that are not archived.
func Unarchived(ctx context.Context, db store.Querier) (ids []string, err error) {
	if err := db.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM coupons WHERE archived_at IS NULL)`).Scan(&ids); err != nil {
		return nil, fmt.Errorf("list the coupons that are not archived: %w", err)
	}
	return ids, nil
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
	Scope    auth.Scope
	Group    string // empty for the coupons of any group, or of none
}

// List returns coupons in the order of their ids.
func List(ctx context.Context, db store.Querier, filter Filter, req page.Request) (page.Page[Coupon], error) {
	after, err := After(req)
	if err != nil {
		return page.Page[Coupon]{}, err
	}
	if err := CheckGroup(filter.Group); err != nil {
		return page.Page[Coupon]{}, err
	}
	coupons, err := queryAll[Coupon](ctx, db, `SELECT `+columns+` FROM coupons
		WHERE id > $1 AND (archived_at IS NOT NULL) = $2 AND id LIKE ANY($4) AND $5 IN ('', "group") ORDER BY id LIMIT $3`,
		after, filter.Archived, req.Fetch(), filter.Scope.Like(), filter.Group)
	return page.Of(req, coupons, func(c Coupon) string { return c.ID }), err
}

// After returns the id in the cursor of a list of coupons.
func After(req page.Request) (string, error) {
	after, err := page.After(req, "")
	if err != nil || after != "" && !ValidID(after) {
		return "", problem.New(problem.Invalid, "{cursor} is not one that this list gave out")
	}
	return after, nil
}

// NotOver is the SQL condition for a coupon that is neither archived nor ended. It can use an index.
const NotOver = `archived_at IS NULL AND coalesce(ends_at, 'infinity') > now() AND coalesce(valid_until > now(), true)`

// ListedIDs returns, in order, up to limit ids of the public list after one. With a
// state it leaves out the coupons that are sure to have another.
func ListedIDs(ctx context.Context, db store.Querier, state State, after string, limit int) (ids []string, err error) {
	const (
		current = `(SELECT id, listed, starts_at, paused, rounds FROM coupons WHERE ` + NotOver + ` OFFSET 0) c WHERE `
		started = `coalesce(starts_at <= now(), true) AND `
	)
	candidates := map[State]string{
		"":       `coupons WHERE archived_at IS NULL`,
		Ended:    `coupons WHERE archived_at IS NULL AND least(ends_at, valid_until) <= now()`,
		Upcoming: current + `(starts_at > now() OR rounds IS NOT NULL)`,
		Paused:   current + started + `paused`,
		SoldOut:  current + started + `NOT paused`,
		Open:     current + started + `NOT paused AND EXISTS (SELECT FROM batches WHERE coupon_id = c.id AND online)`,
	}[state]
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT id FROM `+candidates+` AND listed AND id > $1 ORDER BY id LIMIT $2)`, after, limit).Scan(&ids)
	if err != nil {
		return nil, fmt.Errorf("list coupons: %w", err)
	}
	return ids, nil
}
