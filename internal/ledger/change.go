package ledger

import (
	"context"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/wire"
	"doorbuster/internal/ledger/feed"
)

// Topic marks the feed's rows that hold changes of claims.
const Topic = "claims"

// ClaimChange is a claim's move from one status to another. It never holds the code.
type ClaimChange struct {
	ID        int64
	Coupon    string
	User      string
	From      Status // Pending when the drain recorded it
	Status    Status
	Reason    string
	ClaimedAt time.Time
	ExpiresAt time.Time // zero unless it is held
	OrderRef  string
}

// announce writes claim changes to the feed, as one row.
func announce(ctx context.Context, tx pgx.Tx, changes []ClaimChange) error {
	if len(changes) == 0 {
		return nil
	}
	return feed.Append(ctx, tx, Topic, packChanges(changes))
}

func packChanges(changes []ClaimChange) []byte {
	const usualSize = 64
	b := make([]byte, 0, usualSize*len(changes))
	for i := range changes {
		c := &changes[i]
		b = wire.AppendInt(b, 8, c.ID)
		b = wire.AppendString(b, 1, c.Coupon)
		b = wire.AppendString(b, 1, c.User)
		b = append(b, byte(c.From.index()), byte(c.Status.index()))
		b = wire.AppendString(b, 1, c.Reason)
		b = wire.AppendInt(b, 6, c.ClaimedAt.UnixMilli())
		b = wire.AppendInt(b, 6, max(0, c.ExpiresAt.UnixMilli()))
		b = wire.AppendString(b, 2, c.OrderRef)
	}
	return b
}

// ClaimChanges yields the changes in a row of the feed; none if it has another topic.
func ClaimChanges(row feed.Row) iter.Seq[ClaimChange] {
	return func(yield func(ClaimChange) bool) {
		if row.Topic != Topic {
			return
		}
		for r := wire.NewReader(string(row.Payload)); r.More(); {
			c := ClaimChange{
				ID: r.Int(8), Coupon: r.Text(1), User: r.Text(1), From: readStatus(r), Status: readStatus(r), Reason: r.Text(1),
				ClaimedAt: readTime(r), ExpiresAt: readTime(r), OrderRef: r.Text(2),
			}
			if r.Err() != nil || !yield(c) {
				return
			}
		}
	}
}

func readStatus(r *wire.Reader) Status {
	if i := int(r.Byte()); i < len(Statuses) {
		return Statuses[i].Status
	}
	return ""
}

func readTime(r *wire.Reader) time.Time {
	if ms := r.Int(6); ms > 0 {
		return time.UnixMilli(ms).UTC()
	}
	return time.Time{}
}
