package order

import (
	"context"
	"slices"
	"time"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
)

const (
	// batchTimeout bounds one batch, and maxWait all of a request's batches together.
	batchTimeout = 10 * time.Second
	maxWait      = 20 * time.Second
	// asidePart is the part of checkout's connections that the side queues may use, as a divisor.
	asidePart = 2
)

// mover gathers requests into transactions. One runs at a time, and it waits for no lock that belongs to a claim, a user or a coupon.
//
// A request that finds such a lock taken steps aside, into a queue for that sort of lock. That queue's transactions wait a moment for
// the lock of their first request, and then judge as many of their requests as they can. Staff's requests write to the action log,
// so they begin in a side queue of their own.
type mover struct {
	main      *gather.Loader[job, result]
	aside     *gather.Queues[ledger.Lock, job, result]
	publisher publisher
}

type job struct {
	ledger.Request
	await ledger.Lock
}

type result struct {
	ledger.Outcome
	published publication // set if the transaction gave units back to the claim's coupon
}

func newMover(db *store.Part, publisher publisher) *mover {
	m := &mover{publisher: publisher}
	on := func(db store.Beginner) func(context.Context, []job) ([]result, error) {
		return func(ctx context.Context, jobs []job) ([]result, error) {
			requests := make([]ledger.Request, len(jobs))
			for i := range jobs {
				requests[i] = jobs[i].Request
			}
			return m.commitOrSplit(ctx, db, requests, jobs[0].await), nil
		}
	}
	m.main = gather.New(batchTimeout, on(db))
	m.aside = gather.NewQueues[ledger.Lock](batchTimeout, on(db.Part(asidePart)))
	return m
}

// move returns once the request is judged and committed. If it has freed a unit, Redis has been told, so the user may claim again.
func (m *mover) move(ctx context.Context, r ledger.Request) ledger.Outcome {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	r.Rule = whileWanted(ctx, r.Rule)

	var res result
	var err error
	if r.Cause.Seal == nil {
		res, err = m.main.Get(ctx, job{Request: r})
	} else {
		res, err = m.aside.Get(ctx, ledger.Lock{}, job{Request: r})
	}
	for err == nil && res.Blocked() {
		res, err = m.aside.Get(ctx, res.BlockedBy.Sort(), job{r, res.BlockedBy})
	}
	if err != nil {
		return ledger.Outcome{Err: err}
	}
	if res.Moved && !res.Claim.HasUnit {
		res.published.wait(ctx)
	}
	return res.Outcome
}

// whileWanted makes a rule refuse once its caller has left. A request that was given up while it waited could otherwise undo what the
// shop did next.
func whileWanted(ctx context.Context, rule ledger.Rule) ledger.Rule {
	return func(c ledger.Claim, now time.Time) (ledger.Move, error) {
		if err := ctx.Err(); err != nil {
			return stay, err
		}
		return rule(c, now)
	}
}

// commitOrSplit carries out requests in one transaction. If one of them makes that fail, it carries out each half separately, until
// only the request at fault fails.
func (m *mover) commitOrSplit(ctx context.Context, db store.Beginner, requests []ledger.Request, await ledger.Lock) []result {
	outcomes, effect, err := ledger.Transition(ctx, db, requests, await)
	switch half := len(requests) / 2; {
	case store.SQLState(err) == store.LockNotAvailable && await != ledger.Lock{}: // the other requests' locks may be free by now
		return m.commitOrSplit(ctx, db, requests, ledger.Lock{})
	case half > 0 && (store.IsBadData(err) || problem.ReasonOf(err) != ""):
		first := m.commitOrSplit(ctx, db, requests[:half], await)
		return append(first, m.commitOrSplit(ctx, db, requests[half:], await)...)
	case err != nil:
		return slices.Repeat([]result{{Outcome: ledger.Outcome{Err: err}}}, len(requests))
	}
	published := m.publisher.begin(effect) // the next batch does not wait for Redis
	results := make([]result, len(outcomes))
	for i, out := range outcomes {
		results[i] = result{out, published[out.Claim.Coupon]}
	}
	return results
}
