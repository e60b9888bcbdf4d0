package webhook

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// What one webhook may keep.
const (
	retention     = 7 * 24 * time.Hour
	maxDeliveries = 100_000
	maxBytes      = 1 << 30

	pruneStep = 1000
)

// Prune removes some deliveries that are too old, or beyond their webhook's bounds:
// first those that were delivered, and the oldest first. It reports whether more remain.
func (s *Sender) Prune(ctx context.Context) (more bool, err error) {
	return s.prune(ctx, maxDeliveries, maxBytes)
}

func (s *Sender) prune(ctx context.Context, deliveries, bytes int64) (more bool, err error) {
	var removed, dropped int64
	err = s.db.QueryRow(ctx, `
		WITH ranked AS (
			SELECT id, webhook_id, queued_at, count(*) OVER kept AS deliveries, sum(octet_length(body)) OVER kept AS bytes
			FROM webhook_deliveries WINDOW kept AS (PARTITION BY webhook_id ORDER BY status = 'delivered', id DESC)
		), due AS MATERIALIZED (
			SELECT id, webhook_id FROM ranked WHERE queued_at < now() - $1::interval OR deliveries > $2 OR bytes > $3 LIMIT $4
		), locked AS ( -- before their deliveries, as everybody else does
			SELECT id FROM webhooks WHERE id IN (SELECT webhook_id FROM due) ORDER BY id FOR NO KEY UPDATE
		), removed AS (
			DELETE FROM webhook_deliveries WHERE id = ANY (ARRAY(SELECT id FROM due)) AND webhook_id = ANY (ARRAY(SELECT id FROM locked))
			RETURNING webhook_id, events, status
		), lost AS (
			SELECT webhook_id, sum(events) AS events FROM removed WHERE status <> 'delivered' GROUP BY 1
		), counted AS (
			UPDATE webhooks SET dropped = dropped + lost.events FROM lost WHERE id = webhook_id
		)
		SELECT (SELECT count(*) FROM removed), (SELECT coalesce(sum(events), 0) FROM lost)`,
		retention, deliveries, bytes, pruneStep).Scan(&removed, &dropped)
	if err != nil {
		return false, fmt.Errorf("prune deliveries: %w", err)
	}
	if dropped > 0 {
		s.log.Warn("events were removed without having been delivered", "events", dropped)
	}
	return removed == pruneStep, nil
}

// LongestWait returns the webhook whose undelivered events have waited longest, and for how long. Unless somebody acts, they are
// pruned in the end. A webhook that is paused counts too, since a receiver can pause it. The wait is zero if no event is undelivered.
func LongestWait(ctx context.Context, db store.Querier) (id int64, wait time.Duration, err error) {
	err = db.QueryRow(ctx, `SELECT webhook_id, now() - queued_at FROM webhook_deliveries WHERE status = 'pending' ORDER BY queued_at LIMIT 1`).Scan(&id, &wait)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return 0, 0, fmt.Errorf("look for events that wait for their webhook: %w", err)
	}
	return id, wait, nil
}
