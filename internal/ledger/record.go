package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

// recording writes a ruling, in the transaction that loaded its facts.
type recording struct {
	*facts
	ruling
	tx   pgx.Tx
	lane stock.Lane

	last      pgx.Batch // the statements that go out together at the end
	restocked []string  // the coupons that got ops, in the order in which they were locked
}

// record judges a run of a lane's items, and writes what follows from that.
func record(ctx context.Context, tx pgx.Tx, lane stock.Lane, items []stock.Item, late bool) (*recording, error) {
	f, err := loadFacts(ctx, tx, lane, items)
	if err != nil {
		return nil, err
	}
	r := &recording{facts: f, ruling: judge(f, items, late), tx: tx, lane: lane}
	for _, write := range []func(context.Context) error{r.writeClaims, r.takePoints, r.noteCheckouts, r.writeOps, r.finish} {
		if err := write(ctx); err != nil {
			return nil, err
		}
	}
	return r, nil
}

var claimColumns = []string{
	"id", "coupon_id", "unit", "user_id", "slot", "user_limit", "claimed_at", "status", "holds", "shown", "by_checkout",
	"reason", "points", "idempotency_key", "address", "confirmed_at", "expires_at", "ended_at", "valid_until", "redeemed_at", "redeemed_for",
	"redemption", "reserved_for", "reserved_until", "checkout_by", "order_id", "quantity",
}

// fewClaims is the most claims that are inserted one by one. A COPY is quicker for each row, but takes two round trips of its own.
const fewClaims = 4

var insertClaim = func() string {
	values := make([]string, len(claimColumns))
	for i := range values {
		values[i] = "$" + strconv.Itoa(i+1)
	}
	return `INSERT INTO claims (` + strings.Join(claimColumns, ", ") + `) VALUES (` + strings.Join(values, ", ") + `)`
}()

func (r *recording) writeClaims(ctx context.Context) error {
	if len(r.verdicts) <= fewClaims {
		for i := range r.verdicts {
			r.last.Queue(insertClaim, r.appendRow(nil, &r.verdicts[i])...)
		}
		return nil
	}
	row := make([]any, 0, len(claimColumns))
	rows := pgx.CopyFromSlice(len(r.verdicts), func(i int) ([]any, error) { return r.appendRow(row, &r.verdicts[i]), nil })
	if _, err := r.tx.CopyFrom(ctx, pgx.Identifier{"claims"}, claimColumns, rows); err != nil {
		return fmt.Errorf("copy claims: %w", err)
	}
	return nil
}

// appendRow appends a claim's values in the order of claimColumns.
func (r *recording) appendRow(row []any, v *verdict) []any {
	it, stands := v.item, v.status != Rejected
	shown := v.status == Confirmed && r.coupons[v.coupon()].hasCodes
	return append(row,
		v.ID, it.Shard.Coupon, v.Unit, v.User, v.slot, v.limit(), it.At, string(v.status), stands, shown, v.Order != "",
		when(!stands, v.reason),
		when(stands && v.price > 0, v.price),
		when(v.Key != "", []byte(v.Key)),
		when(v.Address != 0, v.Address),
		when(v.status.ShowsCode(), r.now),
		when(v.status == Held, r.expiresAt(v)),
		when(!stands, r.now),
		when(it.ValidForSeconds > 0, it.At.Add(time.Duration(it.ValidForSeconds)*time.Second)),
		when(v.status == Redeemed, r.now),
		when(v.status == Redeemed, v.Order),
		when(v.takings() != Takings{}, v.takings().column()),
		when(v.reserves(), v.Order),
		when(v.reserves(), r.reservedUntil(v)),
		when(stands && v.Checkout.By != "", v.Checkout.By),
		when(v.orderID() != 0, v.OrderID),
		when(v.orderID() != 0, v.quantity()),
	)
}

// when returns value or NULL.
func when[T any](present bool, value T) any {
	if present {
		return value
	}
	return nil
}

func (r *recording) expiresAt(v *verdict) time.Time {
	if v.status != Held {
		return time.Time{}
	}
	return r.now.Add(time.Duration(v.holdSeconds()) * time.Second)
}

func (r *recording) reservedUntil(v *verdict) time.Time {
	if !v.reserves() {
		return time.Time{}
	}
	return r.now.Add(time.Duration(v.Checkout.ReserveSeconds) * time.Second)
}

func (r *recording) takePoints(ctx context.Context) error {
	var charges []points.Charge
	for i := range r.verdicts {
		if v := &r.verdicts[i]; v.status != Rejected && v.price > 0 {
			charges = append(charges, points.Charge{Claim: v.ID, User: v.User, Amount: v.price})
		}
	}
	return points.Collect(ctx, r.tx, charges)
}

// noteCheckouts begins the history of each use of a shared code that an order took.
func (r *recording) noteCheckouts(ctx context.Context) error {
	var events []Event
	for i := range r.verdicts {
		switch v := &r.verdicts[i]; {
		case v.status == Redeemed:
			events = append(events, Event{Claim: v.ID, At: r.now, Event: string(Redeemed), By: v.Checkout.By, OrderRef: v.Order, Takings: v.takings()})
		case v.reserves():
			events = append(events, Event{Claim: v.ID, At: r.now, Event: EventReserved, By: v.Checkout.By, OrderRef: v.Order, Until: r.reservedUntil(v)})
		}
	}
	return storeEvents(ctx, r.tx, events)
}

// stockChange is what a run means for one coupon's live stock.
type stockChange struct {
	releases []*stock.Item
	places   []stock.Place // the places that the accepted claims take under per_ip_limit
	returned []Claim       // rejected claims whose units and slots go back to the shard
	suspect  bool
}

func (r *recording) stockChanges() map[string]*stockChange {
	changes := make(map[string]*stockChange)
	of := func(coupon string) *stockChange {
		if changes[coupon] == nil {
			changes[coupon] = new(stockChange)
		}
		return changes[coupon]
	}
	for coupon := range r.suspects {
		of(coupon).suspect = true
	}
	for _, it := range r.releases {
		s := of(it.Shard.Coupon)
		s.releases = append(s.releases, it)
	}
	for i := range r.verdicts {
		if v := &r.verdicts[i]; v.givesBack {
			s := of(v.coupon())
			s.returned = append(s.returned, Claim{ID: v.ID, User: v.User, Unit: v.Unit, Address: v.Address})
		} else if v.status != Rejected && v.Address != 0 {
			s := of(v.coupon())
			s.places = append(s.places, stock.Place{Address: v.Address, Claim: v.ID})
		}
	}
	return changes
}

func (r *recording) writeOps(ctx context.Context) error {
	changes := r.stockChanges()
	r.restocked = slices.Sorted(maps.Keys(changes))
	for _, id := range r.restocked {
		if err := changes[id].write(ctx, r.tx, id); err != nil {
			return err
		}
	}
	return nil
}

func (s *stockChange) write(ctx context.Context, tx pgx.Tx, id string) error {
	ops, err := oplog.Lock(ctx, tx, id)
	if err != nil {
		return err
	}
	for _, it := range s.releases {
		onSale, err := coupon.Loosen(ctx, tx, ops, it.Spans)
		if err != nil {
			return err
		}
		ops.Deliver(it, onSale)
	}
	ops.KeepPlaces(s.places)
	if len(s.returned) > 0 {
		if err := giveBack(ctx, tx, ops, s.returned); err != nil {
			return err
		}
	}
	ops.Suspect = ops.Suspect || s.suspect
	return ops.Flush(ctx)
}

// finish sends the remaining statements in one round trip: the shards' progress, the barriers, the dead letters, the feed's row, and
// any claims that were too few for a COPY.
func (r *recording) finish(ctx context.Context) error {
	batch := &r.last
	if len(r.drained) > 0 {
		oplog.QueueDrained(batch, r.drained)
	}
	for _, token := range r.barriers {
		batch.Queue(passBarrier, token)
	}
	for _, it := range r.dead {
		queueBurial(batch, r.lane, it, whyUnrecordable(it.Raw))
	}
	if len(r.verdicts) > 0 {
		changes := make([]ClaimChange, len(r.verdicts))
		for i := range r.verdicts {
			v := &r.verdicts[i]
			changes[i] = ClaimChange{
				ID: v.ID, Coupon: v.coupon(), User: v.User, From: Pending, Status: v.status, Reason: v.reason,
				ClaimedAt: v.item.At, ExpiresAt: r.expiresAt(v), OrderRef: v.Order, Takings: v.takings(),
			}
			if v.orderID() != 0 {
				index, quantity := stock.PartOf(v.Key)
				changes[i].Part = Part{OrderID: v.OrderID, Quantity: quantity, Follows: index > 0}
			}
			if v.reserves() {
				changes[i].Event, changes[i].Until = EventReserved, r.reservedUntil(v)
			}
		}
		feed.Queue(batch, Topic, packChanges(changes))
	}
	if err := r.tx.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("record a run of items: %w", err)
	}
	return nil
}
