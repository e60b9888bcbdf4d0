package stock

import (
	"crypto/rand"
	"log/slog"
	"sync"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/kit/tracing"
	"doorbuster/internal/store"
)

// maxWaiting bounds the requests that wait in one lane for the next call of the script.
const maxWaiting = 8192

// ErrUnknown means that a request got no answer, so its claim may or may not have been made.
var ErrUnknown = problem.New(problem.Unavailable, "the claim may or may not have been made; send the same request again")

var errCrowded = problem.New(problem.Overloaded, "too many claims are waiting; try again in a moment")

// Outcome is the script's answer to one request.
type Outcome byte

// The outcomes.
const (
	Won        Outcome = 'W' // the request got a unit, and its claim is queued for the ledger to decide
	Repeat     Outcome = 'H' // the request repeats a claim
	AtLimit    Outcome = 'L'
	Ended      Outcome = 'E'
	NotStarted Outcome = 'N'
	Paused     Outcome = 'P'
	Looked     Outcome = 'K' // the request was only allowed to look for a claim that it repeats, and found none
	SoldOut    Outcome = 'S'
	Dry        Outcome = 'D' // this shard is empty, others may not be
	TooFew     Outcome = 'F' // this shard has some units on sale, but fewer than the order asks for
	QueueFull  Outcome = 'O'
	Stale      Outcome = 'T' // the shard has other terms, or another round is on
	Unsound    Outcome = 'U'
	Spoilt     Outcome = 'X' // some of the shard's codes have expired, so it needs reconciling

	decided Outcome = 'R' // not a request's outcome: it starts a shard's reply in which each request has its own
)

// Request puts a ticket to the script.
type Request struct {
	Ticket
	Offer *Offer
	Trace tracing.Parent
}

// Answer is the reply to a Request.
type Answer struct {
	Outcome   Outcome
	LiveClaim LiveClaim // for Won and Repeat
	Offer     *Offer    // for Stale
	Left      int64     // for TooFew, the units that the shard has on sale
}

// Batcher combines requests into calls of the claim script. Each lane has one call in flight, and the requests that arrive meanwhile
// go into the next call. There is no timer, so a lone claim waits for nothing, and batches grow with load. When a full batch is
// waiting, a second call runs beside the first, just as a call from another process would.
type Batcher struct {
	lanes   [Lanes]intake
	open    sync.RWMutex
	closed  bool
	running sync.WaitGroup
}

// intake is the requests that wait for one lane's callers.
type intake struct {
	arrivals chan *waiter
	crowded  chan struct{} // signals a full batch
}

// waiter is a request on its way through a lane.
type waiter struct {
	Request
	shard  *offerShard
	answer Answer
	err    error
	done   chan struct{}
}

var waiters = sync.Pool{New: func() any { return &waiter{done: make(chan struct{}, 1)} }}

// NewBatcher starts two goroutines for each lane. queueLimit is the most claims that may wait in one lane for the ledger.
func NewBatcher(rdb *store.Redis, queueLimit int, log *slog.Logger) *Batcher {
	b := &Batcher{}
	for lane := range Lane(Lanes) {
		newCaller := func() *caller {
			return &caller{rdb: rdb, queueLimit: queueLimit, log: log, lane: lane, lastCall: lane.Key("call:" + rand.Text())}
		}
		l := intake{make(chan *waiter, maxWaiting), make(chan struct{}, 1)}
		b.lanes[lane] = l
		b.running.Go(func() { newCaller().serve(l.arrivals) })
		b.running.Go(func() { newCaller().relieve(l.arrivals, l.crowded) })
	}
	return b
}

// Claim puts a request through the script. It takes no context: a request
// cannot be called back once it is sent, and every wait on the way is bounded.
func (b *Batcher) Claim(r Request) (Answer, error) {
	w := waiters.Get().(*waiter) //nolint:forcetypeassert // the pool holds nothing else
	defer waiters.Put(w)
	w.Request, w.answer, w.err = r, Answer{}, nil
	w.shard = r.Offer.shardOf(r.User)
	if !b.enqueue(w) {
		return Answer{}, errCrowded
	}
	<-w.done
	return w.answer, w.err
}

func (b *Batcher) enqueue(w *waiter) bool {
	b.open.RLock()
	defer b.open.RUnlock()
	if b.closed {
		return false
	}
	l := b.lanes[w.shard.lane]
	select {
	case l.arrivals <- w:
	default:
		return false
	}
	if len(l.arrivals) >= maxCallClaims {
		select {
		case l.crowded <- struct{}{}:
		default:
		}
	}
	return true
}

// Close answers the requests that are waiting, and refuses later ones.
func (b *Batcher) Close() {
	b.open.Lock()
	b.closed = true
	b.open.Unlock()
	for _, l := range b.lanes {
		close(l.arrivals)
		close(l.crowded)
	}
	b.running.Wait()
}
