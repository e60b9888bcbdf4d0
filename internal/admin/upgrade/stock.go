package upgrade

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"doorbuster/internal/coupon"
	"doorbuster/internal/coupon/code"
	"doorbuster/internal/lock"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/store"
)

const (
	keyStep     = 10_000 // codes
	scanStep    = 1000   // keys of Redis
	rebuildStep = 64     // coupons
)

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
		_, err = u.db.Exec(ctx, `UPDATE codes c SET loose = k.key FROM unnest($4::bigint[], $5::text[]) AS k (unit, key)
			WHERE coupon_id = $1 AND c.unit BETWEEN $2 AND $3 AND c.unit = k.unit AND k.key <> coalesce(loose, lookup)`, id, from, last, units, keys)
		if err != nil {
			return err
		}
		from = last + 1
	}
}

// laneKey matches a lane's keys, but for its queue and its owner. Those of an earlier build have codes in them.
var laneKey = regexp.MustCompile(`^doorbuster:\{\d+[a-z]+\}:(backlog|call:\w+|[\w-]+:\d+:\w+)$`)

// clearLanes removes every shard from Redis.
func (u *upgrade) clearLanes(ctx context.Context) error {
	return u.rdb.EachPrimary(ctx, func(ctx context.Context, primary store.Primary) error {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			keys, next, err := store.Scan(ctx, primary, cursor, "doorbuster:{*", scanStep).Result()
			if err != nil {
				return fmt.Errorf("look for old keys: %w", err)
			}
			pipe := u.rdb.Pipeline()
			for _, key := range keys {
				if laneKey.MatchString(key) {
					pipe.Unlink(ctx, key)
				}
			}
			if _, err := pipe.Exec(ctx); err != nil {
				return fmt.Errorf("remove old keys: %w", err)
			}
			cursor = next
		}
		return nil
	})
}

// rebuild puts the lists, and the coupons that are not over, into Redis. The others follow when somebody asks for them.
func (u *upgrade) rebuild(ctx context.Context) error {
	locker, err := lock.New(lock.Config{Redis: u.rdb, DB: u.db, Log: u.log})
	if err != nil {
		return err
	}
	defer locker.Close()
	if _, err := audience.NewMirror(u.db, u.rdb, locker).Sweep(ctx); err != nil {
		u.log.Warn("some lists are left for the worker to load", "error", err)
	}
	reconciler := reconcile.New(u.db, u.rdb, u.drainer, locker, u.log)
	for last := (coupon.Placement{}); ; {
		placements, err := coupon.Placements(ctx, u.db, last, rebuildStep)
		if err != nil || len(placements) == 0 {
			return err
		}
		for _, last = range placements {
			if err := reconciler.Repair(ctx, last.Coupon); err != nil {
				return err
			}
		}
	}
}
