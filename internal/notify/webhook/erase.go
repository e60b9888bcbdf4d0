package webhook

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store/erasure"
)

// Erase gives the subject their aliases in the deliveries, sent or not.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	return s.Rewrite(ctx, tx, "webhook_deliveries", "body", "status", func(_ string, body []byte) []byte { return renameIn(body, s) })
}

// renameIn keeps every byte of a body but the ids of the subject's users.
func renameIn(body []byte, s erasure.Subject) []byte {
	var delivery struct{ Events []json.RawMessage }
	if json.Unmarshal(body, &delivery) != nil {
		return body
	}
	events := make([][]byte, len(delivery.Events))
	for i, text := range delivery.Events {
		var e struct {
			Data struct {
				Coupon string `json:"coupon_id"`
				User   string `json:"user_id"`
			}
		}
		events[i] = text
		if json.Unmarshal(text, &e) == nil && e.Data.User != "" {
			alias := s.Rename(e.Data.Coupon, e.Data.User)
			events[i] = bytes.Replace(text, erasure.Field("user_id", e.Data.User), erasure.Field("user_id", alias), 1)
		}
	}
	return []byte(bodyStart + string(bytes.Join(events, []byte(","))) + bodyEnd)
}
