package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"doorbuster/internal/stock"
)

// arrival is a queued claim with the status that it is about to be given.
type arrival struct {
	*stock.QueuedClaim
	entry    *stock.Entry
	status   Status
	reason   string
	returned bool // rejected through no fault of Redis, so its unit goes straight back
}

var arrivalColumns = []string{
	"id", "coupon_id", "unit", "user_id", "slot", "user_limit", "claimed_at", "status", "holds", "shown",
	"reason", "points", "idempotency_key", "address", "confirmed_at", "expires_at", "ended_at", "valid_until", "redeemed_at", "redeemed_for",
}

var insertArrival = `INSERT INTO claims (` + strings.Join(arrivalColumns, ", ") + `)
	VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20) ON CONFLICT DO NOTHING`

// values appends the arrival's row to into, in the order of arrivalColumns.
// hasCode is false for a counted coupon, which has nothing to show.
func (a *arrival) values(into []any, now time.Time, hasCode bool) []any {
	e, standing := a.entry, a.status != Rejected
	return append(into,
		a.ID, e.Shard.Coupon, a.Unit, a.User, a.Slot, e.Limit, e.At, string(a.status),
		standing, e.Shown || hasCode && a.status == Confirmed,
		when(!standing, a.reason),
		when(standing && e.PointsCost > 0, e.PointsCost),
		when(a.Key != "", []byte(a.Key)),
		when(a.Address != 0, a.Address),
		when(a.status.ShowsCode(), now),
		when(a.status == Held, a.expiresAt(now)),
		when(!standing, now),
		when(e.ValidFor > 0, e.At.Add(time.Duration(e.ValidFor)*time.Second)),
		when(a.status == Redeemed, now),
		when(a.status == Redeemed, stock.OrderOf(a.Key)),
	)
}

// when returns value or NULL.
func when[T any](present bool, value T) any {
	if present {
		return value
	}
	return nil
}

func (a *arrival) expiresAt(now time.Time) time.Time {
	if a.status != Held {
		return time.Time{}
	}
	return now.Add(time.Duration(a.entry.HoldSeconds) * time.Second)
}

func (a *arrival) reject(reason string) { a.status, a.reason = Rejected, reason }

func (a *arrival) change(now time.Time) Change {
	return Change{
		ID: a.ID, Coupon: a.entry.Shard.Coupon, User: a.User, From: Pending, Status: a.status, Reason: a.reason,
		ClaimedAt: a.entry.At, ExpiresAt: a.expiresAt(now), OrderRef: stock.OrderOf(a.Key),
	}
}

// copyArrivals is the fast way in. One conflict fails it all.
func (r *recording) copyArrivals(ctx context.Context) error {
	row := make([]any, 0, len(arrivalColumns))
	_, err := r.tx.CopyFrom(ctx, pgx.Identifier{"claims"}, arrivalColumns,
		pgx.CopyFromSlice(len(r.arrivals), func(i int) ([]any, error) { return r.values(row, &r.arrivals[i]), nil }))
	if err != nil {
		return fmt.Errorf("copy claims: %w", err)
	}
	return nil
}

// insertArrivals is the careful way in. A claim that loses its unit or its slot
// to one in the ledger is recorded as rejected; one that is there already is
// dropped from the arrivals.
func (r *recording) insertArrivals(ctx context.Context) error {
	losers, err := r.insertEach(ctx, r.arrivals)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	for _, a := range losers {
		batch.Queue(`SELECT EXISTS (SELECT FROM claims WHERE id = $1),
			EXISTS (SELECT FROM claims WHERE user_id = $2 AND coupon_id = $3 AND slot = $4 AND holds)`,
			a.ID, a.User, a.entry.Shard.Coupon, a.Slot).QueryRow(func(row pgx.Row) error {
			var recorded, slotTaken bool
			err := row.Scan(&recorded, &slotTaken)
			switch {
			case recorded:
				a.status = ""
			case slotTaken:
				a.reject(ReasonSlotTaken)
			default:
				a.reject(ReasonUnitTaken)
			}
			return err
		})
	}
	if err := r.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("explain conflicts: %w", err)
	}
	for _, a := range losers {
		if a.status == Rejected {
			if _, err := r.tx.Exec(ctx, insertArrival, r.values(nil, a)...); err != nil {
				return fmt.Errorf("record a conflict: %w", err)
			}
		}
	}
	r.arrivals = slices.DeleteFunc(r.arrivals, func(a arrival) bool { return a.status == "" })
	return nil
}

// insertEach returns the arrivals that it could not insert.
func (r *recording) insertEach(ctx context.Context, arrivals []arrival) (losers []*arrival, err error) {
	var batch pgx.Batch
	for i := range arrivals {
		batch.Queue(insertArrival, r.values(nil, &arrivals[i])...).Exec(func(tag pgconn.CommandTag) error {
			if tag.RowsAffected() == 0 {
				losers = append(losers, &arrivals[i])
			}
			return nil
		})
	}
	if err := r.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("insert claims: %w", err)
	}
	return losers, nil
}

func (r *recording) values(into []any, a *arrival) []any {
	return a.values(into, r.now, !r.counted[a.entry.Shard.Coupon])
}
