package discover

import (
	"context"
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

const (
	// maxUnsentVisitors bounds a coupon's visitors between two flushes.
	maxUnsentVisitors = 100_000
	// visitorsPerCommand keeps each PFADD short.
	visitorsPerCommand = 1000
)

// Counter gathers one process's views, visitors and attempts in memory.
//
// It writes its own running totals to Redis, under fields that no other process
// uses. So a flush can be sent twice, and a failed one is made up by the next.
type Counter struct {
	rdb      *store.Redis
	calendar Calendar
	name     string

	tallies sync.Map             // coupon id to *tally
	totals  map[couponDay]*total // only Flush touches it
}

// tally is what has happened to a coupon since the last flush.
type tally struct {
	attempts atomic.Int64

	mu       sync.Mutex
	views    int64
	visitors map[uint64]struct{}
}

// total is what this process has seen of a coupon on one day.
type total struct {
	views, attempts int64
	visitors        map[uint64]struct{} // those that Redis may not have
	unsent          bool
}

// NewCounter returns a counter. Nothing leaves the process until Flush is called.
func NewCounter(rdb *store.Redis, calendar Calendar) *Counter {
	return &Counter{rdb: rdb, calendar: calendar, name: rand.Text(), totals: make(map[couponDay]*total)}
}

// View counts a look at a coupon that exists. visitor is whatever tells people apart.
func (c *Counter) View(coupon, visitor string) {
	digest := fnv.New64a()
	_, _ = io.WriteString(digest, visitor) // a hash takes any bytes
	t := c.tallyOf(coupon)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.views++
	if t.visitors == nil {
		t.visitors = make(map[uint64]struct{})
	}
	if len(t.visitors) < maxUnsentVisitors {
		t.visitors[digest.Sum64()] = struct{}{}
	}
}

// Attempt counts a request for a claim, given how it ended. It counts only what
// the sale itself decided: that proves that the coupon exists, and leaves out
// the answers that a front end retries. It takes no lock and allocates nothing.
func (c *Counter) Attempt(coupon string, outcome error) {
	if outcome == nil || isVerdict(problem.ReasonOf(outcome)) {
		c.tallyOf(coupon).attempts.Add(1)
	}
}

func isVerdict(reason problem.Reason) bool {
	switch reason {
	case problem.NotStarted, problem.Ended, problem.Paused, problem.SoldOut, problem.TooFewLeft,
		problem.LimitReached, problem.CapReached, problem.InsufficientPoints, problem.PriceChanged, problem.NotEligible:
		return true
	default:
		return false
	}
}

func (c *Counter) tallyOf(coupon string) *tally {
	t, ok := c.tallies.Load(coupon)
	if !ok {
		t, _ = c.tallies.LoadOrStore(strings.Clone(coupon), new(tally)) // the id may be a slice of a long URL
	}
	return t.(*tally) //nolint:forcetypeassert // nothing else is stored
}

// Flush sends what is new in one pipeline. Calls must not overlap.
func (c *Counter) Flush(ctx context.Context) (more bool, err error) {
	today := c.calendar.today()
	c.tallies.Range(func(coupon, t any) bool {
		c.collect(couponDay{coupon.(string), today}, t.(*tally)) //nolint:forcetypeassert // nothing else is stored
		return true
	})
	pipe := c.rdb.Pipeline()
	for at, t := range c.totals {
		if t.unsent {
			c.send(ctx, pipe, at, t)
		}
	}
	_, err = pipe.Exec(ctx)
	if err != nil {
		maps.DeleteFunc(c.totals, func(at couponDay, _ *total) bool { return at.day < today-trafficDays })
		return false, fmt.Errorf("flush traffic: %w", err)
	}
	for _, t := range c.totals {
		t.visitors, t.unsent = nil, false
	}
	// Yesterday stays, in case the clock steps back over midnight.
	maps.DeleteFunc(c.totals, func(at couponDay, _ *total) bool { return at.day < today-1 })
	return false, nil
}

// collect empties a tally into the day's total.
func (c *Counter) collect(at couponDay, from *tally) {
	from.mu.Lock()
	views, visitors, attempts := from.views, from.visitors, from.attempts.Swap(0)
	from.views, from.visitors = 0, nil
	from.mu.Unlock()
	if views == 0 && attempts == 0 {
		return
	}
	t := c.totals[at]
	if t == nil {
		t = new(total)
		c.totals[at] = t
	}
	t.views, t.attempts, t.unsent = t.views+views, t.attempts+attempts, true
	if t.visitors == nil {
		t.visitors = visitors
	} else if len(t.visitors) < maxUnsentVisitors {
		maps.Copy(t.visitors, visitors)
	}
}

func (c *Counter) send(ctx context.Context, pipe store.Pipeline, at couponDay, t *total) {
	for field, count := range map[string]int64{viewsField: t.views, attemptsField: t.attempts} {
		if count > 0 {
			pipe.HSet(ctx, at.countsKey(), field+":"+c.name, count)
		}
	}
	var visitors []any
	for visitor := range t.visitors {
		visitors = append(visitors, visitor)
		if len(visitors) == visitorsPerCommand {
			pipe.PFAdd(ctx, at.visitorsKey(), visitors...)
			visitors = nil
		}
	}
	if len(visitors) > 0 {
		pipe.PFAdd(ctx, at.visitorsKey(), visitors...)
	}
	pipe.SAdd(ctx, couponsKey(at.day), at.coupon)
	for _, key := range []string{at.countsKey(), at.visitorsKey(), couponsKey(at.day)} {
		pipe.Expire(ctx, key, trafficDays*fullDay)
	}
}
