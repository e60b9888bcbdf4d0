// Package webhook tells the shop's servers about claims and stock. It owns the
// webhooks and their deliveries.
//
// Events are taken from the feed, so each is recorded exactly once and no
// endpoint can slow the drain. Each is then sent until it is accepted or too old:
// at least once, under an id that never changes, and in no promised order.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

const (
	maxWebhooks = 32
	// defaultBatch keeps a body under the 100 kB that some frameworks accept by default.
	defaultBatch   = 200
	maxBatch       = 1000
	maxDescription = 500
)

// Webhook is an endpoint, and what it wants to hear of.
type Webhook struct {
	ID          int64     `json:"id,string"`
	URL         string    `json:"url"`
	Description string    `json:"description"`
	Events      []string  `json:"events" nullable:"false"`
	BatchSize   int       `json:"batch_size"`
	Paused      bool      `json:"paused"`
	Secret      string    `json:"secret,omitzero" db:"-" doc:"Signs its deliveries. Shown once, when it is made."`
	Pending     int64     `json:"pending" doc:"Deliveries that wait to be sent."`
	Failures    int       `json:"failures" doc:"Tries in a row in which nothing got through."`
	Dropped     int64     `json:"dropped" doc:"Events that were removed without having been delivered."`
	CreatedAt   time.Time `json:"created_at"`
}

const selectWebhooks = `SELECT id, url, description, events, batch_size, paused, failures, dropped, created_at,
	(SELECT count(*) FROM webhook_deliveries WHERE webhook_id = w.id AND status = 'pending') AS pending FROM webhooks w `

// Fields are what the owner sets. One that is left out stays as it is.
type Fields struct {
	URL         *string  `json:"url,omitempty" doc:"Required for a new webhook."`
	Description *string  `json:"description,omitempty"`
	Events      []string `json:"events,omitempty" doc:"Types of event, claim.*, entry.* or stock.*; by default all."`
	BatchSize   *int     `json:"batch_size,omitempty" doc:"The most events in one request; by default 200, at most 1000."`
	Paused      *bool    `json:"paused,omitempty" doc:"Events are recorded, and sent once it is false again."`
	NewSecret   bool     `json:"new_secret,omitempty" doc:"Replace the secret. The old one signs too, for 24 hours."`
}

func (w *Webhook) apply(f Fields) error {
	set(&w.URL, f.URL)
	set(&w.Description, f.Description)
	set(&w.BatchSize, f.BatchSize)
	set(&w.Paused, f.Paused)
	if f.Events != nil {
		w.Events = slices.Compact(slices.Sorted(slices.Values(f.Events)))
	}
	if f.NewSecret {
		w.Secret = newSecret()
	}
	switch {
	case w.BatchSize < 1 || w.BatchSize > maxBatch:
		return problem.New(problem.Invalid, "{batch_size} must be from 1 to %d", maxBatch)
	case len(w.Description) > maxDescription || strings.ContainsFunc(w.Description, unicode.IsControl):
		return problem.New(problem.Invalid, "{description} must be one line of at most %d bytes", maxDescription)
	}
	return checkPatterns(w.Events)
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func get(ctx context.Context, db store.Querier, id int64) (Webhook, error) {
	rows, _ := db.Query(ctx, selectWebhooks+`WHERE id = $1`, id)
	w, err := pgx.CollectOneRow(rows, func(row pgx.CollectableRow) (Webhook, error) { return scanWebhook(crypt.Of(rows), row) })
	if errors.Is(err, pgx.ErrNoRows) {
		return w, problem.New(problem.NotFound, "there is no webhook %d", id)
	}
	if err != nil {
		return w, fmt.Errorf("read a webhook: %w", err)
	}
	return w, nil
}
