package line

import (
	"context"
	"sync"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/sale/claim"
)

// outcomes gathers what became of a turn's claims.
type outcomes struct {
	mu       sync.Mutex
	refusals map[int64]problem.Reason // by claim id
	unknown  error
}

// claim returns, by claim id, the reasons of the refusals; and an error if the outcome of some claim is unknown.
//
// Each claim is asked for once the one before it has its unit. Where the ledger may refuse a user whom
// the script accepts, it also waits for the ledger, so that a unit which comes back goes to the very next.
func (t *turn) claim(ctx context.Context, called []entry.Entry) (refusals map[int64]problem.Reason, unknown error) {
	c := &t.line.Coupon
	awaitLedger := c.Group != "" || c.PointsCost > 0 || c.PerIPLimit != nil
	o := outcomes{refusals: make(map[int64]problem.Reason)}
	var claiming sync.WaitGroup
	for _, e := range called {
		next := make(chan struct{})
		release := sync.OnceFunc(func() { close(next) })
		a := claim.Allocation{Coupon: e.Coupon, User: e.User, ID: e.ClaimID, MaxPrice: e.PointsCost}
		if c.PerIPLimit != nil {
			a.Address = e.Address
		}
		if !awaitLedger {
			a.Proposed = release
		}
		claiming.Go(func() {
			defer release()
			refusal, err := t.allocate(ctx, a)
			o.note(a.ID, refusal, err)
		})
		<-next
		if o.failed() { // the rest must not overtake it
			break
		}
	}
	claiming.Wait()
	return o.refusals, o.unknown
}

// allocate returns the reason if a claim is refused, once any unit that it had taken is on sale again.
func (t *turn) allocate(ctx context.Context, a claim.Allocation) (refusal problem.Reason, err error) {
	result, err := t.Allocator.Allocate(ctx, a)
	switch reason := problem.ReasonOf(err); {
	case result.Repeat && err == nil: // of itself, which the ledger then shows, or of a claim that the user has made directly
		return problem.LimitReached, nil
	case reason != "" && reason != problem.Unavailable:
		return reason, t.Reconciler.Sync(ctx, a.Coupon)
	default:
		return "", err
	}
}

func (o *outcomes) note(id int64, refusal problem.Reason, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.refusals[id] = refusal
	if err != nil {
		o.unknown = err
	}
}

func (o *outcomes) failed() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.unknown != nil
}
