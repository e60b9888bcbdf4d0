package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// UntilNextExpiry returns the time until the next hold runs out, but no more than most.
func UntilNextExpiry(ctx context.Context, db store.Querier, most time.Duration) (wait time.Duration, err error) {
	err = db.QueryRow(ctx, `SELECT least((SELECT expires_at FROM claims WHERE status = 'held' ORDER BY 1 LIMIT 1) - now(), $1)`, most).Scan(&wait)
	if err != nil {
		return 0, fmt.Errorf("look for holds that run out: %w", err)
	}
	return wait, nil
}

// walkIndexes makes a query with a limit read an index in its order, and stop early. The statistics of a new sale say that few holds
// are due, so the planner would otherwise read and sort all of them for every step.
const walkIndexes = planOnce + `, set_config('enable_bitmapscan', 'off', true)`

// Expiry is what one call of ExpireDue has done.
type Expiry struct {
	Effect
	Found int    // how many holds it looked at
	Busy  []Lock // the locks that kept some of those holds from expiring
}

// ExpireDue expires up to limit holds that have run out, oldest first. It does not look at the holds that are locked, so any number may
// run, nor at those that need one of the locks in passOver. Like Transition, it waits only for await.
func ExpireDue(ctx context.Context, db store.Beginner, limit int, passOver []Lock, await Lock) (Expiry, error) {
	h, err := convene(ctx, db, await, func(tx pgx.Tx) (*lockedClaims, []Request, error) { return lockOverdue(ctx, tx, limit, passOver) })
	if err != nil {
		return Expiry{}, err
	}
	e := Expiry{Effect: h.effect(), Found: len(h.outcomes)}
	for _, lock := range h.blocked {
		if !slices.Contains(e.Busy, lock) {
			e.Busy = append(e.Busy, lock)
		}
	}
	return e, nil
}

// lockOverdue locks holds that have run out. The requests that it returns ask for nothing, since a hearing expires such holds anyway.
func lockOverdue(ctx context.Context, tx pgx.Tx, limit int, passOver []Lock) (*lockedClaims, []Request, error) {
	var coupons, users []string
	for _, lock := range passOver {
		if lock.kind == balanceLock {
			users = append(users, lock.user)
		} else {
			coupons = append(coupons, lock.coupon)
		}
	}
	l := newLockedClaims(limit)
	var batch pgx.Batch
	batch.Queue(`SELECT ` + walkIndexes)
	batch.Queue(selectClaims+`WHERE c.status = 'held' AND c.expires_at <= now() AND c.coupon_id NOT IN (SELECT unnest($2::text[]))
			AND (c.points IS NULL OR c.user_id NOT IN (SELECT unnest($3::text[])))
		ORDER BY c.expires_at LIMIT $1 FOR NO KEY UPDATE OF c SKIP LOCKED`, limit, coupons, users).Query(l.readClaims)
	queueClock(&batch, &l.clock)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, nil, fmt.Errorf("lock holds that have run out: %w", err)
	}
	requests := make([]Request, 0, len(l.claims))
	for _, id := range slices.Sorted(maps.Keys(l.claims)) {
		requests = append(requests, Request{Claim: id, Rule: func(Claim, time.Time) (Move, error) { return Move{}, nil }})
	}
	return l, requests, nil
}
