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

// LiveClaim is what Redis remembers of a claim: enough to recognise a repeat, to count the claim toward a limit, and to record it
// again if the ledger loses it.
type LiveClaim struct {
	ClaimedAt time.Time
	ID        int64
	Key       string
	Unit      int64 // zero in the script's answer to a new claim
}

func packLiveClaims(live []LiveClaim) (b []byte) {
	for _, lc := range live {
		b = wire.AppendInt(b, 6, lc.ClaimedAt.UnixMilli())
		b = wire.AppendInt(b, 6, lc.Unit)
		b = wire.AppendInt(b, 8, lc.ID)
		b = wire.AppendString(b, 1, lc.Key)
	}
	return b
}

func readLiveClaim(r *wire.Reader) LiveClaim {
	return LiveClaim{ClaimedAt: readTime(r), Unit: r.Int(6), ID: r.Int(8), Key: r.Text(1)}
}

func readTime(r *wire.Reader) time.Time { return time.UnixMilli(r.Int(6)).UTC() }

// ParseLiveClaims reads one user's live claims, as they are stored in a shard's holders.
func ParseLiveClaims(value string) ([]LiveClaim, error) {
	var live []LiveClaim
	r := wire.NewReader(value)
	for r.More() {
		live = append(live, readLiveClaim(r))
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("read holders: %w", err)
	}
	return live, nil
}

// FoundClaim is a live claim, and where it was found.
type FoundClaim struct {
	LiveClaim
	Shard Shard
}

// FindClaims returns each user's live claims in the shards, in the order of users.
func (s Shards) FindClaims(ctx context.Context, shards []Shard, users []string) (all [][]FoundClaim, err error) {
	calls := byLane(shards)
	for step := range slices.Chunk(users, holdersUsers) {
		found, err := s.findClaims(ctx, calls, step)
		if err != nil {
			return nil, fmt.Errorf("read users' live claims: %w", err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func (s Shards) findClaims(ctx context.Context, calls [][]Shard, users []string) ([][]FoundClaim, error) {
	replies, err := s.runEach(ctx, holdersRead, len(calls), func(i int) (keys []string, args []any) {
		for _, shard := range calls[i] {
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
	byUser := make([][]FoundClaim, len(users))
	for i, finds := range replies {
		for find := range slices.Chunk(finds, 3) {
			shard, user := calls[i][atoi(find[0])], atoi(find[1])
			live, err := ParseLiveClaims(find[2])
			if err != nil {
				return nil, err
			}
			for _, lc := range live {
				byUser[user] = append(byUser[user], FoundClaim{lc, shard})
			}
		}
	}
	return byUser, nil
}

// ScanHolders calls fn with the live claims of a shard's users, a few hundred users at a time. A user may appear twice.
func (s Shards) ScanHolders(ctx context.Context, shard Shard, fn func(byUser map[string][]LiveClaim) error) error {
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		pairs, next, err := store.ScanHash(ctx, s.rdb, shard.Holders(), cursor, scanStep).Result()
		if err != nil {
			return fmt.Errorf("scan the holders of %s: %w", shard, err)
		}
		byUser := make(map[string][]LiveClaim, len(pairs)/2)
		for pair := range slices.Chunk(pairs, 2) {
			byUser[pair[0]], err = ParseLiveClaims(pair[1])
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
