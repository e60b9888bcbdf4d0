package webhook

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store/crypt"
)

// The sealed columns. A URL may hold a token. A secret is copied into old_secret, so a sealer must move it before that column.
var (
	URLColumn       = &crypt.Column{Table: "webhooks", Name: "url", Row: "id::text"}
	SecretColumn    = &crypt.Column{Table: "webhooks", Name: "secret", Row: "id::text"}
	OldSecretColumn = &crypt.Column{Table: "webhooks", Name: "old_secret", Row: "id::text", From: "secret"}
)

func rowName(id int64) string { return strconv.FormatInt(id, 10) }

// storeSecrets stores the webhook's URL, and its secret if it has a new one.
func (w *Webhook) storeSecrets(ctx context.Context, tx pgx.Tx) error {
	state, err := crypt.Pin(ctx, tx)
	if err != nil {
		return err
	}
	key, row := state.Current(), rowName(w.ID)
	_, err = tx.Exec(ctx, `UPDATE webhooks SET url = $2, secret = coalesce(nullif($3, ''), secret) WHERE id = $1`,
		w.ID, key.Seal(URLColumn, row, w.URL), key.Seal(SecretColumn, row, w.Secret))
	if err != nil {
		return fmt.Errorf("store a webhook's URL and secret: %w", err)
	}
	return nil
}

func scanWebhook(ring *crypt.Ring, row pgx.CollectableRow) (Webhook, error) {
	w, err := pgx.RowToStructByName[Webhook](row)
	if err != nil {
		return w, err
	}
	w.URL, err = ring.OpenOrSkip(URLColumn, rowName(w.ID), w.URL)
	return w, err
}

// scanEndpoint leaves out what is damaged. That webhook's deliveries then fail, and no other's.
func scanEndpoint(ring *crypt.Ring, row pgx.CollectableRow) (to endpoint, err error) {
	if err := row.Scan(&to.ID, &to.storedURL, &to.Secrets, &to.Failures); err != nil {
		return to, err
	}
	for i, stored := range to.Secrets {
		if to.Secrets[i], err = ring.OpenOrSkip(SecretColumn, rowName(to.ID), stored); err != nil {
			return to, err
		}
	}
	if !slices.Contains(to.Secrets, "") { // nothing goes out under an empty secret
		to.URL, err = ring.OpenOrSkip(URLColumn, rowName(to.ID), to.storedURL)
	}
	return to, err
}
