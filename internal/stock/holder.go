package stock

import (
	"context"
	"fmt"
	"slices"
	"time"

	"doorbuster/internal/kit/wire"
	"doorbuster/internal/store"
	"doorbuster/lua"
)

// holdersUsers bounds the users that one call looks for.
const holdersUsers = 32

var holdersRead = lua.Script("holders_read")

// Holder is what Redis remembers of a claim: enough to know a repeat, to count toward
// a limit, and to record the claim again if the ledger loses it.
type Holder struct {
	ClaimedAt time.Time
	ID        int64
	Key       string
	Unit      int64 // the answer to a winner leaves it out
}

func packHolders(holders []Holder) (b []byte) {
	for _, h := range holders {
		b = wire.AppendInt(b, 6, h.ClaimedAt.UnixMilli())
		b = wire.AppendInt(b, 6, h.Unit)
		b = wire.AppendInt(b, 8, h.ID)
		b = wire.AppendString(b, 1, h.Key)
	}
	return b
}

func readHolder(r *wire.Reader) Holder {
	return Holder{ClaimedAt: readTime(r), Unit: r.Int(6), ID: r.Int(8), Key: r.Text(1)}
}

func readTime(r *wire.Reader) time.Time { return time.UnixMilli(r.Int(6)).UTC() }

// ParseHolders reads one value of a shard's holders.
func ParseHolders(value string) ([]Holder, error) {
	var holders []Holder
	r := wire.NewReader(value)
	for r.More() {
		holders = append(holders, readHolder(r))
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("read holders: %w", err)
	}
	return holders, nil
}

// Holding is a holder, and where it was found.
type Holding struct {
	Holder
	Shard Shard
}

// Holdings returns what each of the users holds in the shards, in the users' order.
func (s Shards) Holdings(ctx context.Context, shards []Shard, users []string) (all [][]Holding, err error) {
	groups := byLane(shards)
	for step := range slices.Chunk(users, holdersUsers) {
		found, err := s.holdings(ctx, groups, step)
		if err != nil {
			return nil, fmt.Errorf("read users' holders: %w", err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func (s Shards) holdings(ctx context.Context, groups [][]Shard, users []string) ([][]Holding, error) {
	replies, err := s.runEach(ctx, holdersRead, len(groups), func(i int) (keys []string, args []any) {
		for _, shard := range groups[i] {
			keys = append(keys, shard.Holders())
		}
		for _, user := range users {
			args = append(args, user)
		}
		return keys, args
	})
	if err != nil {
		return nil, err
	}
	byUser := make([][]Holding, len(users))
	for i, finds := range replies {
		for find := range slices.Chunk(finds, 3) {
			shard, user := groups[i][atoi(find[0])], atoi(find[1])
			holders, err := ParseHolders(find[2])
			if err != nil {
				return nil, err
			}
			for _, h := range holders {
				byUser[user] = append(byUser[user], Holding{h, shard})
			}
		}
	}
	return byUser, nil
}

// EachHolders calls fn for a shard's users, some hundred at a time. A user may come twice.
func (s Shards) EachHolders(ctx context.Context, shard Shard, fn func(byUser map[string][]Holder) error) error {
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		pairs, next, err := store.ScanHash(ctx, s.rdb, shard.Holders(), cursor, scanStep).Result()
		if err != nil {
			return fmt.Errorf("scan the holders of %s: %w", shard, err)
		}
		byUser := make(map[string][]Holder, len(pairs)/2)
		for pair := range slices.Chunk(pairs, 2) {
			byUser[pair[0]], err = ParseHolders(pair[1])
			if err != nil {
				return err
			}
		}
		if err := fn(byUser); err != nil {
			return err
		}
		cursor = next
	}
	return nil
}
