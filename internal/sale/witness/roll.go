package witness

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/fleet"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// CallChannel carries the hint that the roll is being called.
const CallChannel = "doorbuster:call"

const (
	// A roll call goes on without a witness that has not reported for silence, or for
	// longSilence while it still sends heartbeats to Redis, or after maxCall.
	silence     = 3 * time.Second
	longSilence = 20 * time.Second
	maxCall     = time.Minute
	callRest    = 10 * time.Millisecond
	hintTimeout = 200 * time.Millisecond
)

// Roll is the witnesses as another process sees them. It times their silence
// itself: by PostgreSQL's clock all would be long dead after an outage.
type Roll struct {
	db      *pgxpool.Pool
	rdb     *store.Redis
	drainer *ledger.Drainer

	mu     sync.Mutex
	heard  map[string]member
	readAt time.Time
}

// member is a witness's row, and since when it has been seen unchanged.
type member struct {
	ID       string
	Version  int64
	Answered int64

	since time.Time
}

// NewRoll returns the roll.
func NewRoll(db *pgxpool.Pool, rdb *store.Redis, drainer *ledger.Drainer) *Roll {
	return &Roll{db: db, rdb: rdb, drainer: drainer}
}

// Call ends a coupon's generation, and returns once every witness has handed in
// what it holds of it or has been given up. All are asked, since one that could
// not reach PostgreSQL may hold claims without a mark. It returns the call's number.
func (r *Roll) Call(ctx context.Context, ending oplog.Layout) (call int64, err error) {
	if err := oplog.Suspect(ctx, r.db, ending.Coupon, ending.Generation); err != nil {
		return call, err
	}
	if err := r.db.QueryRow(ctx, `SELECT nextval('roll_calls')`).Scan(&call); err != nil {
		return call, fmt.Errorf("call the roll: %w", err)
	}
	hinting, cancel := context.WithTimeout(ctx, hintTimeout)
	defer cancel()
	r.rdb.Publish(hinting, CallChannel, "")
	crashpoint.Reach("reconcile.called")

	for began := time.Now(); time.Since(began) < maxCall; loop.Sleep(ctx, callRest) {
		members, err := r.read(ctx)
		if err != nil {
			return call, err
		}
		awaited := slices.DeleteFunc(members, func(m member) bool { return m.Answered >= call })
		dead, err := r.dead(ctx, awaited, silence)
		if err != nil || len(dead) == len(awaited) {
			return call, err
		}
	}
	return call, nil
}

func lastCall(ctx context.Context, db store.Querier) (call int64, err error) {
	if err := db.QueryRow(ctx, `SELECT last_value FROM roll_calls`).Scan(&call); err != nil {
		return 0, fmt.Errorf("listen for the roll call: %w", err)
	}
	return call, nil
}

// read starts every silence anew if this process has itself been out of touch.
func (r *Roll) read(ctx context.Context) ([]member, error) {
	began := time.Now()
	rows, _ := r.db.Query(ctx, `SELECT id, version, answered FROM witnesses`)
	members, err := pgx.CollectRows(rows, pgx.RowToStructByPos[member])

	r.mu.Lock()
	defer r.mu.Unlock()
	earlier, now := r.heard, time.Now()
	r.heard = make(map[string]member, len(members))
	if err != nil {
		return nil, fmt.Errorf("read the roll: %w", err)
	}
	inTouch := now.Sub(began) < reportTimeout && now.Sub(r.readAt) < silence
	r.readAt = now
	for i := range members {
		m := &members[i]
		m.since = now
		if last, known := earlier[m.ID]; known && inTouch && last.Version == m.Version {
			m.since = last.since
		}
		r.heard[m.ID] = *m
	}
	return members, nil
}

// dead returns the members that have been silent for that long, and show no other sign of life.
func (r *Roll) dead(ctx context.Context, members []member, silent time.Duration) ([]member, error) {
	dead := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return time.Since(m.since) < silent })
	if len(dead) == 0 {
		return nil, nil
	}
	instances, err := fleet.List(ctx, r.rdb)
	return slices.DeleteFunc(dead, func(m member) bool {
		return time.Since(m.since) < longSilence && slices.ContainsFunc(instances, func(i fleet.Instance) bool { return i.ID == m.ID })
	}), err
}

// TakeMarks removes a coupon's marks, in the transaction that raises its generation,
// and returns the units of the witnesses that have not answered a call; none if that is zero.
// It fails with ledger.ErrHandedIn if claims wait to be recorded.
func TakeMarks(ctx context.Context, tx pgx.Tx, coupon string, call int64) ([]stock.Span, error) {
	rows, _ := tx.Query(ctx, `WITH taken AS (DELETE FROM marks WHERE coupon_id = $1 RETURNING witness, spans)
		SELECT spans FROM taken JOIN witnesses ON id = witness WHERE answered < $2`, coupon, call)
	marks, err := pgx.CollectRows(rows, pgx.RowTo[[]stock.Span])
	if err != nil {
		return nil, fmt.Errorf("take the marks of %s: %w", coupon, err)
	}
	handedIn, err := ledger.HandedIn(ctx, tx)
	if slices.Contains(handedIn, coupon) {
		return nil, ledger.ErrHandedIn
	}
	return slices.Concat(marks...), err
}
