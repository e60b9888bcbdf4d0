// Package notify tells users what became of their claims: at once through event
// streams, and for later in an inbox. It owns the notices.
//
// Everything it says follows from the feed, so nobody hears of a change that was
// not committed, and a stream can go on from where it broke off on any instance.
package notify

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/wire"
	"doorbuster/internal/ledger/feed"
)

const (
	// topic marks the feed's rows that hold new notices.
	topic = "notices"
	// sendStep is the most notices in one statement, and in one row of the feed.
	sendStep = 1000
)

// Notice is a message in a user's inbox.
type Notice struct {
	ID        int64     `json:"id,string"`
	Kind      string    `json:"kind" doc:"What happened, for programs: claim.rejected, for one."`
	Coupon    string    `json:"coupon_id"`
	Claim     int64     `json:"claim_id,string,omitzero"`
	Text      string    `json:"text" doc:"What happened, for people."`
	CreatedAt time.Time `json:"created_at"`
	Read      bool      `json:"read"`

	User string `json:"-"`
	Key  string `json:"-" db:"-"` // if set, the user gets one notice with this key at most
}

const noticeColumns = `id, kind, coupon_id, claim_id, text, created_at, read, user_id`

// Send puts notices into their users' inboxes, and from there into their open
// streams. It sets ID, CreatedAt and Read itself. Call feed.Announce after the commit.
func Send(ctx context.Context, tx pgx.Tx, notices []Notice) error {
	for step := range slices.Chunk(notices, sendStep) {
		fresh, err := insert(ctx, tx, step)
		if err != nil {
			return fmt.Errorf("send notices: %w", err)
		}
		if len(fresh) == 0 {
			continue
		}
		if err := feed.Append(ctx, tx, topic, pack(fresh)); err != nil {
			return err
		}
	}
	return nil
}

// insert returns the notices that were not there yet.
func insert(ctx context.Context, tx pgx.Tx, notices []Notice) ([]Notice, error) {
	var users, keys, kinds, coupons, texts []string
	var claims []int64
	for _, n := range notices {
		users, keys, kinds = append(users, n.User), append(keys, n.Key), append(kinds, n.Kind)
		coupons, claims, texts = append(coupons, n.Coupon), append(claims, n.Claim), append(texts, n.Text)
	}
	rows, _ := tx.Query(ctx, `INSERT INTO notices (user_id, key, kind, coupon_id, claim_id, text)
		SELECT user_id, nullif(key, ''), kind, coupon_id, claim_id, text
		FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::text[]) AS n (user_id, key, kind, coupon_id, claim_id, text)
		ON CONFLICT (user_id, key) DO NOTHING RETURNING `+noticeColumns, users, keys, kinds, coupons, claims, texts)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Notice])
}

func pack(notices []Notice) (b []byte) {
	for _, n := range notices {
		b = wire.AppendInt(b, 8, n.ID)
		b = wire.AppendString(b, 1, n.User)
		b = wire.AppendString(b, 1, n.Kind)
		b = wire.AppendString(b, 1, n.Coupon)
		b = wire.AppendInt(b, 8, n.Claim)
		b = wire.AppendString(b, 4, n.Text)
		b = wire.AppendInt(b, 8, n.CreatedAt.UnixMicro())
	}
	return b
}

// noticesIn yields the notices in a row of the feed; none if it has another topic.
func noticesIn(row feed.Row) iter.Seq[Notice] {
	return func(yield func(Notice) bool) {
		if row.Topic != topic {
			return
		}
		for r := wire.NewReader(string(row.Payload)); r.More(); {
			n := Notice{
				ID: r.Int(8), User: r.Text(1), Kind: r.Text(1), Coupon: r.Text(1), Claim: r.Int(8), Text: r.Text(4),
				CreatedAt: time.UnixMicro(r.Int(8)).UTC(),
			}
			if r.Err() != nil || !yield(n) {
				return
			}
		}
	}
}
