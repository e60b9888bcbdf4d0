package line

import (
	"context"
	"slices"
	"time"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/points"
)

const (
	maxCalled = 256 // entries in one turn
	// turnsPerSecond spreads a max_rate over its second.
	turnsPerSecond = 10
)

// turn is the serving of some entries at the head of a line:
//
//  1. as many as there are units are each given the id of their claim, in PostgreSQL;
//  2. the script is asked for those claims, one after the other, so that units go out in the order of positions;
//  3. the ledger says what became of them.
//
// The script and the ledger each take an id once, so a turn that breaks off is simply repeated.
type turn struct {
	*Server
	line *entry.Line
	head entry.Window
}

// change lets fn change the head's entries, and stores the result.
func (t *turn) change(ctx context.Context, fn func(i int, e *entry.Entry)) error {
	before := slices.Clone(t.head.Entries)
	for i := range t.head.Entries {
		fn(i, &t.head.Entries[i])
	}
	return t.head.Store(ctx, t.DB, before, 0)
}

func (t *turn) lose(ctx context.Context) error {
	return t.change(ctx, func(_ int, e *entry.Entry) { e.Status = entry.Lost })
}

// take calls no more entries than there are units, so all of them can win.
func (t *turn) take(ctx context.Context) (more bool, err error) {
	if wait := t.line.NextAt.Sub(t.line.Now); wait > 0 {
		return loop.Sleep(ctx, min(wait, time.Second)), nil
	}
	units, err := t.available(ctx, &t.line.Coupon)
	if err != nil {
		return false, err
	}
	if units == 0 {
		return t.soldOut(ctx)
	}
	called, err := t.call(ctx, int(min(units, maxCalled)))
	if err != nil || len(called) == 0 {
		return true, err
	}
	crashpoint.Reach("line.called")
	waiting := len(t.head.Entries)
	err = t.fulfil(ctx, called)
	return len(t.head.Entries) < waiting, err
}

// resume finishes a turn that broke off. It asks again for the claims that the ledger
// lacks even if the sale is closed by now, since only the script can rule them out.
func (t *turn) resume(ctx context.Context) error {
	if err := t.collect(ctx, nil); err != nil {
		return err
	}
	called := len(t.head.Entries)
	for called > 0 && t.head.Entries[called-1].ClaimID == 0 {
		called--
	}
	if called == 0 {
		return nil
	}
	// Those among them whose claim came to nothing are called again, to stay ahead of the rest.
	before := slices.Clone(t.head.Entries)
	for i := range called {
		if err := t.number(&t.head.Entries[i]); err != nil {
			return err
		}
	}
	if err := t.head.Store(ctx, t.DB, before, 0); err != nil {
		return err
	}
	return t.fulfil(ctx, slices.Clone(t.head.Entries[:called]))
}

// number gives an entry the id of its claim, unless it has one.
func (t *turn) number(e *entry.Entry) (err error) {
	if e.ClaimID == 0 {
		e.ClaimID, err = t.Allocator.IDs.Next()
	}
	return err
}

// fulfil fails if it leaves an entry called, so that the turn is resumed before anything else happens to the line.
func (t *turn) fulfil(ctx context.Context, called []entry.Entry) error {
	refusals, unknown := t.claim(ctx, called)
	crashpoint.Reach("line.claimed")
	if err := t.collect(ctx, refusals); err != nil {
		return err
	}
	return unknown
}

// soldOut also repairs shards that are not open, for which every pass would come here again.
func (t *turn) soldOut(ctx context.Context) (more bool, err error) {
	more, err = t.line.TellSoldOut(ctx, t.DB)
	if err == nil && !more {
		err = t.Reconciler.Repair(ctx, t.line.Coupon.ID)
	}
	return more, err
}

// call picks up to n entries, and skips those before them who are no longer in the audience, have not agreed to the price, or cannot pay.
func (t *turn) call(ctx context.Context, n int) (called []entry.Entry, err error) {
	c := &t.line.Coupon
	var pause time.Duration // for each entry
	if c.MaxRate != nil {
		n, pause = min(n, max(1, *c.MaxRate/turnsPerSecond)), time.Second/time.Duration(*c.MaxRate)
	}
	skips, err := t.skips(ctx)
	if err != nil {
		return nil, err
	}
	before := slices.Clone(t.head.Entries)
	for i := 0; i < len(before) && len(called) < n && err == nil; i++ {
		e := &t.head.Entries[i]
		if e.ClaimID == 0 && skips[i] != "" {
			e.Status, e.Reason = entry.Skipped, skips[i]
			continue
		}
		err = t.number(e)
		called = append(called, *e)
	}
	if err != nil {
		return nil, err
	}
	return called, t.head.Store(ctx, t.DB, before, pause*time.Duration(len(called)))
}

// skips returns, for each entry of the head, why it may not win now, or "".
func (t *turn) skips(ctx context.Context) (reasons []string, err error) {
	c, users := &t.line.Coupon, make([]string, len(t.head.Entries))
	for i, e := range t.head.Entries {
		users[i] = e.User
	}
	outside, err := t.Gate.Outsiders(ctx, c, users)
	if err != nil {
		return nil, err
	}
	balances := make([]int64, len(users))
	if c.PointsCost > 0 {
		if balances, err = points.Balances(ctx, t.DB, users); err != nil {
			return nil, err
		}
	}
	reasons = make([]string, len(users))
	for i, e := range t.head.Entries {
		switch {
		case outside[i]:
			reasons[i] = string(problem.NotEligible)
		case e.PointsCost != nil && *e.PointsCost < c.PointsCost:
			reasons[i] = string(problem.PriceChanged)
		case balances[i] < c.PointsCost:
			reasons[i] = ledger.ReasonNoPoints
		}
	}
	return reasons, nil
}

// collect decides the entries that were called, by the ledger or else by their refusals.
func (t *turn) collect(ctx context.Context, refusals map[int64]problem.Reason) error {
	ids := make([]int64, len(t.head.Entries))
	for i, e := range t.head.Entries {
		ids[i] = e.ClaimID
	}
	claims, err := ledger.Find(ctx, t.DB, ids)
	if err != nil {
		return err
	}
	crashpoint.Reach("line.recorded")
	return t.change(ctx, func(i int, e *entry.Entry) { decide(e, claims[i], refusals[e.ClaimID]) })
}

func decide(e *entry.Entry, c ledger.Claim, refusal problem.Reason) {
	reason := string(refusal)
	if c.ID != 0 {
		reason = c.Reason
	}
	switch {
	case c.ID != 0 && c.Status != ledger.Rejected:
		e.Status = entry.Won
	case reason == ledger.ReasonNoPoints, reason == ledger.ReasonAtLimit, reason == ledger.ReasonCapReached, reason == string(problem.PriceChanged):
		e.Status, e.Reason, e.ClaimID = entry.Skipped, reason, 0
	case c.ID != 0, refusal != "":
		e.ClaimID = 0 // nothing came of it, and the entry keeps its place
	}
}
