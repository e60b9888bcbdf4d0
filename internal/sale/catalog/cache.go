package catalog

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// A value is fresh for maxAge from the start of its load. Whoever asks after a random
	// time between earliestRenewal and that has it renewed behind their back.
	earliestRenewal = 600 * time.Millisecond
	maxAge          = time.Second
	// patience is how long a renewal may keep readers from a value that is older.
	patience = 250 * time.Millisecond
)

// cache keeps values, and failures, for a second. One load serves all who miss at
// once. While loads are slow or fail, the last good value is served.
type cache[V any] struct {
	// load is given the last value that it loaded for the key, or zero.
	load   func(ctx context.Context, key string, last V) (V, error)
	size   int
	strict bool // never serve a value that is not fresh

	mu      sync.Mutex
	entries map[string]*cached[V]
}

type cached[V any] struct {
	value   V
	good    bool  // a load has given that value
	err     error // of the last load
	expires time.Time
	renewAt time.Time

	loading     chan struct{} // nil unless a load is under way
	waitUntil   time.Time     // how long to wait for it rather than take the old value
	troubledFor time.Time     // until then nobody waits, as the last load was slow or failed
}

func newCache[V any](size int, load func(context.Context, string, V) (V, error)) *cache[V] {
	return &cache[V]{load: load, size: size, entries: make(map[string]*cached[V])}
}

// Cached returns load behind the cache that the catalog's own reads have.
func Cached[V any](load func(context.Context) (V, error)) func(context.Context) (V, error) {
	c := newCache(1, func(ctx context.Context, _ string, _ V) (V, error) { return load(ctx) })
	return func(ctx context.Context) (V, error) { return c.get(ctx, "") }
}

func (c *cache[V]) get(ctx context.Context, key string) (V, error) { return c.await(ctx, c.touch(key)) }

// getAll starts every load that is needed before it waits for any.
func (c *cache[V]) getAll(ctx context.Context, keys []string) (values []V, err error) {
	entries := make([]*cached[V], len(keys))
	for i, key := range keys {
		entries[i] = c.touch(key)
	}
	values = make([]V, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		values[i], err = c.await(ctx, entries[i])
	}
	return values, err
}

// touch returns a key's entry, and renews it if that is due.
func (c *cache[V]) touch(key string) *cached[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		c.makeRoom()
		e = new(cached[V])
		c.entries[key] = e
	}
	if now := time.Now(); e.loading == nil && now.After(e.renewAt) {
		e.loading, e.waitUntil = make(chan struct{}), now.Add(patience)
		if now.Before(e.troubledFor) {
			e.waitUntil = now
		}
		go c.fill(key, e, e.value, now)
	}
	return e
}

// makeRoom drops the least recently loaded of a few entries, so that a crawler does not evict what a crowd reads.
func (c *cache[V]) makeRoom() {
	if len(c.entries) < c.size {
		return
	}
	victim, oldest, looks := "", time.Now().Add(maxAge), 8
	for key, e := range c.entries {
		if !e.expires.After(oldest) {
			victim, oldest = key, e.expires
		}
		looks--
		if looks == 0 {
			break
		}
	}
	delete(c.entries, victim)
}

func (c *cache[V]) await(ctx context.Context, e *cached[V]) (none V, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fallsBack := e.good && !c.strict
	if loading, now := e.loading, time.Now(); loading != nil && now.After(e.expires) && (!fallsBack || now.Before(e.waitUntil)) {
		var enough <-chan time.Time
		if fallsBack {
			enough = time.After(e.waitUntil.Sub(now))
		}
		c.mu.Unlock()
		select {
		case <-loading:
		case <-enough:
		case <-ctx.Done():
			err = ctx.Err()
		}
		c.mu.Lock()
	}
	if err == nil && !fallsBack {
		err = e.err
	}
	if err != nil {
		return none, err
	}
	return e.value, nil
}

// fill runs apart from the request that missed, whose caller may leave.
func (c *cache[V]) fill(key string, e *cached[V], last V, began time.Time) {
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	value, err := c.load(ctx, key, last)

	c.mu.Lock()
	defer c.mu.Unlock()
	close(e.loading)
	e.loading, e.err = nil, err
	e.expires, e.renewAt = began.Add(maxAge), began.Add(earliestRenewal+rand.N(maxAge-patience-earliestRenewal))
	if err == nil {
		e.value, e.good = value, true
	}
	if now := time.Now(); err != nil || now.After(e.expires) {
		e.troubledFor = now.Add(maxAge)
	}
}

// forget drops the entries of these keys, or all.
func (c *cache[V]) forget(keys ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(keys) == 0 {
		clear(c.entries)
	}
	for _, key := range keys {
		delete(c.entries, key)
	}
}
