package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

const holdersStep = 10_000

// FreeUnits returns the units of one coupon's batches that no claim holds and that are not set aside, in order.
func FreeUnits(ctx context.Context, db store.Querier, batches []coupon.Batch) ([]stock.Span, error) {
	if len(batches) == 0 {
		return nil, nil
	}
	off, err := ReadOffSale(ctx, db, batches[0].Coupon)
	if err != nil {
		return nil, err
	}
	return unclaimed(ctx, db, batches[0].Coupon, stock.Subtract(spansOf(batches), off.All()))
}

func spansOf(batches []coupon.Batch) []stock.Span {
	spans := make([]stock.Span, len(batches))
	for i, b := range batches {
		spans[i] = b.Span()
	}
	return spans
}

// unclaimed returns the parts of spans that no claim holds, in order.
func unclaimed(ctx context.Context, db store.Querier, coupon string, within []stock.Span) ([]stock.Span, error) {
	firsts, lasts := stock.Bounds(within)
	// The query finds the gaps between held units. It treats the units just outside each span as held, so that the
	// gaps at the ends are found too.
	rows, _ := db.Query(ctx, `
		SELECT unit + 1, next - unit - 1
		FROM unnest($2::bigint[], $3::bigint[]) AS b (first, last), LATERAL (
			SELECT unit, lead(unit, 1, b.last + 1) OVER (ORDER BY unit) AS next FROM (
				SELECT b.first - 1 AS unit UNION ALL
				SELECT unit FROM claims WHERE coupon_id = $1 AND holds AND unit BETWEEN b.first AND b.last
			) posts
		) gaps WHERE next > unit + 1 ORDER BY 1`, coupon, firsts, lasts)
	spans, err := pgx.CollectRows(rows, pgx.RowToStructByPos[stock.Span])
	if err != nil {
		return nil, fmt.Errorf("find free units: %w", err)
	}
	return spans, nil
}

// Places returns the places that a coupon's claims take under per_ip_limit.
func Places(ctx context.Context, db store.Querier, coupon string) ([]stock.Place, error) {
	rows, _ := db.Query(ctx, `SELECT address, id FROM claims WHERE coupon_id = $1 AND address IS NOT NULL AND holds`, coupon)
	places, err := pgx.CollectRows(rows, pgx.RowToStructByPos[stock.Place])
	if err != nil {
		return nil, fmt.Errorf("read the addresses of claims: %w", err)
	}
	return places, nil
}

// EachHolder calls fn for each user who holds claims of a coupon, with that user's live claims. All claims come from one snapshot, but
// no transaction is open while fn runs.
func EachHolder(ctx context.Context, pool *pgxpool.Pool, coupon string, fn func(user string, live []stock.LiveClaim) error) error {
	return store.WithSession(ctx, pool, func(conn *pgx.Conn) error { return eachHolder(ctx, conn, coupon, fn) })
}

const selectLiveClaims = `SELECT user_id, id, unit, claimed_at, idempotency_key FROM claims c WHERE coupon_id = $1 AND holds `

func eachHolder(ctx context.Context, conn *pgx.Conn, coupon string, fn func(user string, live []stock.LiveClaim) error) (err error) {
	defer func() {
		if _, err := conn.Exec(ctx, `CLOSE holders`); err != nil {
			_ = conn.Close(ctx) // the one sure way to be rid of the cursor
		}
	}()
	_, err = conn.Exec(ctx, `SET LOCAL statement_timeout = '30min'; SET LOCAL work_mem = '128MB'; SET LOCAL cursor_tuple_fraction = 1;
		DECLARE holders NO SCROLL CURSOR WITH HOLD FOR `+selectLiveClaims+`ORDER BY c.user_id, c.slot`, pgx.QueryExecModeSimpleProtocol, coupon)
	if err != nil {
		return fmt.Errorf("read holders: %w", err)
	}
	var user string
	var live []stock.LiveClaim
	for {
		rows, _ := conn.Query(ctx, `FETCH `+strconv.Itoa(holdersStep)+` FROM holders`, pgx.QueryExecModeDescribeExec)
		step, err := pgx.CollectRows(rows, scanLiveClaim)
		if err != nil {
			return fmt.Errorf("read holders: %w", err)
		}
		if len(step) == 0 {
			step = []userLiveClaim{{}} // a row without a user makes the loop below pass the last user to fn
		}
		for _, lc := range step {
			if lc.user != user && user != "" {
				if err := fn(user, live); err != nil {
					return err
				}
				live = live[:0]
			}
			user, live = lc.user, append(live, lc.LiveClaim)
		}
		if user == "" {
			return nil
		}
	}
}

type userLiveClaim struct {
	user string
	stock.LiveClaim
}

func scanLiveClaim(row pgx.CollectableRow) (lc userLiveClaim, err error) {
	var key []byte
	err = row.Scan(&lc.user, &lc.ID, &lc.Unit, &lc.ClaimedAt, &key)
	lc.Key = string(key)
	return lc, err
}

// giveBack frees the slots of claims that no longer hold, and puts their units
// back on sale unless their codes have expired or may have been shown.
func giveBack(ctx context.Context, tx pgx.Tx, ops *oplog.Writer, claims []Claim) error {
	freed := make([]stock.Freed, len(claims))
	var spans, doubtful []stock.Span
	var places []stock.Place
	for i, c := range claims {
		if c.Address != 0 {
			places = append(places, stock.Place{Address: c.Address, Claim: c.ID})
		}
		freed[i] = stock.Freed{User: c.User, ID: c.ID}
		if unit := (stock.Span{First: c.Unit, Count: 1}); c.Doubtful {
			doubtful = append(doubtful, unit)
		} else {
			spans = append(spans, unit)
		}
	}
	if doubtful != nil {
		if _, err := SetAside(ctx, tx, ops, doubtful); err != nil {
			return err
		}
	}
	ops.Free(freed)
	ops.DropPlaces(places)
	slices.SortFunc(spans, func(a, b stock.Span) int { return cmp.Compare(a.First, b.First) })
	spans, err := retire(ctx, tx, ops.Coupon, spans)
	if err != nil {
		return err
	}
	return coupon.Restock(ctx, tx, ops, spans)
}

// BatchUse counts what has become of a batch's units.
type BatchUse struct {
	Left int64 // no claim has them, and they are not kept off sale
	Held int64 // their claims await payment
}

// UseOf returns what has become of a batch's units.
func UseOf(ctx context.Context, db store.Querier, b coupon.Batch) (use BatchUse, err error) {
	free, err := FreeUnits(ctx, db, []coupon.Batch{b})
	if err != nil {
		return use, err
	}
	use.Left = stock.Units(free)
	err = db.QueryRow(ctx, `SELECT count(*) FROM claims WHERE status = 'held' AND holds AND coupon_id = $1 AND unit BETWEEN $2 AND $3`,
		b.Coupon, b.FirstUnit, b.Span().Last()).Scan(&use.Held)
	if err != nil {
		return use, fmt.Errorf("count the unpaid orders of batch %d: %w", b.ID, err)
	}
	return use, nil
}
