package doctor

import (
	"context"
	"errors"

	"doorbuster/internal/ledger/era"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

func (in Installation) checkScripts(ctx context.Context) Check {
	fitness, err := stock.Probe(ctx, in.Redis)
	switch {
	case err != nil:
		return verdict(Fail, "%v", err).advise("no claim can be made until this is mended")
	case !fitness.Publishes:
		return verdict(Warn, "the user may not publish, so work waits up to a second for its timer").advise("add &doorbuster:* and +@pubsub to its ACL")
	case !fitness.Identifies:
		return verdict(Pass, "they may write and publish; without INFO, a failover that loses data is noticed about a second later")
	default:
		return verdict(Pass, "they may use INFO, write and publish")
	}
}

func (in Installation) checkOwner(ctx context.Context) Check {
	id, err := store.Installation(ctx, in.DB)
	if err != nil {
		return verdict(Unknown, "%v", err)
	}
	if _, err := stock.CheckOwner(ctx, in.Redis, id); err != nil {
		return verdict(Fail, "%v", err).advise("check DOORBUSTER_REDIS_URL and DOORBUSTER_DATABASE_URL")
	}
	return verdict(Pass, "no other installation has this Redis")
}

// checkHistory also finds a database that no program has compared with Redis yet.
func (in Installation) checkHistory(ctx context.Context) Check {
	found, err := era.CompareAlone(ctx, in.DB, stock.NewShards(in.Redis))
	switch {
	case errors.Is(err, era.ErrCopy):
		return verdict(Fail, "%v", err).advise("check DOORBUSTER_REDIS_URL and DOORBUSTER_DATABASE_URL")
	case err != nil:
		return verdict(Unknown, "%v", err)
	case found.Trouble() != "":
		return verdict(Fail, "PostgreSQL may have gone back in time: %s", found.Trouble()).
			advise("leave Redis as it is, start an API, and run `doorbuster resume`; docs/operating/restoring.md has the steps")
	case found.State == era.Replaying:
		return verdict(Fail, "sales and checkout are closed for the shop's replay").advise("once that is done, run `doorbuster resume`")
	}
	return verdict(Pass, "PostgreSQL lacks nothing that Redis has seen")
}
