package stock

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/store"
)

// waitMillis stays under the client's read timeout.
const waitMillis = 1500

// Durability is what a claim waits for before it is acknowledged. It narrows
// what a loss of Redis can take; the witnesses close that gap.
type Durability struct {
	Replicas int  // this many replicas have the claim
	Disk     bool // the primary's append-only file has it; needs Redis 7.2
}

// run sends cmd and the waits in one pipeline to the server that holds key,
// because a wait covers only the writes of its own connection.
func (d Durability) run(ctx context.Context, rdb *store.Redis, key string, cmd *redis.Cmd) (string, error) {
	primary, err := rdb.Primary(ctx, key)
	if err != nil {
		return "", fmt.Errorf("find the primary: %w", err)
	}
	pipe := primary.Pipeline()
	_ = pipe.Process(ctx, cmd) // only queues it
	var replicas, disk *redis.Cmd
	if d.Replicas > 0 {
		replicas = pipe.Do(ctx, "wait", d.Replicas, waitMillis)
	}
	if d.Disk {
		disk = pipe.Do(ctx, "waitaof", 1, 0, waitMillis)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return "", err
	}
	if replicas != nil {
		if n, _ := replicas.Int(); n < d.Replicas {
			return "", fmt.Errorf("%d of %d replicas confirmed the claims in time", n, d.Replicas)
		}
	}
	if disk != nil {
		if counts, _ := disk.Int64Slice(); len(counts) == 0 || counts[0] == 0 {
			return "", errors.New("the append-only file was not synced in time")
		}
	}
	return cmd.Text()
}
