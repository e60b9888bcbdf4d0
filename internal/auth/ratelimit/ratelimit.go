// Package ratelimit decides, inside the process and in fixed memory, whether a
// caller is within a rate that all API instances share.
//
// Each key has an allowance of Count requests, which refills evenly over Per.
// One instance enforces that exactly, with or without Redis. Ten times a second
// it tells Redis what its busy keys have spent, and learns what they have spent
// elsewhere. A key is busy once it has used an eighth of its allowance, and two
// requests at least, so callers who ask once cost Redis nothing.
//
// With N instances a limit can be overshot in three ways:
//   - A burst that is over before the next exchange can take N allowances. The
//     excess is a debt, repaid in refusals, so the average holds up to N = 16.
//   - A key that is not busy on an instance is not counted there, which adds up
//     to an eighth of the rate, or one request a period, for each instance.
//   - While Redis is away, or for busy keys beyond some 20,000 a second, each
//     instance counts alone: N times the rate. That leaves no debt.
package ratelimit

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"doorbuster/internal/store"
)

// Config describes a Limiter.
type Config struct {
	Redis *store.Redis
	Name  string // limiters of one name share their counts
	Log   *slog.Logger
}

// Decision is the answer for one request. Under the zero Rate only Allowed is set.
type Decision struct {
	Allowed    bool
	Limit      int           // the rate's Count
	Remaining  int           // requests that would be allowed right now
	RetryAfter time.Duration // until one is allowed; zero if this one was
	Reset      time.Duration // until the allowance is whole again
}

// Limiter holds the allowances of one kind of key. It is safe for concurrent use.
type Limiter struct {
	table    *table
	exchange *exchange
	stop     context.CancelFunc
	loop     sync.WaitGroup
}

// New returns a Limiter that exchanges counts with its namesakes until Close.
func New(config Config) *Limiter {
	l := newLimiter(config)
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.loop.Go(func() { l.exchange.run(ctx) })
	return l
}

func newLimiter(config Config) *Limiter {
	table := newTable()
	return &Limiter{table: table, exchange: newExchange(config, table)}
}

// Close ends the exchange. The Limiter goes on deciding alone.
func (l *Limiter) Close() {
	l.stop()
	l.loop.Wait()
}

// Allow spends one request of key's allowance, if there is one left. A refusal
// spends nothing. When the rate's Count changes, the key keeps the share that
// it has used; when Per changes, it starts afresh.
func (l *Limiter) Allow(key string, rate Rate) Decision {
	if rate.IsOff() {
		return Decision{Allowed: true}
	}
	return l.table.spend(key, rate, clock())
}

// Peek reports whether Allow would succeed, and spends nothing.
func (l *Limiter) Peek(key string, rate Rate) Decision {
	if rate.IsOff() {
		return Decision{Allowed: true}
	}
	return l.table.peek(key, rate, clock())
}

// AddressKey returns the key for an address. One IPv6 subscriber has a whole
// /64, so all of it is one key.
func AddressKey(addr netip.Addr) string {
	addr = addr.Unmap()
	if addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
}

var epoch = time.Now()

// clock returns monotonic time. Every moment in this package is on its scale.
func clock() time.Duration { return time.Since(epoch) }
