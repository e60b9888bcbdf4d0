package entry

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger/feed"
)

// Topic marks the feed's rows that hold news of entries, as a JSON array of changes.
const Topic = "entries"

// Change is an entry's win, loss or skip. With the status waiting, it says that the stock has run out.
type Change struct {
	ID       string `json:"id"`
	Coupon   string `json:"coupon_id"`
	User     string `json:"user_id"`
	Status   Status `json:"status"`
	Position int64  `json:"position"`
	Claim    int64  `json:"claim_id,string,omitzero"`
	Reason   string `json:"reason,omitzero"`
}

// EventType names, in webhooks and notices, a change to this status.
func (s Status) EventType() string { return "entry." + string(s) }

func announce(ctx context.Context, tx pgx.Tx, entries []Entry) error {
	if len(entries) == 0 || coupon.IsRehearsal(entries[0].Coupon) {
		return nil
	}
	changes := make([]Change, len(entries))
	for i, e := range entries {
		changes[i] = Change{ID: e.ID, Coupon: e.Coupon, User: e.User, Status: e.Status, Position: e.Position, Reason: e.Reason}
		if e.Status == Won {
			changes[i].Claim = e.ClaimID
		}
	}
	payload, _ := json.Marshal(changes) //nolint:errchkjson // strings and numbers
	return feed.Append(ctx, tx, Topic, payload)
}

// Changes returns the changes in a row of the feed; none if it has another topic.
func Changes(row feed.Row) (changes []Change) {
	if row.Topic == Topic {
		_ = json.Unmarshal(row.Payload, &changes) // announce wrote it
	}
	return changes
}
