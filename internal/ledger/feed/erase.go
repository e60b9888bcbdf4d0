package feed

import (
	"context"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store/erasure"
)

// Erase passes the rows that may name the subject through each of the erasers. The durable readers
// wait until the transaction ends, so that afterwards none copies an id that it had read before.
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
