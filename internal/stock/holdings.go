package stock

import (
	"context"
	"fmt"
	"slices"
	"time"

	"doorbuster/lua"
)

// One call looks for this many users in this many shards.
const (
	holdingsUsers  = 32
	holdingsShards = 128
)

var holdersRead = lua.Script("holders_read")

// Holding is a holder, and where it was found.
type Holding struct {
	Holder
	Shard      Shard
	Generation int64
	Offer      *Offer // without terms while the shard is being rebuilt
}

// Holdings returns what each of the users holds in the shards, in the users' order.
func (s Shards) Holdings(ctx context.Context, shards []Shard, users []string) ([][]Holding, error) {
	var byLane [Lanes][]Shard
	for _, shard := range shards {
		byLane[shard.Lane()] = append(byLane[shard.Lane()], shard)
	}
	var groups [][]Shard
	for _, inLane := range byLane {
		groups = slices.AppendSeq(groups, slices.Chunk(inLane, holdingsShards))
	}
	var all [][]Holding
	for step := range slices.Chunk(users, holdingsUsers) {
		found, err := s.holdings(ctx, groups, step)
		if err != nil {
			return nil, fmt.Errorf("read users' holders: %w", err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func (s Shards) holdings(ctx context.Context, groups [][]Shard, users []string) ([][]Holding, error) {
	cmds, err := s.runEach(ctx, holdersRead, len(groups), func(i int) (keys []string, args []any) {
		for _, shard := range groups[i] {
			keys = append(keys, shard.Meta(), shard.Holders())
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
	for i, cmd := range cmds {
		finds, _ := cmd.StringSlice() // the pipeline has reported any error
		for find := range slices.Chunk(finds, 5) {
			shard, user, generation := groups[i][atoi(find[0])], atoi(find[1]), atoi(find[2])
			holders, err := ParseHolders(find[3])
			if err != nil {
				return nil, err
			}
			offer, err := parseOffer(shard.Coupon, find[4], time.Now().UnixMilli())
			if err != nil {
				return nil, err
			}
			for _, h := range holders {
				byUser[user] = append(byUser[user], Holding{h, shard, generation, offer})
			}
		}
	}
	return byUser, nil
}
