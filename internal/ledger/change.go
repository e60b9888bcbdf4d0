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

// ClaimChange is a claim's move from one status to another, or a change of its reservation or validity. It never holds the code.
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

	Event string    // as in Move; empty for an ordinary change of status
	Until time.Time // the end of a reservation, or of an extended validity
	Takings
	Part
}

// Part says that a claim's change is part of an order of several units. It is zero for a lone claim.
type Part struct {
	OrderID  int64
	Quantity int
	Follows  bool // an earlier change tells the same news of another claim of the order, so the user need not hear it again
}

// withDetails is set in the byte of From if the packed change ends with its Event, Until and Takings.
const withDetails = 0x80

// withPart is set in the byte of Status if the packed change ends with its Part, after any details.
const withPart = 0x80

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
		from, detailed := byte(c.From.index())&^withDetails, c.Event != "" || !c.Until.IsZero() || c.Takings != Takings{}
		if detailed {
			from |= withDetails
		}
		to := byte(c.Status.index()) &^ withPart
		if c.OrderID != 0 {
			to |= withPart
		}
		b = append(b, from, to)
		b = wire.AppendString(b, 1, c.Reason)
		b = wire.AppendInt(b, 6, c.ClaimedAt.UnixMilli())
		b = wire.AppendInt(b, 6, max(0, c.ExpiresAt.UnixMilli()))
		b = wire.AppendString(b, 2, c.OrderRef)
		if detailed {
			b = wire.AppendString(b, 1, c.Event)
			b = wire.AppendInt(b, 6, max(0, c.Until.UnixMilli()))
			b = wire.AppendInt(b, 8, c.Amount)
			b = wire.AppendString(b, 1, c.Currency)
			b = wire.AppendString(b, 2, c.Store)
		}
		if c.OrderID != 0 {
			b = wire.AppendBool(wire.AppendInt(wire.AppendInt(b, 8, c.OrderID), 1, int64(c.Quantity)), c.Follows)
		}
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
			if c := readChange(r); r.Err() != nil || !yield(c) {
				return
			}
		}
	}
}

func readChange(r *wire.Reader) ClaimChange {
	c := ClaimChange{ID: r.Int(8), Coupon: r.Text(1), User: r.Text(1)}
	from, to := r.Byte(), r.Byte()
	c.From, c.Status, c.Reason = statusAt(from&^withDetails), statusAt(to&^withPart), r.Text(1)
	c.ClaimedAt, c.ExpiresAt, c.OrderRef = readTime(r), readTime(r), r.Text(2)
	if from&withDetails != 0 {
		c.Event, c.Until, c.Takings = r.Text(1), readTime(r), Takings{Amount: r.Int(8), Currency: r.Text(1), Store: r.Text(2)}
	}
	if to&withPart != 0 {
		c.Part = Part{OrderID: r.Int(8), Quantity: int(r.Int(1)), Follows: r.Bool()}
	}
	return c
}

func statusAt(index byte) Status {
	if int(index) < len(Statuses) {
		return Statuses[index].Status
	}
	return ""
}

func readTime(r *wire.Reader) time.Time {
	if ms := r.Int(6); ms > 0 {
		return time.UnixMilli(ms).UTC()
	}
	return time.Time{}
}
