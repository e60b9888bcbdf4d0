package stock

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/redis/go-redis/v9"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/tracing"
	"doorbuster/internal/kit/wire"
	"doorbuster/internal/store"
	"doorbuster/lua"
)

// A call takes no further request once it asks for maxCallClaims units or has maxCallShards shards, so that it occupies Redis for about
// a millisecond at most. With its last order it stays within the 256 spans that the script can take from a shard.
const (
	maxCallClaims = 128
	maxCallShards = 64
	callTimeout   = 5 * time.Second
	complainEvery = 10 * time.Second
)

var (
	claimSource = lua.Source("claim")
	claimSHA    = lua.Script("claim").Hash()

	batchSize = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "doorbuster_claim_batch_size", Help: "Requests in one call of the claim script.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 10),
	})
)

// caller calls the claim script for one lane, one call at a time.
type caller struct {
	rdb        *store.Redis
	queueLimit int
	log        *slog.Logger
	lane       Lane
	lastCall   string // the key under which the script keeps its last reply to this caller

	number     int64
	sections   []section
	size       int // requests
	units      int
	complained time.Time
}

// section is the requests of one call that share a shard and its terms.
type section struct {
	shard   *offerShard
	waiters []*waiter
	units   int
}

// serve is the lane's main caller. It sends one batch after another until arrivals is closed.
func (c *caller) serve(arrivals <-chan *waiter) {
	for first := range arrivals {
		c.carry(first, arrivals)
	}
}

// relieve is the lane's second caller, which sends a batch only when a full one is waiting. With two calls in flight, Redis does not
// idle while one reply is read and the next call is put together.
func (c *caller) relieve(arrivals <-chan *waiter, crowded <-chan struct{}) {
	for range crowded {
		if len(arrivals) < maxCallClaims {
			continue
		}
		if first := poll(arrivals); first != nil {
			c.carry(first, arrivals)
		}
	}
}

// poll returns nil unless a request is waiting.
func poll(arrivals <-chan *waiter) *waiter {
	select {
	case w := <-arrivals:
		return w
	default:
		return nil
	}
}

func (c *caller) carry(first *waiter, arrivals <-chan *waiter) {
	c.gather(first, arrivals)
	batchSize.Observe(float64(c.size))
	span := c.trace()
	err := c.call()
	span.End(err)
	crashpoint.Reach("claim.called")
	c.answer(err)
	if err != nil {
		c.turnAway(arrivals, err)
	}
}

// trace stores the trace context of each traced request in Redis. It runs before the script, because the drain may read a claim as
// soon as the script has queued it.
func (c *caller) trace() tracing.Shared {
	if !tracing.On() {
		return nil
	}
	var claims []int64
	var parents []tracing.Parent
	for _, sec := range c.sections {
		for _, w := range sec.waiters {
			if w.Trace != "" {
				claims, parents = append(claims, w.ID), append(parents, w.Trace)
			}
		}
	}
	store.Traces{Redis: c.rdb}.Note(claims, parents)
	return tracing.Share("claim script", parents)
}

func (c *caller) gather(first *waiter, arrivals <-chan *waiter) {
	c.sections, c.size, c.units = c.sections[:0], 0, 0
	c.add(first)
	// The first request wakes this goroutine before other handlers have added theirs. Yielding lets them join the batch, and costs an
	// idle process nothing. If half a batch is waiting already, it is better to send it and keep Redis busy.
	if len(arrivals) < maxCallClaims/2 {
		runtime.Gosched()
	}
	for c.units < maxCallClaims && len(c.sections) < maxCallShards {
		w := poll(arrivals)
		if w == nil {
			return
		}
		c.add(w)
	}
}

// add puts a request into the section for its shard and its version of the terms. There must be only one such section, because the
// script decides every section before it writes, and would give two sections the same units. Offers are compared by version, because
// two requests may have separate copies of one offer.
func (c *caller) add(w *waiter) {
	c.size, c.units = c.size+1, c.units+w.Quantity()
	for i := range c.sections {
		if sec := &c.sections[i]; sec.shard.name == w.shard.name && sec.waiters[0].Offer.version == w.Offer.version {
			sec.waiters, sec.units = append(sec.waiters, w), sec.units+w.Quantity()
			return
		}
	}
	c.sections = append(c.sections, section{w.shard, []*waiter{w}, w.Quantity()})
}

func (c *caller) answer(err error) {
	for _, sec := range c.sections {
		for _, w := range sec.waiters {
			if err != nil {
				w.answer, w.err = Answer{}, ErrUnknown
			}
			w.done <- struct{}{}
		}
	}
}

// turnAway fails the requests that piled up behind a failed call, so that nobody waits through one timeout after another.
func (c *caller) turnAway(arrivals <-chan *waiter, cause error) {
	if time.Since(c.complained) > complainEvery {
		c.complained = time.Now()
		c.log.Warn("the claim script failed", "lane", int(c.lane), "error", cause)
	}
	for range len(arrivals) {
		if w := poll(arrivals); w != nil {
			w.err = ErrUnknown
			w.done <- struct{}{}
		}
	}
}

func (c *caller) call() error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	c.number++
	command := c.command()
	reply, err := c.send(ctx, command)
	if isNoScript(err) {
		command[0], command[1] = "eval", claimSource
		reply, err = c.send(ctx, command)
	}
	if err != nil {
		c.rdb.Rediscover(ctx) // otherwise a Cluster client may go on calling a primary that has been replaced
		return err
	}
	return c.read(reply)
}

func (c *caller) send(ctx context.Context, command []any) (string, error) {
	cmd := redis.NewCmd(ctx, command...)
	cmd.SetFirstKeyPos(3)
	_ = c.rdb.Process(ctx, cmd) // cmd.Text returns the same error
	return cmd.Text()
}

func (c *caller) command() []any {
	const usualTicket, usualRules = 48, 48
	command := make([]any, 0, 10+7*len(c.sections)+2*c.size)
	command = append(command, "evalsha", claimSHA, 4+4*len(c.sections), c.lane.Queue(), c.lane.backlog(), c.lane.owner(), c.lastCall)
	// A pointer to a string becomes an argument without an allocation.
	for _, sec := range c.sections {
		command = append(command, &sec.shard.head)
	}
	for _, sec := range c.sections {
		command = append(command, &sec.shard.terms, &sec.shard.stock, &sec.shard.holders)
	}
	command = append(command, c.rdb.Installation, c.number, c.queueLimit)

	packed := make([]byte, 0, usualTicket*c.size+usualRules*len(c.sections))
	for _, sec := range c.sections {
		start := len(packed)
		packed = sec.appendRules(packed)
		command = append(command, &sec.shard.name, sec.shard.item, packed[start:])
		for _, w := range sec.waiters {
			command = append(command, &w.User)
		}
		for _, w := range sec.waiters {
			start := len(packed)
			packed = w.appendTo(packed)
			command = append(command, packed[start:])
		}
	}
	return command
}

func (sec section) appendRules(b []byte) []byte {
	offer := sec.waiters[0].Offer
	b = wire.AppendInt(b, 2, int64(len(sec.waiters)))
	b = wire.AppendInt(b, 2, int64(sec.units))
	b = wire.AppendInt(b, 4, offer.Generation)
	b = wire.AppendInt(b, 6, sec.shard.seen.op.Load())
	b = wire.AppendInt(b, 6, sec.shard.seen.sequence.Load())
	return append(b, offer.rules...)
}

func (c *caller) read(reply string) error {
	if reply == "late" {
		return errors.New("the call was overtaken")
	}
	r := wire.NewReader(reply)
	now := readTime(r)
	for _, sec := range c.sections {
		if err := sec.read(r, now); err != nil {
			return err
		}
	}
	if err := r.Err(); err != nil {
		return fmt.Errorf("read the script's reply: %w", err)
	}
	return nil
}

func (sec section) read(r *wire.Reader, now time.Time) error {
	common := Answer{Outcome: Outcome(r.Byte())}
	switch common.Outcome { //nolint:exhaustive // the others carry nothing
	case Stale:
		stale := sec.waiters[0].Offer
		fresh, err := parseOffer(stale.Coupon, r.Text(4), now.UnixMilli())
		if err != nil {
			return err
		}
		common.Offer = fresh.succeeding(stale)
	case decided:
		// Two concurrent calls may store these numbers out of order. That only weakens the check for lost writes until the next call.
		sec.shard.seen.op.Store(r.Int(6))
		sec.shard.seen.sequence.Store(r.Int(6))
	}
	for _, w := range sec.waiters {
		w.answer = common
		if common.Outcome == decided {
			w.answer = readAnswer(r, &w.Ticket, now)
		}
	}
	return nil
}

func readAnswer(r *wire.Reader, t *Ticket, now time.Time) Answer {
	answer := Answer{Outcome: Outcome(r.Byte())}
	switch answer.Outcome { //nolint:exhaustive // the others carry nothing
	case Won:
		answer.LiveClaim = LiveClaim{ClaimedAt: now, ID: t.ID, Key: t.keyAt(0)}
	case TooFew:
		answer.Left = r.Int(1)
	case Repeat:
		answer.LiveClaim = readLiveClaim(r)
		if answer.LiveClaim.ID == t.ID { // an earlier send of this same ticket made the claim
			answer.Outcome = Won
		}
	}
	return answer
}
