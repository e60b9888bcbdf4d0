package stock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// stampKey holds the stamp. Before codes go on sale the key is deleted rather than rewritten, because deleting works when Redis is
// full, and because a wipe of Redis then changes the stamp in the same way.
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
