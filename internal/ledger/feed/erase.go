package feed

import (
	"context"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store/erasure"
)

// Erase passes the rows that may name the subject through each of the erasers. It locks the durable readers' cursors until the
// transaction ends, so that no reader reads a user's id before the erasure and stores it afterwards.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject, erasers ...func(Row, erasure.Subject) []byte) error {
	if _, err := s.Exec(ctx, tx, `SELECT FROM feed_cursors ORDER BY reader FOR UPDATE`); err != nil {
		return err
	}
	return s.Rewrite(ctx, tx, "feed", "payload", "topic", func(topic string, payload []byte) []byte {
		for _, erase := range erasers {
			payload = erase(Row{Topic: topic, Payload: payload}, s)
		}
		return payload
	})
}
