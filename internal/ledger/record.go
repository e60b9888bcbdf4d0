package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

// source says where entries come from: a lane's queue, or the hand-ins of a coupon.
type source struct {
	lane   stock.Lane
	closed *oplog.Layout // of that coupon, when its shards were closed
}

// recording is one transaction's work on a run of queue entries.
type recording struct {
	source
	tx      pgx.Tx
	careful bool // expect conflicts

	now      time.Time
	layouts  map[string]oplog.Layout
	counted  map[string]bool
	recorded map[int64]bool // the first claims of entries that are in the ledger already

	arrivals     []arrival
	stockChanges map[string]*stockChange
	dead         int
}

// stockChange is what a run means for one coupon's live stock.
type stockChange struct {
	releases  []*stock.Entry
	places    []stock.Place // they count toward their addresses' caps
	returned  []Claim       // they give back their unit and their slot
	conflicts []stock.Freed // Redis contradicted the ledger
	shown     []stock.Span  // by claims that were over a limit
}

func (r *recording) record(ctx context.Context, entries []stock.Entry) error {
	if err := r.survey(ctx, entries); err != nil {
		return err
	}
	r.stockChanges = make(map[string]*stockChange)
	for i := range entries {
		if err := r.sort(ctx, &entries[i]); err != nil {
			return err
		}
	}
	if len(r.arrivals) > 0 {
		if err := r.admit(ctx); err != nil {
			return err
		}
	}
	for _, id := range r.touched() {
		if err := r.follow(ctx, id, r.stockChanges[id]); err != nil {
			return err
		}
	}
	changes := make([]Change, len(r.arrivals))
	for i := range r.arrivals {
		changes[i] = r.arrivals[i].change(r.now)
	}
	return announce(ctx, r.tx, changes)
}

// survey pins the coupons' generations and finds the entries that are replays.
// An entry is recorded whole or not at all, so its first claim speaks for it.
func (r *recording) survey(ctx context.Context, entries []stock.Entry) (err error) {
	coupons, firsts := make([]string, 0, len(entries)), make([]int64, 0, len(entries))
	for i := range entries {
		coupons = append(coupons, entries[i].Shard.Coupon)
		if claims := entries[i].Claims; len(claims) > 0 {
			firsts = append(firsts, claims[0].ID)
		}
	}
	slices.Sort(coupons)
	coupons = slices.Compact(coupons)
	r.layouts, err = oplog.Pin(ctx, r.tx, coupons)
	if err == nil && r.closed != nil {
		err = r.readmit(ctx, firsts)
	}
	if err != nil {
		return err
	}
	var counted []string
	var recorded []int64
	err = r.tx.QueryRow(ctx, `SELECT date_trunc('milliseconds', clock_timestamp()),
		ARRAY(SELECT id FROM coupons WHERE id = ANY($1) AND kind <> 'codes'),
		ARRAY(SELECT id FROM claims WHERE id = ANY($2))`,
		coupons, firsts).Scan(&r.now, &counted, &recorded)
	if err != nil {
		return fmt.Errorf("look for replays: %w", err)
	}
	r.counted, r.recorded = setOf(counted), setOf(recorded)
	return nil
}

func (r *recording) sort(ctx context.Context, e *stock.Entry) error {
	if e.Kind == stock.Barrier {
		return passBarrier(ctx, r.tx, e.Token)
	}
	layout, known := r.layouts[e.Shard.Coupon]
	current := e.Generation == layout.Generation || r.closed != nil
	switch {
	case !known:
		r.dead++
		return bury(ctx, r.tx, r.lane, e.Raw, whyUnrecordable(e.Raw))
	case e.Kind == stock.Release && current:
		s := r.changesOf(e.Shard.Coupon)
		s.releases = append(s.releases, e)
	case len(e.Claims) > 0 && !r.recorded[e.Claims[0].ID]:
		for i := range e.Claims {
			a := arrival{QueuedClaim: &e.Claims[i], entry: e, status: Confirmed}
			switch {
			case !current:
				a.reject(ReasonLost)
			case stock.OrderOf(a.Key) != "":
				a.status = Redeemed
			case e.HoldSeconds > 0:
				a.status = Held
			}
			r.arrivals = append(r.arrivals, a)
		}
	}
	return nil
}

// admit inserts the arrivals, and judges them by what no index can.
func (r *recording) admit(ctx context.Context) error {
	insert := r.copyArrivals
	if r.careful {
		insert = r.insertArrivals
	}
	for _, step := range []func(context.Context) error{insert, r.checkRounds, r.checkExpiry, r.checkGroups, r.takePoints, r.noteRedemptions} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for i := range r.arrivals {
		r.noteStockChange(&r.arrivals[i])
	}
	return nil
}

// noteRedemptions lets staff find a use of a shared code by its order.
func (r *recording) noteRedemptions(ctx context.Context) error {
	var events [][]any
	for i := range r.arrivals {
		if a := &r.arrivals[i]; a.status == Redeemed {
			events = append(events, []any{a.ID, r.now, string(Redeemed), stock.OrderOf(a.Key)})
		}
	}
	if events == nil {
		return nil
	}
	_, err := r.tx.CopyFrom(ctx, pgx.Identifier{"claim_events"}, []string{"claim_id", "at", "event", "order_ref"}, pgx.CopyFromRows(events))
	if err != nil {
		return fmt.Errorf("note the uses of shared codes: %w", err)
	}
	return nil
}

func (r *recording) noteStockChange(a *arrival) {
	if a.status != Rejected && a.Address == 0 || a.reason == ReasonLost {
		return
	}
	switch s := r.changesOf(a.entry.Shard.Coupon); {
	case a.status != Rejected:
		s.places = append(s.places, stock.Place{Address: a.Address, Claim: a.ID})
	case a.returned:
		s.returned = append(s.returned, Claim{ID: a.ID, User: a.User, Unit: a.Unit, Address: a.Address})
	default:
		s.conflicts = append(s.conflicts, stock.Freed{User: a.User, ID: a.ID})
		if a.entry.Shown && a.reason != ReasonUnitTaken {
			s.shown = append(s.shown, stock.Span{First: a.Unit, Count: 1})
		}
	}
}

// follow writes the shard ops that a run calls for.
func (r *recording) follow(ctx context.Context, id string, s *stockChange) error {
	ops, err := oplog.Lock(ctx, r.tx, id)
	if err != nil {
		return err
	}
	for _, e := range s.releases {
		if !ops.AcceptRelease(e.Shard.Index, e.Sequence) {
			continue
		}
		toReceiver := func(spans []stock.Span, counted bool) { ops.AddTo(e.Receiver%ops.Shards, spans, counted) }
		if err := coupon.Restock(ctx, r.tx, ops, e.Spans, toReceiver); err != nil {
			return err
		}
	}
	ops.KeepPlaces(s.places)
	if len(s.returned) > 0 {
		if err := giveBack(ctx, r.tx, ops, s.returned); err != nil {
			return err
		}
	}
	if len(s.shown) > 0 {
		if _, err := SetAside(ctx, r.tx, ops, s.shown); err != nil {
			return err
		}
	}
	ops.Free(s.conflicts)
	ops.Suspect = ops.Suspect || len(s.conflicts) > 0
	return ops.Flush(ctx)
}

// touched returns the coupons that get ops, in the order in which to lock them.
func (r *recording) touched() []string { return slices.Sorted(maps.Keys(r.stockChanges)) }

func (r *recording) changesOf(coupon string) *stockChange {
	if r.stockChanges[coupon] == nil {
		r.stockChanges[coupon] = &stockChange{}
	}
	return r.stockChanges[coupon]
}

func setOf[T comparable](members []T) map[T]bool {
	set := make(map[T]bool, len(members))
	for _, m := range members {
		set[m] = true
	}
	return set
}
