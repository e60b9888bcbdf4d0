package store

import (
	"context"
	"sync"
)

const keysStep = 1000

// EachKey calls fn with the keys that match a pattern, a step at a time and never concurrently. A key may come twice.
func (r *Redis) EachKey(ctx context.Context, pattern string, fn func(keys []string) error) error {
	var turn sync.Mutex
	return r.EachPrimary(ctx, func(ctx context.Context, primary Primary) error {
		turn.Lock()
		defer turn.Unlock()
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			keys, next, err := Scan(ctx, primary, cursor, pattern, keysStep).Result()
			if err != nil {
				return err
			}
			if err := fn(keys); err != nil {
				return err
			}
			cursor = next
		}
		return nil
	})
}

// RemoveKeys removes the keys that match a pattern.
func (r *Redis) RemoveKeys(ctx context.Context, pattern string) error {
	return r.EachKey(ctx, pattern, func(keys []string) error { return r.RemoveEach(ctx, keys) })
}

// RemoveEach removes keys that may lie on different primaries.
func (r *Redis) RemoveEach(ctx context.Context, keys []string) error {
	pipe := r.Pipeline()
	for _, key := range keys {
		pipe.Unlink(ctx, key)
	}
	_, err := pipe.Exec(ctx)
	return err
}
