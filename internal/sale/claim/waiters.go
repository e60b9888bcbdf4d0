package claim

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
)

// confirmWait is how long an answer waits for the ledger.
const confirmWait = 2 * time.Second

var rejections = map[string]error{
	ledger.ReasonNoPoints:  problem.New(problem.InsufficientPoints, "you have too few points for this coupon"),
	ledger.ReasonSlotTaken: problem.New(problem.LimitReached, "you have claimed as often as this coupon, or its group, allows"),
	ledger.ReasonNoUnits:   refusals[stock.SoldOut],
}

// RefusalOf returns the answer to a request whose claim the ledger has rejected for that reason.
func RefusalOf(reason string) error { return cmp.Or[error](rejections[reason], errLost) }

var errLost = problem.New(problem.Unavailable, "the claim was lost before it was confirmed; send the same request again")

// Waiters tells requests when their claims reach the ledger. It hears that from
// the feed, so waiting costs no query per claim. The zero value is ready.
type Waiters struct {
	Max int64 // requests that may wait at once; zero for any number

	count   atomic.Int64
	mu      sync.Mutex
	waiting map[int64][]*waiter
}

type waiter struct {
	of      *Waiters
	id      int64
	outcome chan ledger.Change
}

// Waiting returns the number of requests that wait.
func (ws *Waiters) Waiting() int64 { return ws.count.Load() }

func (ws *Waiters) requireRoom() error {
	if ws.Max > 0 && ws.Waiting() >= ws.Max {
		return refusals[stock.QueueFull]
	}
	return nil
}

// Hear passes a row of the feed to those who wait for its claims.
func (ws *Waiters) Hear(row feed.Row) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if len(ws.waiting) == 0 {
		return
	}
	for change := range ledger.Changes(row) {
		for _, w := range ws.waiting[change.ID] {
			w.outcome <- change
		}
		delete(ws.waiting, change.ID)
	}
}

func (ws *Waiters) expect(id int64) *waiter {
	w := &waiter{of: ws, id: id, outcome: make(chan ledger.Change, 1)}
	ws.count.Add(1)
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.waiting == nil {
		ws.waiting = make(map[int64][]*waiter)
	}
	ws.waiting[id] = append(ws.waiting[id], w)
	return w
}

func (w *waiter) cancel() {
	w.of.count.Add(-1)
	w.of.mu.Lock()
	defer w.of.mu.Unlock()
	if rest := slices.DeleteFunc(w.of.waiting[w.id], func(other *waiter) bool { return other == w }); len(rest) > 0 {
		w.of.waiting[w.id] = rest
	} else {
		delete(w.of.waiting, w.id)
	}
}

// await returns the claim as the ledger has recorded it, or still pending and
// without its code.
func (a *Allocator) await(ctx context.Context, w *waiter, offer *stock.Offer, user string, h stock.Holder) (Result, error) {
	claim := pending(offer, user, h)
	select {
	case change := <-w.outcome:
		switch {
		case change.Reason == ledger.ReasonSpoilt:
			return Result{}, errAgain
		case change.Status.Over():
			return Result{}, RefusalOf(change.Reason)
		case !offer.Detailed:
			claim.Status, claim.ExpiresAt = change.Status, change.ExpiresAt
			if change.Status.ShowsCode() {
				claim.Code = cmp.Or(h.Code, offer.SharedCode)
			}
			return Result{Claim: claim}, nil
		}
		if recorded, _ := a.recorded.Get(ctx, h.ID); recorded.ID != 0 { // a card without its PIN is no answer
			return Result{Claim: recorded}, nil
		}
	case <-time.After(confirmWait):
	case <-ctx.Done():
	}
	return Result{Claim: claim, Unanswered: true}, nil
}
