package order

import (
	"context"
	"log/slog"
	"time"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
)

// publishTimeout keeps a Redis that is down from delaying answers and expiries.
const publishTimeout = time.Second

// publisher tells Redis of committed transactions. Each coupon's units go back in a queue of their own, because one coupon's shards
// may be slow while another's are not.
type publisher struct {
	queues *gather.Queues[string, ledger.Effect, struct{}] // by the coupon that got units back, or "" if none did
}

// publication is one coupon's part of an effect, on its way to Redis. The zero publication has nothing to wait for.
type publication gather.Answer[ledger.Effect, struct{}]

func newPublisher(db store.Querier, rdb *store.Redis, log *slog.Logger) publisher {
	toRedis := ledger.NewPublisher(db, rdb, log)
	return publisher{gather.NewQueues[string](publishTimeout, func(ctx context.Context, effects []ledger.Effect) ([]struct{}, error) {
		toRedis.Publish(ctx, effects[0]) // it applies all of the coupon's ops, so it serves for the later effects too
		return make([]struct{}, len(effects)), nil
	})}
}

// begin publishes an effect, whether or not anybody waits for the publications that it returns.
func (p publisher) begin(effect ledger.Effect) (byCoupon map[string]publication) {
	if effect.Moved == 0 {
		return nil
	}
	crashpoint.Reach("order.committed")
	if len(effect.Restocked) == 0 {
		p.queues.Ask("", effect)
	}
	byCoupon = make(map[string]publication)
	for _, id := range effect.Restocked {
		byCoupon[id] = publication(p.queues.Ask(id, ledger.Effect{Moved: effect.Moved, Restocked: []string{id}}))
	}
	return byCoupon
}

// catchUp tells Redis of all the units that a coupon has got back, whichever process committed that.
func (p publisher) catchUp(ctx context.Context, coupon string) {
	publication(p.queues.Ask(coupon, ledger.Effect{Moved: 1, Restocked: []string{coupon}})).wait(ctx)
}

// wait reports no failure, because the change stands, and the sweeper applies any ops that are left.
func (p publication) wait(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	_, _ = gather.Answer[ledger.Effect, struct{}](p).Wait(ctx)
}
