package upgrade

import (
	"context"
	"fmt"
	"slices"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/lock"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/sale/reconcile"
)

const keyStep = 10_000 // codes

// keyCodes gives the codes that format 1 has stored their loose keys.
func (u *upgrade) keyCodes(ctx context.Context) error {
	coupons, err := u.couponsWhere(ctx, `unkeyed`)
	if err != nil {
		return err
	}
	for _, id := range coupons {
		if err := u.keyCodesOf(ctx, id); err != nil {
			return fmt.Errorf("add the loose keys of %s: %w", id, err)
		}
	}
	return nil
}

func (u *upgrade) keyCodesOf(ctx context.Context, id string) error {
	for from := int64(0); ; {
		var units []int64
		var keys []string
		err := u.db.QueryRow(ctx, `SELECT array_agg(unit), array_agg(lookup) FROM (
			SELECT unit, lookup FROM codes WHERE coupon_id = $1 AND unit >= $2 ORDER BY unit LIMIT $3) step`, id, from, keyStep).Scan(&units, &keys)
		if err != nil {
			return err
		}
		if len(units) == 0 {
			_, err := u.db.Exec(ctx, `UPDATE upgrade_tasks SET unkeyed = false WHERE coupon_id = $1`, id)
			return err
		}
		for i, lookup := range keys {
			keys[i] = code.Loose(lookup)
		}
		last := slices.Max(units)
		_, err = u.db.Exec(ctx, `UPDATE codes c SET loose = k.key, unpadded = substring(k.key FROM '^0+([1-9][0-9]*|0)$')
			FROM unnest($4::bigint[], $5::text[]) AS k (unit, key)
			WHERE coupon_id = $1 AND c.unit BETWEEN $2 AND $3 AND c.unit = k.unit AND k.key <> coalesce(loose, lookup)`, id, from, last, units, keys)
		if err != nil {
			return err
		}
		from = last + 1
	}
}

// rebuild puts the lists, and the coupons that are not over, into Redis.
func (u *upgrade) rebuild(ctx context.Context) error {
	locker, err := lock.New(lock.Config{Redis: u.rdb, DB: u.db, Log: u.log})
	if err != nil {
		return err
	}
	defer locker.Close()
	if _, err := audience.NewMirror(u.db, u.rdb, locker).Sweep(ctx); err != nil {
		u.log.Warn("some lists are left for the worker to load", "error", err)
	}
	return reconcile.New(u.db, u.rdb, u.drainer, locker, u.log).RepairAll(ctx)
}
