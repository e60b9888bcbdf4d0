package stock

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/lua"
)

// ErrForeign refuses a Redis whose stock and queues are another PostgreSQL database's.
var ErrForeign = problem.New(problem.Unavailable, "this Redis database belongs to another Doorbuster installation, which has another PostgreSQL database; "+
	"give each a Redis database of its own, or to take this one over, stop the other installation and run FLUSHDB")

var (
	laneOwn = lua.Script("lane_own")
	probe   = lua.Probe()
)

// Own marks each lane that has no owner as belonging to the client's installation, or returns ErrForeign. It takes the lanes in order,
// so that if two installations race, one of them gets all lanes.
func Own(ctx context.Context, rdb *store.Redis) error {
	if owned, err := CheckOwner(ctx, rdb, rdb.Installation); err != nil || owned == Lanes {
		return err
	}
	for lane := range Lane(Lanes) {
		owner, err := laneOwn.Run(ctx, rdb, []string{lane.owner()}, rdb.Installation).Text()
		if err != nil {
			return explainRefusal(err)
		}
		if owner != rdb.Installation {
			return ErrForeign
		}
	}
	return nil
}

// TakeOver gives every lane to the client's installation, whoever has it.
func TakeOver(ctx context.Context, rdb *store.Redis) error {
	for lane := range Lane(Lanes) {
		if err := rdb.Del(ctx, lane.owner()).Err(); err != nil { // unlike SET, DEL works when Redis is full
			return explainRefusal(err)
		}
	}
	return Own(ctx, rdb)
}

// CheckOwner returns how many lanes an installation has under any of its names, or ErrForeign. It changes nothing.
func CheckOwner(ctx context.Context, rdb *store.Redis, names ...string) (owned int, err error) {
	var owners [Lanes]*redis.StringCmd
	pipe := rdb.Pipeline()
	for lane := range Lane(Lanes) {
		owners[lane] = pipe.Get(ctx, lane.owner())
	}
	if err := execAllowingNil(ctx, pipe); err != nil {
		return 0, explainRefusal(err)
	}
	for _, owner := range owners {
		if slices.Contains(names, owner.Val()) {
			owned++
		} else if owner.Val() != "" {
			return 0, ErrForeign
		}
	}
	return owned, nil
}

// Fitness lists the optional abilities that a probe has found. Sales work without them.
type Fitness struct {
	Identifies bool // scripts can tell a restart or a failover; otherwise the ledger finds out a moment later
	Publishes  bool // otherwise every wake-up waits for its timer
}

// Probe runs a writing script on each primary that has a lane. If a server refuses the script, the error is a refusal. Its reason is
// Forbidden for a missing permission, which waiting would not mend.
func Probe(ctx context.Context, rdb *store.Redis) (Fitness, error) {
	fitness := Fitness{Identifies: true, Publishes: true}
	probed := make(map[string]bool)
	for lane := range Lane(Lanes) {
		primary, err := rdb.Primary(ctx, lane.Queue())
		if err != nil {
			return fitness, err
		}
		if probed[primary.Addr] {
			continue
		}
		probed[primary.Addr] = true
		reply, err := probe.Run(ctx, rdb, []string{lane.Key("probe"), lane.Queue()}).StringSlice()
		if err != nil {
			return fitness, explainRefusal(err)
		}
		fitness.Identifies = fitness.Identifies && strings.Trim(reply[0], "-") != ""
		fitness.Publishes = fitness.Publishes && reply[1] != ""
	}
	return fitness, nil
}

// explainRefusal turns an error reply from Redis into a refusal that an operator can act on. It returns other errors unchanged.
func explainRefusal(err error) error {
	_, answered := errors.AsType[redis.Error](err)
	switch {
	case !answered:
		return err
	case redis.HasErrorPrefix(err, "NOPERM"):
		return problem.New(problem.Forbidden, "the Redis user lacks a permission (%v); docs/operating/operations.md has the least ACL", err)
	case redis.HasErrorPrefix(err, "NOREPLICAS"):
		return problem.New(problem.Unavailable, "Redis refuses writes, since it has fewer replicas than min-replicas-to-write; add one, or lower that setting")
	default:
		return problem.New(problem.Unavailable, "Redis refuses a script that writes: %v", err)
	}
}

// Evicts reports whether a maxmemory-policy can evict stock and queued claims. Their keys never expire, so the volatile ones cannot.
func Evicts(policy string) bool { return strings.HasPrefix(policy, "allkeys") }
