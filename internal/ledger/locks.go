package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
	"doorbuster/internal/store/once"
)

// Lock names a lock in PostgreSQL that a request needs. The zero Lock is none.
type Lock struct {
	kind   lockKind
	coupon string // the coupon of the request's claim
	user   string // for a balance
	claim  int64  // for a claim
}

type lockKind int

const (
	claimLock   lockKind = iota + 1
	turnLock             // for redeeming or reserving a use of a shared code
	balanceLock          // for a refund
	layoutLock           // for giving a unit back
)

// Sort returns what the lock has in common with the others of its kind in the same coupon.
func (l Lock) Sort() Lock { return Lock{kind: l.kind, coupon: l.coupon} }

// wait takes the lock as a transaction's first. A transaction that holds nothing while it waits keeps nobody else waiting.
// A claim's lock comes with those of its order, because two transactions could otherwise each get a part, again and again.
func (l Lock) wait(ctx context.Context, tx pgx.Tx) (err error) {
	if l == (Lock{}) {
		return nil
	}
	if _, err := tx.Exec(ctx, store.BeImpatient); err != nil {
		return fmt.Errorf("limit the wait for a lock: %w", err)
	}
	switch l.kind {
	case claimLock:
		_, err = tx.Exec(ctx, `SELECT FROM claims WHERE id = ANY ($1::bigint || ARRAY(
			SELECT id FROM claims WHERE order_id = (SELECT order_id FROM claims WHERE id = $1))) ORDER BY id FOR NO KEY UPDATE`, l.claim)
	case turnLock:
		_, err = tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, hashtext($2))`, store.AdvisoryTurn, couponTurn(l.coupon))
	case balanceLock:
		_, err = points.LockBalances(ctx, tx, []string{l.user})
	case layoutLock:
		_, err = oplog.Lock(ctx, tx, l.coupon)
	}
	if err != nil {
		return fmt.Errorf("wait for a lock: %w", err)
	}
	return nil
}

// lockedClaims are the claims that a transaction has locked, and all that it knows in order to judge requests about them.
type lockedClaims struct {
	clock   time.Time
	claims  map[int64]Claim
	busy    map[int64]Lock       // the claims that other transactions have locked
	orders  map[int64][]int64    // by order, its claims
	codes   map[int64]hiddenCode // what each hold will show once it is paid for
	earlier once.Earlier
	tried   map[Lock]bool        // the further locks that were tried, and whether the transaction has got each
	served  map[couponOrder]bool // the orders that were looked up, and whether each has a use of the shared code
}

type hiddenCode struct {
	code    string
	details map[string]string
}

func newLockedClaims(size int) *lockedClaims {
	return &lockedClaims{
		claims: make(map[int64]Claim, size), busy: make(map[int64]Lock), codes: make(map[int64]hiddenCode),
		orders: make(map[int64][]int64), tried: make(map[Lock]bool), served: make(map[couponOrder]bool),
	}
}

func (l *lockedClaims) readClaims(rows pgx.Rows) error {
	for rows.Next() {
		c, err := scanClaim(crypt.Of(rows), rows)
		if err != nil {
			return err
		}
		l.claims[c.ID] = c
	}
	return rows.Err()
}

// lockClaims locks those of the requests' claims that are free. It takes one round trip if all are.
func lockClaims(ctx context.Context, tx pgx.Tx, requests []Request) (*lockedClaims, error) {
	ids := columnOf(requests, func(r *Request) int64 { return r.Claim })
	for i := range requests {
		ids = append(ids, requests[i].Others...)
	}
	l := newLockedClaims(len(ids))
	var batch pgx.Batch
	batch.Queue(`SELECT ` + planOnce)
	batch.Queue(selectClaims+`WHERE c.id = ANY($1) FOR NO KEY UPDATE OF c SKIP LOCKED`, ids).Query(l.readClaims)
	l.queueCodes(&batch, `c.id`, ids)
	l.earlier = once.QueueRecall(&batch, columnOf(requests, func(r *Request) once.Request { return r.Cause.Request }))
	queueClock(&batch, &l.clock)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("lock claims: %w", err)
	}
	if err := l.lockOrders(ctx, tx); err != nil {
		return nil, err
	}
	return l, l.findBusy(ctx, tx, slices.DeleteFunc(ids, func(id int64) bool { return l.claims[id].ID != 0 }))
}

// queueCodes reads the codes of the holds whose column has one of the values.
func (l *lockedClaims) queueCodes(batch *pgx.Batch, column string, values []int64) {
	var id int64
	var stored coupon.Stored
	batch.Queue(`SELECT c.id, c.coupon_id, coalesce(k.name, ''), coalesce(k.code, ''), k.details FROM `+claimsWithCodes+`
		WHERE `+column+` = ANY($1) AND c.status || '' = 'held'`, values).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&id, &stored.Coupon, &stored.Name, &stored.Code, &stored.Details}, func() error {
			code, details, err := stored.Open(crypt.Of(rows))
			l.codes[id] = hiddenCode{code, details}
			return err
		})
		return err
	})
}

// findBusy tells the claims that were passed over because they are locked from those that do not exist.
func (l *lockedClaims) findBusy(ctx context.Context, tx pgx.Tx, missed []int64) error {
	if len(missed) == 0 {
		return nil
	}
	busy := Lock{kind: claimLock}
	rows, _ := tx.Query(ctx, `SELECT id, coupon_id FROM claims WHERE id = ANY($1)`, missed)
	_, err := pgx.ForEachRow(rows, []any{&busy.claim, &busy.coupon}, func() error {
		l.busy[busy.claim] = busy
		return nil
	})
	if err != nil {
		return fmt.Errorf("look for locked claims: %w", err)
	}
	return nil
}

// wants are the locks that a hearing needs and nobody has tried, and the orders that it needs and nobody has looked up.
type wants struct {
	locks  []Lock
	orders []couponOrder
}

func (w wants) empty() bool { return w.locks == nil && w.orders == nil }

// try takes those of the wanted locks that are free, and then looks the orders up.
func (l *lockedClaims) try(ctx context.Context, tx pgx.Tx, w wants) error {
	for _, kind := range []struct {
		lockKind
		nameOf func(*Lock) string
		try    func(context.Context, pgx.Tx, []string) (busy []string, err error)
	}{
		{turnLock, func(l *Lock) string { return couponTurn(l.coupon) }, tryTurns},
		{balanceLock, func(l *Lock) string { return l.user }, points.TryBalances},
		{layoutLock, func(l *Lock) string { return l.coupon }, oplog.TryLock},
	} {
		locks := slices.DeleteFunc(slices.Clone(w.locks), func(l Lock) bool { return l.kind != kind.lockKind })
		if len(locks) == 0 {
			continue
		}
		busy, err := kind.try(ctx, tx, slices.Compact(columnOf(locks, kind.nameOf)))
		if err != nil {
			return err
		}
		for i, lock := range locks {
			l.tried[lock] = !slices.Contains(busy, kind.nameOf(&locks[i]))
		}
	}
	if w.orders == nil {
		return nil
	}
	for _, o := range w.orders {
		l.served[o] = false
	}
	var batch pgx.Batch
	queueServed(&batch, w.orders, l.served)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("look for the orders' uses of shared codes: %w", err)
	}
	return nil
}

func tryTurns(ctx context.Context, tx pgx.Tx, turns []string) (busy []string, err error) {
	err = tx.QueryRow(ctx, `SELECT ARRAY(SELECT turn FROM unnest($2::text[]) turn WHERE NOT pg_try_advisory_xact_lock($1, hashtext(turn)))`,
		store.AdvisoryTurn, turns).Scan(&busy)
	if err != nil {
		return nil, fmt.Errorf("try to take the turns of coupons: %w", err)
	}
	return busy, nil
}
