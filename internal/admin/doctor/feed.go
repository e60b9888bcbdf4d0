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
