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
	coupons  map[string]*couponFacts     // by id; a coupon that does not exist is missing
	shards   map[string][]oplog.Progress // by coupon; none if it is not in Redis
	recorded map[int64]int64             // by claim id, its unit
	taken    map[couponUnit]bool         // the units that claims hold
	slots    map[UserCoupon][]takenSlot
	barred   map[UserCoupon]bool // the user was erased, and holds a claim of the coupon under an alias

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
	offline  []stock.Span // the units of offline batches, in order
	deleted  []stock.Span
	claimed  int64 // units in claims; loaded only for a coupon with rounds
}

// takenSlot is a claim that counts toward its user's limit.
type takenSlot struct {
	slot      int
	key       string
	claimedAt time.Time
	over      bool // it was cancelled after its code had been shown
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

// planOnce makes a transaction reuse generic plans, because planning would take longer than running a lone claim's statements. It also
// discourages sequential scans, so that a plan made while a table was small still uses the indexes.
const planOnce = `set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)`

// takeLane is a drain's first statement. It tries the lane's advisory lock and reads the clock. It also sets a short lock timeout, so
// that a blocked drain gives up instead of keeping other lanes waiting for its connection.
const takeLane = store.BeImpatient + `, ` + planOnce + `, pg_try_advisory_xact_lock($1, $2), date_trunc('milliseconds', clock_timestamp())`

// loadFacts locks the lane and reads the facts, taking the further locks that keep them true until tx ends. For a lone claim of a
// plain coupon that takes one round trip.
func loadFacts(ctx context.Context, tx pgx.Tx, lane stock.Lane, items []stock.Item) (*facts, error) {
	f := newFacts()
	coupons := make([]string, len(items))
	for i := range items {
		coupons[i] = items[i].Shard.Coupon
	}
	slices.Sort(coupons)
	coupons = slices.Compact(coupons)

	var gotLane bool
	batch := new(pgx.Batch)
	batch.Queue(takeLane, store.AdvisoryLane, int(lane)).QueryRow(func(row pgx.Row) error {
		return row.Scan(nil, nil, nil, &gotLane, &f.now)
	})
	// With many claims, first make sure that the lane is free. The extra round trip is cheaper than loading their facts in vain.
	if len(claimsIn(items)) > fewClaims {
		if err := tx.SendBatch(ctx, batch).Close(); err != nil {
			return nil, fmt.Errorf("take lane %d: %w", lane, err)
		}
		if !gotLane {
			return nil, errLaneBusy
		}
		batch = new(pgx.Batch)
	}
	// The batches are read before the shards' progress. If a batch is seen offline, the op that took it off sale is then seen too, and
	// the judge does not reject claims that were made before that op was in force.
	f.queueCoupons(batch, coupons)
	oplog.QueuePin(batch, coupons, f.shards)
	f.queueClaims(batch, items)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("read what the ledger has: %w", err)
	}
	if !gotLane {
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

// queueClaims adds the queries for the recorded claims that share an id, a unit or a user with a queued claim.
func (f *facts) queueClaims(batch *pgx.Batch, items []stock.Item) {
	var ids []int64
	var users, coupons []string
	for it, c := range queuedClaims(items) {
		ids = append(ids, c.ID)
		// An order's user is asked for once, or all that they hold would be read again for each of its claims.
		if last := len(users) - 1; last < 0 || users[last] != c.User || coupons[last] != it.Shard.Coupon {
			users, coupons = append(users, c.User), append(coupons, it.Shard.Coupon)
		}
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
	// The row comparison forces the index by user. Otherwise the planner may take a new coupon for small, and scan all its claims.
	query = batch.Queue(`SELECT c.* FROM unnest($1::text[], $2::text[]) AS q (user_id, coupon_id), LATERAL (
		SELECT user_id, coupon_id, slot, idempotency_key, claimed_at, NOT `+stands+` FROM claims
		WHERE user_id = q.user_id AND (user_id, coupon_id) BETWEEN (q.user_id, q.coupon_id) AND (q.user_id, q.coupon_id) AND holds OFFSET 0) c`, users, coupons)
	queueRows(query, []any{&of.User, &of.Coupon, &taken.slot, &key, &taken.claimedAt, &taken.over}, func() {
		if taken.key = string(key); !slices.Contains(f.slots[of], taken) { // a user may be in the run twice
			f.slots[of] = append(f.slots[of], taken)
		}
	})

	// The aliases are read after the slots. If an erasure commits between the two queries, the second one then
	// finds the renamed claim.
	var i int
	queueRows(batch.Queue(selectBarred, users, coupons), []any{&i}, func() { f.barred[UserCoupon{coupons[i], users[i]}] = true })
}

// eachSpan is the FROM item that turns the arguments from spanColumns into one row for each span.
const eachSpan = `unnest($1::text[], $2::bigint[], $3::bigint[]) AS s (coupon, first, last)`

// spanColumns returns the coupons, first units and last units of the spans in the wanted items, as the three arguments of eachSpan.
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
