package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
)

// Delivery is one batch of events for one webhook.
type Delivery struct {
	ID            int64           `json:"id,string"`
	Status        string          `json:"status" enum:"pending,delivered,failed"`
	Events        int             `json:"events" doc:"How many it holds."`
	Attempts      int             `json:"attempts"`
	CreatedAt     time.Time       `json:"created_at"`
	NextAttemptAt *time.Time      `json:"next_attempt_at" nullable:"true" doc:"At the earliest."`
	LastAttemptAt *time.Time      `json:"last_attempt_at" nullable:"true"`
	LastStatus    int             `json:"last_status,omitzero" doc:"The endpoint's last HTTP status."`
	LastError     string          `json:"last_error,omitzero"`
	Body          json.RawMessage `json:"body,omitzero" doc:"What is sent. Lists leave it out."`
}

const deliveryColumns = `id, status, events, attempts, created_at, next_attempt_at, last_attempt_at, last_status, last_error`

// Deliveries returns a page of a webhook's deliveries, newest first: those with a status, or all.
func (r *Registry) Deliveries(ctx context.Context, id int64, status string, req page.Request) (none page.Page[Delivery], err error) {
	before, err := page.After(req, int64(math.MaxInt64))
	if err != nil {
		return none, err
	}
	if _, err := r.Get(ctx, id); err != nil {
		return none, err
	}
	rows, _ := r.db.Query(ctx, `SELECT `+deliveryColumns+` FROM webhook_deliveries
		WHERE webhook_id = $1 AND id < $2 AND $3 IN ('', status) ORDER BY id DESC LIMIT $4`, id, before, status, req.Fetch())
	deliveries, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[Delivery])
	if err != nil {
		return none, fmt.Errorf("read deliveries: %w", err)
	}
	return page.Of(req, deliveries, func(d Delivery) int64 { return d.ID }), nil
}

// Delivery returns one delivery with its body.
func (r *Registry) Delivery(ctx context.Context, id, delivery int64) (Delivery, error) {
	rows, _ := r.db.Query(ctx, `SELECT `+deliveryColumns+`, body FROM webhook_deliveries WHERE webhook_id = $1 AND id = $2`, id, delivery)
	d, err := pgx.CollectOneRow(rows, pgx.RowToStructByName[Delivery])
	if errors.Is(err, pgx.ErrNoRows) {
		return d, errNoDelivery(id, delivery)
	}
	if err != nil {
		return d, fmt.Errorf("read a delivery: %w", err)
	}
	return d, nil
}

// Selection picks deliveries to send again. The zero value picks those whose last try failed.
type Selection struct {
	Delivery int64     // this one, whatever became of it
	Since    time.Time // all that were recorded from then on
}

// Replayed counts what a replay has queued.
type Replayed struct {
	Deliveries int64 `json:"deliveries"`
}

// Replay sends deliveries again, as they were, and ends the webhook's back-off.
func (r *Registry) Replay(ctx context.Context, who auth.Actor, id int64, pick Selection) (replayed Replayed, err error) {
	where, args := `(status = 'failed' OR status = 'pending' AND last_error <> '')`, []any{id}
	if pick.Delivery != 0 {
		where, args = `id = $2`, append(args, pick.Delivery)
	} else if !pick.Since.IsZero() {
		where, args = `created_at >= $2`, append(args, pick.Since)
	}
	_, err = r.change(ctx, id, func(tx pgx.Tx, _ *Webhook) error {
		tag, err := tx.Exec(ctx, `UPDATE webhook_deliveries SET status = 'pending', queued_at = now(), next_attempt_at = now()
			WHERE webhook_id = $1 AND `+where, args...)
		if err != nil {
			return fmt.Errorf("replay deliveries: %w", err)
		}
		replayed.Deliveries = tag.RowsAffected()
		if replayed.Deliveries == 0 && pick.Delivery != 0 {
			return errNoDelivery(id, pick.Delivery)
		}
		if err := endBackOff(ctx, tx, id); err != nil {
			return err
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "webhook.replay", "", fmt.Sprintf("webhook %d, deliveries: %d", id, replayed.Deliveries)))
	})
	return replayed, err
}

func errNoDelivery(id, delivery int64) error {
	return problem.New(problem.NotFound, "webhook %d has no delivery %d; old ones are removed", id, delivery)
}
