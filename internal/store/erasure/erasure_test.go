package erasure_test

import (
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestRewriteReadsOnlyTheRowsThatHaveTheWholeID(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), testbed.Postgres(t).Pool
	_, err := db.Exec(ctx, `INSERT INTO feed (topic, payload) VALUES ('packed', '\x00023432'), ('json', '{"user_id":"42"}'), ('alone', '42'),
		('longer', '\x0003343231'), ('number', '{"id":"42","user_id":"142"}'), ('part', '420')`)
	if err != nil {
		t.Fatal(err)
	}
	var read []string
	err = store.Tx(ctx, db, func(tx pgx.Tx) error {
		return erasure.OfUser("42").Rewrite(ctx, tx, "feed", "payload", "topic", func(topic string, payload []byte) []byte {
			read = append(read, topic)
			return payload
		})
	})
	if err != nil || !slices.Equal(read, []string{"packed", "json", "alone"}) {
		t.Errorf("read %q: %v", read, err)
	}
}
