package stock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// stampKey is deleted before codes go on sale, not rewritten: that works when
// Redis is full, and a wipe then has the same effect.
const stampKey = "doorbuster:stamp"

// Stamp returns a value that stays the same only while no codes are put on sale.
func (s Shards) Stamp(ctx context.Context) (string, error) {
	fresh := rand.Text()
	stamp, err := s.rdb.SetArgs(ctx, stampKey, fresh, redis.SetArgs{Mode: "NX", Get: true}).Result()
	if errors.Is(err, redis.Nil) {
		return fresh, nil
	}
	if err != nil {
		return "", fmt.Errorf("read the stamp: %w", err)
	}
	return stamp, nil
}

func (s Shards) breakStamp(ctx context.Context) error {
	if err := s.rdb.Del(ctx, stampKey).Err(); err != nil {
		return fmt.Errorf("break the stamp: %w", err)
	}
	return nil
}
