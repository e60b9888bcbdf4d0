package order

import (
	"context"
	"time"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/ledger"
)

// publishTimeout keeps a Redis that is down from delaying answers and expiries.
const publishTimeout = time.Second

// publish goes on after the caller has left, since the change is committed.
func publish(ctx context.Context, publisher *ledger.Publisher, effect ledger.Effect) {
	if effect.Moved == 0 {
		return
	}
	crashpoint.Reach("order.committed")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishTimeout)
	defer cancel()
	publisher.Publish(ctx, effect)
}
