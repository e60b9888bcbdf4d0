package ledger

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// facts are what the ledger knows that bears on a run of queue items.
type facts struct {
	now      time.Time
	coupons  map[string]*couponFacts     // of those that exist
	shards   map[string][]oplog.Progress // by coupon; none if it is not in Redis
	recorded map[int64]int64             // by claim id, its unit
	taken    map[couponUnit]bool         // a claim holds it
	slots    map[UserCoupon][]takenSlot
	barred   map[UserCoupon]bool // the user holds a claim of it under an alias

	// These are loaded only for the claims whose terms need them.
	lastDays  map[couponUnit]time.Time
	groups    map[groupUser][]string // the coupons of which the user has a claim that stands
	addresses map[couponAddress]int  // claims that count toward the cap
	balances  map[string]int64
	served    map[couponOrder]bool // the order has a use of the shared code
}

type couponFacts struct {
	hasCodes bool
	detailed bool         // some of its codes may have a last day
	offline  []stock.Span // of batches, in order
	deleted  []stock.Span
	claimed  int64 // units; loaded only for rounds
}

// takenSlot is a claim that counts toward its user's limit.
type takenSlot struct {
	slot      int
	key       string
	claimedAt time.Time
}

type (
	couponUnit struct {
		coupon string
		unit   int64
	}
	couponAddress struct {
		coupon  string
		address int64
	}
	groupUser struct{ group, user string }
)

func newFacts() *facts {
	return &facts{
		coupons: map[string]*couponFacts{}, shards: map[string][]oplog.Progress{}, recorded: map[int64]int64{},
		taken: map[couponUnit]bool{}, slots: map[UserCoupon][]takenSlot{}, lastDays: map[couponUnit]time.Time{},
		groups: map[groupUser][]string{}, addresses: map[couponAddress]int{}, balances: map[string]int64{},
		barred: map[UserCoupon]bool{}, served: map[couponOrder]bool{},
	}
}

// planOnce makes a transaction use plans that are made once and stay on the indexes,
// however small the tables were then. Planning would take longer than a lone claim's statements.
const planOnce = `set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)`

// takeLane starts a drain. One that is blocked gives up its turn, so that it holds up no other lane.
const takeLane = store.BeImpatient + `, ` + planOnce + `, pg_try_advisory_xact_lock($1, $2), date_trunc('milliseconds', clock_timestamp())`

// loadFacts takes the lane's turn, and whatever else keeps the facts true until tx ends.
// For a lone claim of a plain coupon that is one round trip.
func loadFacts(ctx context.Context, tx pgx.Tx, lane stock.Lane, items []stock.Item) (*facts, error) {
	f := newFacts()
	coupons := make([]string, len(items))
	for i := range items {
		coupons[i] = items[i].Shard.Coupon
	}
	slices.Sort(coupons)
	coupons = slices.Compact(coupons)

	var ours bool
	batch := new(pgx.Batch)
	batch.Queue(takeLane, store.AdvisoryLane, int(lane)).QueryRow(func(row pgx.Row) error {
		return row.Scan(nil, nil, nil, &ours, &f.now)
	})
	if len(claimsIn(items)) > fewClaims { // their facts cost more than a round trip, and would be wasted on a busy lane
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return nil, fmt.Errorf("take lane %d: %w", lane, err)
		}
		if !ours {
			return nil, errLaneBusy
		}
		batch = new(pgx.Batch)
	}
	f.queueCoupons(batch, coupons) // before the shards, so that a batch that is seen offline has its restriction seen too
	oplog.QueuePin(batch, coupons, f.shards)
	f.queueClaims(batch, items)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("read what the ledger has: %w", err)
	}
	if !ours {
		return nil, errLaneBusy
	}
	return f, f.loadForTerms(ctx, tx, items)
}

// queueRows adds a query to a batch. fn is called for each row, once it is scanned.
func queueRows(query *pgx.QueuedQuery, scans []any, fn func()) {
	query.Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, scans, func() error {
			fn()
			return nil
		})
		return err
	})
}

func (f *facts) queueCoupons(batch *pgx.Batch, coupons []string) {
	var id string
	var hasCodes, detailed, deleted bool
	var span stock.Span
	query := batch.Queue(`SELECT c.id, c.kind = 'codes', c.detailed, coalesce(first_unit, 0), coalesce(size, 0), deleted_at IS NOT NULL
		FROM coupons c LEFT JOIN LATERAL (SELECT * FROM batches WHERE coupon_id = c.id AND NOT online OFFSET 0) b ON true
		WHERE c.id = ANY($1) ORDER BY first_unit`, coupons)
	queueRows(query, []any{&id, &hasCodes, &detailed, &span.First, &span.Count, &deleted}, func() {
		if f.coupons[id] == nil {
			f.coupons[id] = &couponFacts{hasCodes: hasCodes, detailed: detailed}
		}
		if c := f.coupons[id]; deleted {
			c.deleted = append(c.deleted, span)
		} else if span.Count > 0 {
			c.offline = append(c.offline, span)
		}
	})
}

// queueClaims asks for the claims that have the ids, the units or the users of the queued ones.
func (f *facts) queueClaims(batch *pgx.Batch, items []stock.Item) {
	var ids []int64
	var users, coupons []string
	for it, c := range queuedClaims(items) {
		ids, users, coupons = append(ids, c.ID), append(users, c.User), append(coupons, it.Shard.Coupon)
	}
	if ids == nil {
		return
	}
	var id int64
	var unit couponUnit
	queueRows(batch.Queue(`SELECT id, unit FROM claims WHERE id = ANY($1)`, ids), []any{&id, &unit.unit}, func() { f.recorded[id] = unit.unit })

	query := batch.Queue(`SELECT s.coupon, c.unit FROM `+eachSpan+`,
		LATERAL (SELECT unit FROM claims WHERE coupon_id = s.coupon AND unit BETWEEN s.first AND s.last AND holds ORDER BY unit OFFSET 0) c`,
		spanColumns(items, func(*stock.Item) bool { return true })...)
	queueRows(query, []any{&unit.coupon, &unit.unit}, func() { f.taken[unit] = true })

	var of UserCoupon
	var taken takenSlot
	var key []byte
	// Comparing rows keeps the planner from walking through the coupon, which it may take for small.
	query = batch.Queue(`SELECT c.* FROM unnest($1::text[], $2::text[]) AS q (user_id, coupon_id), LATERAL (
		SELECT user_id, coupon_id, slot, idempotency_key, claimed_at FROM claims
		WHERE user_id = q.user_id AND (user_id, coupon_id) BETWEEN (q.user_id, q.coupon_id) AND (q.user_id, q.coupon_id) AND holds OFFSET 0) c`, users, coupons)
	queueRows(query, []any{&of.User, &of.Coupon, &taken.slot, &key, &taken.claimedAt}, func() {
		if taken.key = string(key); !slices.Contains(f.slots[of], taken) { // a user may be in the run twice
			f.slots[of] = append(f.slots[of], taken)
		}
	})

	// After the slots, so that an erasure in between hides no claim from both.
	var i int
	queueRows(batch.Queue(selectBarred, users, coupons), []any{&i}, func() { f.barred[UserCoupon{coupons[i], users[i]}] = true })
}

// eachSpan is the SQL that takes spanColumns.
const eachSpan = `unnest($1::text[], $2::bigint[], $3::bigint[]) AS s (coupon, first, last)`

// spanColumns returns the spans of the wanted items of claims.
func spanColumns(items []stock.Item, wanted func(*stock.Item) bool) []any {
	var coupons []string
	var spans []stock.Span
	for i := range items {
		if it := &items[i]; it.Kind == stock.Claims && wanted(it) {
			coupons, spans = append(coupons, slices.Repeat([]string{it.Shard.Coupon}, len(it.Spans))...), append(spans, it.Spans...)
		}
	}
	firsts, lasts := stock.Bounds(spans)
	return []any{coupons, firsts, lasts}
}

// queuedClaims yields each claim of a run, with its item.
func queuedClaims(items []stock.Item) iter.Seq2[*stock.Item, *stock.QueuedClaim] {
	return func(yield func(*stock.Item, *stock.QueuedClaim) bool) {
		for i := range items {
			for n := range items[i].Claims {
				if !yield(&items[i], &items[i].Claims[n]) {
					return
				}
			}
		}
	}
}
