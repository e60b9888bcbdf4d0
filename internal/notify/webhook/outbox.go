package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"
)

// A body is these around its events, with commas between them.
const (
	bodyStart = `{"events":[`
	bodyEnd   = `]}`
)

// anyPosition is for events that do not come from the feed: every webhook is older.
const anyPosition = math.MaxInt64

// outbox turns one transaction's events into deliveries. It holds at most one batch per webhook.
type outbox struct {
	tx      pgx.Tx
	batches []batch
}

// batch is a webhook's next delivery while it fills.
type batch struct {
	Webhook  int64
	Patterns []string
	Size     int
	Since    int64

	body   []byte
	events int
}

// openOutbox keeps the webhooks from being deleted until the transaction ends.
func openOutbox(ctx context.Context, tx pgx.Tx) (*outbox, error) {
	rows, _ := tx.Query(ctx, `SELECT id, events, batch_size, since FROM webhooks FOR KEY SHARE`)
	batches, err := pgx.CollectRows(rows, pgx.RowToStructByPos[batch])
	if err != nil {
		return nil, fmt.Errorf("read webhooks: %w", err)
	}
	return &outbox{tx: tx, batches: batches}, nil
}

func (b *batch) wants(kind string) bool {
	return slices.ContainsFunc(b.Patterns, func(pattern string) bool { return matches(pattern, kind) })
}

func (o *outbox) wants(kind string) bool {
	return slices.ContainsFunc(o.batches, func(b batch) bool { return b.wants(kind) })
}

// add gives an event to the webhooks that want it, and existed at its position in the feed.
func add[T eventData](ctx context.Context, o *outbox, position int64, e event[T]) error {
	if !o.wants(e.Type) {
		return nil
	}
	encoded, err := json.Marshal(e)
	if err != nil {
		return fmt.Errorf("encode an event: %w", err)
	}
	for i := range o.batches {
		b := &o.batches[i]
		if position <= b.Since || !b.wants(e.Type) {
			continue
		}
		b.events++
		if b.events == 1 {
			b.body = append(b.body[:0], bodyStart...)
		} else {
			b.body = append(b.body, ',')
		}
		b.body = append(b.body, encoded...)
		if b.events == b.Size {
			if err := o.store(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// flush stores the batches that are not full.
func (o *outbox) flush(ctx context.Context) error {
	for i := range o.batches {
		if b := &o.batches[i]; b.events > 0 {
			if err := o.store(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *outbox) store(ctx context.Context, b *batch) error {
	b.body = append(b.body, bodyEnd...)
	if _, err := o.tx.Exec(ctx, `INSERT INTO webhook_deliveries (webhook_id, body, events) VALUES ($1, $2, $3)`, b.Webhook, b.body, b.events); err != nil {
		return fmt.Errorf("record a delivery: %w", err)
	}
	b.events = 0
	return nil
}
