package stock

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/store"
	"doorbuster/lua"
)

// A run of items ends at runItems items or at runBytes bytes, which is about 5,000 lone claims. The drain bounds the claims of orders.
const (
	runItems = 1024
	runBytes = 256 << 10
	scanStep = 256
)

var (
	queueRead   = lua.Script("queue_read")
	queueRemove = lua.Script("queue_remove")
	queuePush   = lua.Script("queue_push")
)

// Queues reads and trims the lanes' DB_QUEUE lists.
type Queues struct{ rdb *store.Redis }

// NewQueues returns the queues in rdb.
func NewQueues(rdb *store.Redis) Queues { return Queues{rdb} }

// Read returns a bounded run of items from the head of a lane's queue.
func (q Queues) Read(ctx context.Context, lane Lane) ([]string, error) {
	run, err := queueRead.Run(ctx, q.rdb, []string{lane.Queue(), lane.owner()}, runItems, runBytes, q.rdb.Installation).StringSlice()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", lane.Queue(), err)
	}
	return run, nil
}

// Remove takes those of the items that are still at the head of the queue off it, and announces the drain on DrainedChannel.
func (q Queues) Remove(ctx context.Context, lane Lane, items []Item) error {
	args := make([]any, 0, 3*len(items)+1)
	var latest int64
	for i := range items {
		it := &items[i]
		args = append(args, it.Raw, it.Shard.String(), len(it.Claims))
		if it.Kind == Claims {
			latest = max(latest, it.At.UnixMilli())
		}
	}
	args = append(args, fmt.Sprintf("%d:%d", lane, latest))
	if err := queueRemove.Run(ctx, q.rdb, []string{lane.Queue(), lane.backlog()}, args...).Err(); err != nil {
		return fmt.Errorf("trim %s: %w", lane.Queue(), err)
	}
	return nil
}

// Empty passes every lane's items to record, a run at a time, and removes each run that record accepts. It does not lower the shards'
// counts of queued claims, so the caller must remove the shards afterwards.
func (q Queues) Empty(ctx context.Context, record func(lane Lane, run []string) error) error {
	for lane := range Lane(Lanes) {
		for {
			run, err := q.Read(ctx, lane)
			if err != nil {
				return err
			}
			if len(run) == 0 {
				break
			}
			if err := record(lane, run); err != nil {
				return err
			}
			items := make([]Item, len(run))
			for i, raw := range run {
				items[i].Raw = raw
			}
			if err := q.Remove(ctx, lane, items); err != nil {
				return err
			}
		}
	}
	return nil
}

// ParseDrained reads a message of DrainedChannel. It returns the lane, and the time of the newest claim that was drained.
func ParseDrained(message string) (lane Lane, upTo time.Time, ok bool) {
	number, millis, ok := strings.Cut(message, ":")
	lane = Lane(atoi(number))
	return lane, time.UnixMilli(atoi(millis)), ok && 0 <= lane && lane < Lanes
}

// PushBarrier appends a barrier to a lane's queue.
func (q Queues) PushBarrier(ctx context.Context, lane Lane, token string) error {
	barrier := Item{Kind: Barrier, At: time.Now(), Token: token}
	if err := queuePush.Run(ctx, q.rdb, []string{lane.Queue()}, barrier.Encode()).Err(); err != nil {
		return fmt.Errorf("push a barrier to %s: %w", lane.Queue(), err)
	}
	return nil
}

// Filled returns the lanes whose queues are not empty. A lane that cannot be reached is left out.
func (q Queues) Filled(ctx context.Context) (lanes []Lane, err error) {
	var lengths [Lanes]*redis.IntCmd
	pipe := q.rdb.Pipeline()
	for lane := range Lane(Lanes) {
		lengths[lane] = pipe.LLen(ctx, lane.Queue())
	}
	_, err = pipe.Exec(ctx)
	for lane, length := range lengths {
		if length.Val() > 0 {
			lanes = append(lanes, Lane(lane))
		}
	}
	return lanes, err
}

// Depth is how far behind one lane's drain is.
type Depth struct {
	Items  int64
	Claims int64
	Oldest time.Time // zero if the queue is empty
}

// Depths returns the depth of every lane.
func (q Queues) Depths(ctx context.Context) (depths [Lanes]Depth, err error) {
	var lengths [Lanes]*redis.IntCmd
	var totals, heads [Lanes]*redis.StringCmd
	pipe := q.rdb.Pipeline()
	for lane := range Lane(Lanes) {
		lengths[lane] = pipe.LLen(ctx, lane.Queue())
		totals[lane] = pipe.HGet(ctx, lane.backlog(), backlogTotal)
		heads[lane] = pipe.LIndex(ctx, lane.Queue(), 0)
	}
	if err := execAllowingNil(ctx, pipe); err != nil {
		return depths, fmt.Errorf("measure the queues: %w", err)
	}
	for lane := range depths {
		head, _ := ParseItem(heads[lane].Val()) // an empty queue or an unreadable head has no age
		depths[lane] = Depth{Items: lengths[lane].Val(), Claims: atoi(totals[lane].Val()), Oldest: head.At}
	}
	return depths, nil
}

// Backlog returns the shards that have claims in a queue.
func (q Queues) Backlog(ctx context.Context) ([]Shard, error) {
	var shards []Shard
	cursors := make(map[Lane]uint64, Lanes)
	for lane := range Lane(Lanes) {
		cursors[lane] = 0
	}
	for len(cursors) > 0 {
		pipe, scans := q.rdb.Pipeline(), make(map[Lane]store.Page, len(cursors))
		for lane, cursor := range cursors {
			scans[lane] = store.ScanHash(ctx, pipe, lane.backlog(), cursor, scanStep)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return nil, fmt.Errorf("read the backlog: %w", err)
		}
		for lane, scan := range scans {
			pairs, next, _ := scan.Result() // Exec has reported any error
			for i := 0; i < len(pairs); i += 2 {
				if shard, ok := parseShard(pairs[i]); ok {
					shards = append(shards, shard)
				}
			}
			cursors[lane] = next
			if next == 0 {
				delete(cursors, lane)
			}
		}
	}
	return shards, nil
}

// execAllowingNil runs a pipeline in which a missing value is no fault.
func execAllowingNil(ctx context.Context, pipe store.Pipeline) error {
	cmds, err := pipe.Exec(ctx)
	if !errors.Is(err, redis.Nil) {
		return err
	}
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}

// atoi reads a counter, which is zero when it is missing.
func atoi(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}
