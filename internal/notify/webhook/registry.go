package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
	"doorbuster/internal/store/once"
)

// Registry manages the webhooks. Each change commits with its record in the action log.
type Registry struct {
	db      *pgxpool.Pool
	targets Targets
}

// NewRegistry returns a registry that takes the URLs which targets allows.
func NewRegistry(db *pgxpool.Pool, targets Targets) *Registry {
	return &Registry{db: db, targets: targets}
}

// Create adds a webhook. It hears of what happens from now on.
// key is the idempotency key, if any.
func (r *Registry) Create(ctx context.Context, who auth.Actor, f Fields, key string) (w Webhook, repeat bool, err error) {
	asked, _ := json.Marshal(f) //nolint:errchkjson // strings and numbers
	request := once.For(key, "webhook.create").Asking(string(asked))
	return once.Do(ctx, r.db, request, func() (Webhook, error) { return r.create(ctx, who, f, request) })
}

func (r *Registry) create(ctx context.Context, who auth.Actor, f Fields, request once.Request) (Webhook, error) {
	w := Webhook{Events: []string{"claim.*", "entry.*", "stock.*"}, BatchSize: defaultBatch, Secret: newSecret()}
	if err := w.apply(f); err != nil {
		return w, err
	}
	if err := r.targets.checkURL(ctx, w.URL); err != nil {
		return w, err
	}
	err := store.Tx(ctx, r.db, func(tx pgx.Tx) error {
		if err := makeRoom(ctx, tx); err != nil {
			return err
		}
		head, err := feed.Head(ctx, tx)
		if err != nil {
			return err
		}
		err = tx.QueryRow(ctx, `INSERT INTO webhooks (url, description, events, batch_size, paused, secret, since)
			VALUES ('', $1, $2, $3, $4, '', $5) RETURNING id, created_at`,
			w.Description, w.Events, w.BatchSize, w.Paused, head).Scan(&w.ID, &w.CreatedAt)
		if err != nil {
			return fmt.Errorf("create a webhook: %w", err)
		}
		if err := w.storeSecrets(ctx, tx); err != nil { // they are bound to the id
			return err
		}
		if err := once.Note(ctx, tx, request, w); err != nil {
			return err
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "webhook.create", "", w.summary()))
	})
	return w, err
}

// makeRoom keeps other creations out until the commit, so that the bound is exact.
func makeRoom(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `LOCK TABLE webhooks IN SHARE ROW EXCLUSIVE MODE`); err != nil {
		return fmt.Errorf("lock the webhooks: %w", err)
	}
	var count int
	if err := tx.QueryRow(ctx, `SELECT count(*) FROM webhooks`).Scan(&count); err != nil {
		return fmt.Errorf("count the webhooks: %w", err)
	}
	if count >= maxWebhooks {
		return problem.New(problem.LimitReached, "there are %d webhooks already; delete one first", maxWebhooks)
	}
	return nil
}

// Edit changes a webhook. Deliveries that wait go to its new URL, and its back-off ends.
func (r *Registry) Edit(ctx context.Context, who auth.Actor, id int64, f Fields, request once.Private) (Webhook, error) {
	w, _, err := once.DoPrivate(ctx, r.db, request, func() (Webhook, error) { return r.edit(ctx, who, id, f, request) })
	return w, err
}

func (r *Registry) edit(ctx context.Context, who auth.Actor, id int64, f Fields, request once.Private) (Webhook, error) {
	if f.URL != nil {
		if err := r.targets.checkURL(ctx, *f.URL); err != nil {
			return Webhook{}, err
		}
	}
	return r.change(ctx, id, func(tx pgx.Tx, w *Webhook) error {
		if err := w.apply(f); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `UPDATE webhooks SET description = $2, events = $3, batch_size = $4, paused = $5,
			old_secret = CASE WHEN $6 THEN secret ELSE old_secret END, old_secret_until = CASE WHEN $6 THEN now() + $7::interval ELSE old_secret_until END
			WHERE id = $1`, id, w.Description, w.Events, w.BatchSize, w.Paused, f.NewSecret, secretOverlap)
		if err != nil {
			return fmt.Errorf("edit a webhook: %w", err)
		}
		if err := w.storeSecrets(ctx, tx); err != nil {
			return err
		}
		if err := endBackOff(ctx, tx, id); err != nil {
			return err
		}
		if err := once.NotePrivate(ctx, tx, request, w); err != nil {
			return err
		}
		detail := w.summary()
		if f.NewSecret {
			detail += ", with a new secret"
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "webhook.edit", "", detail))
	})
}

// Delete removes a webhook with its deliveries.
func (r *Registry) Delete(ctx context.Context, who auth.Actor, id int64) (Webhook, error) {
	return r.change(ctx, id, func(tx pgx.Tx, w *Webhook) error {
		if _, err := tx.Exec(ctx, `DELETE FROM webhooks WHERE id = $1`, id); err != nil {
			return fmt.Errorf("delete a webhook: %w", err)
		}
		return actionlog.Record(ctx, tx, actionlog.By(who, "webhook.delete", "", w.summary()))
	})
}

// Get returns a webhook.
func (r *Registry) Get(ctx context.Context, id int64) (Webhook, error) { return get(ctx, r.db, id) }

// List returns a page of the webhooks, oldest first.
func (r *Registry) List(ctx context.Context, req page.Request) (none page.Page[Webhook], err error) {
	after, err := page.After(req, int64(0))
	if err != nil {
		return none, err
	}
	rows, _ := r.db.Query(ctx, selectWebhooks+`WHERE id > $1 ORDER BY id LIMIT $2`, after, req.Fetch())
	all, err := crypt.Collect(rows, scanWebhook)
	if err != nil {
		return none, fmt.Errorf("read webhooks: %w", err)
	}
	return page.Of(req, all, func(w Webhook) int64 { return w.ID }), nil
}

// change runs fn in a transaction that has the webhook to itself.
func (r *Registry) change(ctx context.Context, id int64, fn func(pgx.Tx, *Webhook) error) (w Webhook, err error) {
	err = store.Tx(ctx, r.db, func(tx pgx.Tx) error {
		if err := lock(ctx, tx, id); err != nil {
			return err
		}
		w, err = get(ctx, tx, id)
		if err != nil {
			return err
		}
		return fn(tx, &w)
	})
	return w, err
}

// lock comes first in whatever writes both a webhook and its deliveries.
func lock(ctx context.Context, tx pgx.Tx, id int64) error {
	if _, err := tx.Exec(ctx, `SELECT FROM webhooks WHERE id = $1 FOR NO KEY UPDATE`, id); err != nil {
		return fmt.Errorf("lock a webhook: %w", err)
	}
	return nil
}

// endBackOff ends the back-off of a webhook and of its deliveries.
func endBackOff(ctx context.Context, tx pgx.Tx, id int64) error {
	_, err := tx.Exec(ctx, `WITH woken AS (UPDATE webhooks SET rests_until = now() WHERE id = $1 AND failures > 0)
		UPDATE webhook_deliveries SET next_attempt_at = now() WHERE webhook_id = $1 AND status = 'pending' AND next_attempt_at > now()`, id)
	if err != nil {
		return fmt.Errorf("end a webhook's back-off: %w", err)
	}
	return nil
}

// summary is for the action log. It names only the host, since the rest of a URL may hold a token.
func (w *Webhook) summary() string {
	target, _ := url.Parse(w.URL) // it has been checked
	text := fmt.Sprintf("webhook %d, to %s, for %s", w.ID, target.Host, strings.Join(w.Events, " "))
	if w.Paused {
		text += ", paused"
	}
	return text
}
