package coupon

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock/oplog"
)

// EditArchived is Edit for an archived coupon. Its claims still stand, so it allows a change of valid_until, and of nothing else.
func EditArchived(ctx context.Context, tx pgx.Tx, id string, change func(*Coupon) error) (Coupon, error) {
	if _, err := oplog.Lock(ctx, tx, id); err != nil {
		return Coupon{}, err
	}
	c, err := Get(ctx, tx, id)
	if err != nil {
		return c, err
	}
	fixed := c.fixedOnceArchived()
	if err := change(&c); err != nil {
		return c, err
	}
	if !bytes.Equal(fixed, c.fixedOnceArchived()) {
		return c, problem.New(problem.WrongState, "coupon %q is archived, so only its {valid_until} can be changed; create a new one", id)
	}
	if err := checkTime("valid_until", c.ValidUntil); err != nil {
		return c, err
	}
	if err := c.requireOwnCode(ctx, tx); err != nil {
		return c, err
	}
	return queryOne[Coupon](ctx, tx, `UPDATE coupons SET valid_until = date_trunc('milliseconds', $2::timestamptz), revision = revision + 1, updated_at = now()
		WHERE id = $1 RETURNING `+columns, id, c.ValidUntil)
}

// fixedOnceArchived encodes all of the definition but valid_until.
func (d *Definition) fixedOnceArchived() []byte {
	rest := *d
	rest.ValidUntil = nil
	encoded, _ := json.Marshal(rest) // it was read from JSON or from the database
	return encoded
}

// requireOwnCode refuses a shared coupon whose code has passed to another, since no checkout could find its claims again.
func (c *Coupon) requireOwnCode(ctx context.Context, tx pgx.Tx) error {
	if c.Kind != Shared {
		return nil
	}
	found, err := tx.Exec(ctx, `SELECT FROM codes WHERE coupon_id = $1 AND unit = $2`, c.ID, SharedUnit)
	if err != nil {
		return fmt.Errorf("look for the shared code of %s: %w", c.ID, err)
	}
	if found.RowsAffected() == 0 {
		return problem.New(problem.WrongState, "the shared code of coupon %q has passed to another coupon; edit that one", c.ID)
	}
	return nil
}
