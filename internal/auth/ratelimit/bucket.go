package ratelimit

import "time"

// A bucket is one key's allowance, kept as in the generic cell rate algorithm:
// each request adds its cost to a debt, and time pays the debt off.
type bucket struct {
	per    time.Duration
	paidAt time.Duration // the moment at which the debt is gone

	unsent      time.Duration // the cost of the requests that Redis has not heard of
	unsentSince time.Duration // the moment of the first of them
	queued      bool          // the next exchange will take them
}

func (b *bucket) debt(now time.Duration) time.Duration { return max(b.paidAt-now, 0) }

// weight is the share of the allowance in use. It goes on falling below zero,
// so that the lightest of several idle buckets is the one idle for longest.
func (b *bucket) weight(now time.Duration) float64 { return float64(b.paidAt-now) / float64(b.per) }

func (b *bucket) peek(rate Rate, now time.Duration) Decision {
	cost, debt := rate.cost(), b.debt(now)
	room := cost*time.Duration(rate.Count) - debt
	if room < cost {
		return Decision{Limit: rate.Count, RetryAfter: cost - room, Reset: debt}
	}
	return Decision{Allowed: true, Limit: rate.Count, Remaining: int(room / cost), Reset: debt}
}

func (b *bucket) spend(rate Rate, now time.Duration) Decision {
	d := b.peek(rate, now)
	if !d.Allowed {
		return d
	}
	cost := rate.cost()
	d.Remaining--
	d.Reset += cost
	b.paidAt = now + d.Reset
	if b.unsent == 0 || !b.queued && now-b.unsentSince > b.per {
		b.unsent, b.unsentSince = 0, now // too little for a whole period: never to be sent
	}
	b.unsent += cost
	return d
}

// Window returns how long the remaining requests must last: until the whole
// allowance is back or, if none remains, until the next is allowed.
func (d Decision) Window(rate Rate) time.Duration {
	if d.Remaining > 0 {
		return d.Reset
	}
	return d.Reset - rate.cost()*time.Duration(rate.Count-1)
}

// hasNews reports whether the bucket should join the next exchange. The debt
// alone would not tell: a key that keeps just under the rate on each of several
// instances has none.
func (b *bucket) hasNews(rate Rate, now time.Duration) bool {
	return !b.queued && b.unsent > 0 && max(b.unsent, b.debt(now)) >= rate.cost()*time.Duration(rate.busyAt())
}
