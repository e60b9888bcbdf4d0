package order

import (
	"context"
	"time"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/ledger"
)

// publishTimeout keeps a Redis that is down from delaying answers and expiries.
const publishTimeout = time.Second

// publish takes a committed change to Redis. It ignores the cancellation of ctx, because the change stands even if
// the caller has left.
func publish(ctx context.Context, publisher *ledger.Publisher, effect ledger.Effect) {
	if effect.Moved == 0 {
		return
	}
	crashpoint.Reach("order.committed")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishTimeout)
	defer cancel()
	publisher.Publish(ctx, effect)
}
