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

// Deadline is a kind of time at which something of a claim runs out.
type Deadline struct {
	column string
	index  string // the condition of the index on that column
}

// The deadlines.
var (
	Holds        = Deadline{"c.expires_at", "c.status = 'held'"}
	Reservations = Deadline{"c.reserved_until", "c.reserved_until IS NOT NULL"}
)

// UntilNext returns the time until the next deadline, but no more than most.
func (d Deadline) UntilNext(ctx context.Context, db store.Querier, most time.Duration) (wait time.Duration, err error) {
	err = db.QueryRow(ctx, `SELECT least((SELECT `+d.column+` FROM claims c WHERE `+d.index+` ORDER BY 1 LIMIT 1) - now(), $1)`, most).Scan(&wait)
	if err != nil {
		return 0, fmt.Errorf("look for what runs out next: %w", err)
	}
	return wait, nil
}

// walkIndexes makes a query with a limit read an index in its order, and stop early. The statistics of a new sale say that few holds
// are due, so the planner would otherwise read and sort all of them for every step.
const walkIndexes = planOnce + `, set_config('enable_bitmapscan', 'off', true)`

// Expiry is what one call of ExpireDue has done.
type Expiry struct {
	Effect
	Found int    // how many claims it looked at
	Busy  []Lock // the locks that kept some of those claims from moving
}

// ExpireDue ends up to limit holds or reservations that have run out, oldest first. It does not look at claims that are locked, so any number may
// run, nor at those that need one of the locks in passOver. Like Transition, it waits only for await.
func (d Deadline) ExpireDue(ctx context.Context, db store.Beginner, limit int, passOver []Lock, await Lock) (Expiry, error) {
	h, err := convene(ctx, db, await, func(tx pgx.Tx) (*lockedClaims, []Request, error) { return d.lockOverdue(ctx, tx, limit, passOver) })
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

// lockOverdue locks claims whose deadline has passed. The requests that it returns ask for nothing, since a hearing moves such claims anyway.
func (d Deadline) lockOverdue(ctx context.Context, tx pgx.Tx, limit int, passOver []Lock) (*lockedClaims, []Request, error) {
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
	batch.Queue(selectClaims+`WHERE `+d.index+` AND `+d.column+` <= now() AND c.coupon_id NOT IN (SELECT unnest($2::text[]))
			AND (c.points IS NULL OR c.user_id NOT IN (SELECT unnest($3::text[])))
		ORDER BY `+d.column+` LIMIT $1 FOR NO KEY UPDATE OF c SKIP LOCKED`, limit, coupons, users).Query(l.readClaims)
	queueClock(&batch, &l.clock)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, nil, fmt.Errorf("lock claims that are overdue: %w", err)
	}
	requests := make([]Request, 0, len(l.claims))
	for _, id := range slices.Sorted(maps.Keys(l.claims)) {
		requests = append(requests, Request{Claim: id, Rule: Stay})
	}
	return l, requests, l.lockOrders(ctx, tx)
}
