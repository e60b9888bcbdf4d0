package doctor

import (
	"context"
	"time"

	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store"
)

// checkFeed judges the reader that is worst off.
func checkFeed(ctx context.Context, db store.Querier) Check {
	lags, err := feed.Lags(ctx, db)
	if err != nil {
		return verdict(Unknown, "%v", err)
	}
	var slowest feed.Lag
	for _, lag := range lags {
		if lag.Failures > 0 {
			return verdict(Fail, "rows that the reader %s could not handle: %d, as for %s", lag.Reader, lag.Failures, lag.Cause).
				advise("mend the cause; each row in the table feed_failures is tried again once a minute")
		}
		if lag.Age > slowest.Age {
			slowest = lag
		}
	}
	if status := lateness(slowest.Age); status != Pass {
		return verdict(status, "the reader %s is behind by %s", slowest.Reader, slowest.Age.Round(time.Second)).
			advise("see that a worker runs, and read its log")
	}
	return verdict(Pass, "every reader keeps up")
}

// WebhookWait returns the webhook whose undelivered events have waited longest, and for how long.
type WebhookWait func(context.Context, store.Querier) (id int64, wait time.Duration, err error)

// webhookPatience leaves a receiver time to restart.
const webhookPatience = 15 * time.Minute

func (in Installation) checkWebhooks(ctx context.Context) Check {
	switch id, wait, err := in.WebhookWait(ctx, in.DB); {
	case err != nil:
		return verdict(Unknown, "%v", err)
	case wait > webhookPatience:
		return verdict(Warn, "events for webhook %d have waited %s, and are given up after three days", id, wait.Round(time.Second)).
			advise("read its deliveries' last error, and mend the receiver or end the pause")
	}
	return verdict(Pass, "no event has waited long for its receiver")
}
