package coupon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock/oplog"
)

// Create stores a new coupon. It reaches Redis with its first reconcile.
func Create(ctx context.Context, tx pgx.Tx, id string, d Definition) (Coupon, error) {
	if err := CheckID(id); err != nil {
		return Coupon{}, err
	}
	if err := d.normalize(); err != nil {
		return Coupon{}, err
	}
	c := Coupon{ID: id, Definition: d}
	c.CountRounds(&Coupon{}, time.Now(), 0)
	args, err := c.namedArgs(ctx, tx)
	if err != nil {
		return c, err
	}
	c, err = queryOne[Coupon](ctx, tx, `INSERT INTO coupons (id, schedule, `+definitionColumns+`) VALUES (@id, @schedule, `+definitionValues+`)
		ON CONFLICT DO NOTHING RETURNING `+columns, args)
	if errors.Is(err, pgx.ErrNoRows) {
		return c, problem.New(problem.AlreadyExists, "coupon %q exists already; edit it with PATCH, or choose another id", id).Coded("id_taken", "id")
	}
	if err == nil && c.Kind == Shared {
		err = storeShared(ctx, tx, &c)
	}
	if err != nil {
		return c, err
	}
	return c, oplog.Create(ctx, tx, id)
}

// Edit lets change rewrite a coupon's definition, and gives its shards the new terms.
func Edit(ctx context.Context, tx pgx.Tx, id string, change func(*Coupon) error) (Coupon, error) {
	ops, c, err := lockActive(ctx, tx, id)
	if err != nil {
		return c, err
	}
	before := c
	if err := change(&c); err != nil {
		return c, err
	}
	if err := c.normalize(); err != nil {
		return c, err
	}
	if c.Kind != before.Kind || c.CaseSensitive != before.CaseSensitive || c.Code != before.Code {
		if err := requireNoBatch(ctx, tx, id); err != nil {
			return c, err
		}
		if err := storeShared(ctx, tx, &c); err != nil {
			return c, err
		}
	}
	args, err := c.namedArgs(ctx, tx)
	if err != nil {
		return c, err
	}
	c, err = queryOne[Coupon](ctx, tx, `UPDATE coupons SET (`+definitionColumns+`) = (`+definitionValues+`),
		schedule = @schedule, revision = revision + 1, updated_at = now() WHERE id = @id RETURNING `+columns, args)
	if err != nil {
		return c, err
	}
	ops.SetTerms(c.Terms())
	return c, ops.Flush(ctx)
}

// RequireLists makes a coupon's claims need these versions of the lists of users, or later ones.
// For a coupon that takes entries, the new revision does the same for those.
func RequireLists(ctx context.Context, tx pgx.Tx, id string, versions map[string]int64) error {
	ops, err := oplog.Lock(ctx, tx, id)
	if err != nil {
		return err
	}
	c, err := Get(ctx, tx, id)
	if err != nil {
		return err
	}
	required := maps.Clone(c.ListVersions)
	for list, version := range versions {
		required[list] = max(required[list], version)
	}
	if maps.Equal(required, c.ListVersions) {
		return nil
	}
	c, err = queryOne[Coupon](ctx, tx, `UPDATE coupons SET list_versions = $2, revision = revision + (allocation <> $3)::int
		WHERE id = $1 RETURNING `+columns, id, required, FirstCome)
	if err != nil {
		return err
	}
	ops.SetTerms(c.Terms())
	return ops.Flush(ctx)
}

// Archive ends a coupon for good. A reconcile then takes it out of Redis.
func Archive(ctx context.Context, tx pgx.Tx, id string) error {
	ops, err := oplog.Lock(ctx, tx, id)
	if err != nil {
		return err
	}
	c, err := queryOne[Coupon](ctx, tx, `UPDATE coupons SET archived_at = now(), revision = revision + 1, updated_at = now()
		WHERE id = $1 AND archived_at IS NULL RETURNING `+columns, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	ops.SetTerms(c.Terms())
	ops.Suspect = true
	return ops.Flush(ctx)
}

// lockActive takes the coupon's turn at its ops, and refuses an archived one.
func lockActive(ctx context.Context, tx pgx.Tx, id string) (*oplog.Writer, Coupon, error) {
	ops, err := oplog.Lock(ctx, tx, id)
	if err != nil {
		return nil, Coupon{}, err
	}
	c, err := Get(ctx, tx, id)
	if err == nil {
		err = c.RequireActive()
	}
	return ops, c, err
}

// RequireActive refuses an archived coupon.
func (c *Coupon) RequireActive() error {
	if c.ArchivedAt != nil {
		return problem.New(problem.WrongState, "coupon %q is archived and cannot be changed; create a new one", c.ID)
	}
	return nil
}

func requireNoBatch(ctx context.Context, tx pgx.Tx, id string) error {
	var exists bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM batches WHERE coupon_id = $1 AND coalesce(kept, size) > 0)`, id).Scan(&exists)
	if err != nil {
		return fmt.Errorf("look for batches: %w", err)
	}
	if exists {
		return problem.New(problem.WrongState, "{kind}, {code} and {case_sensitive} are fixed once a coupon has a batch; create a new coupon")
	}
	return nil
}
