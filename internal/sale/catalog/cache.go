package catalog

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// A value is served for a time between these, so that instances do not all
// load at once. It is counted from the start of the load.
const (
	shortestLife = 600 * time.Millisecond
	longestLife  = time.Second
	maxCached    = 16_384
)

// cache keeps values, and failures, for up to a second. One load serves all who
// miss at once.
type cache[V any] struct {
	// load is given the last value that it loaded for the key, or zero.
	load func(ctx context.Context, key string, last V) (V, error)

	mu      sync.Mutex
	entries map[string]*entry[V]
}

type entry[V any] struct {
	loaded  chan struct{}
	expires time.Time
	value   V // after a failure, the last good one
	err     error
}

func newCache[V any](load func(context.Context, string, V) (V, error)) *cache[V] {
	return &cache[V]{load: load, entries: make(map[string]*entry[V])}
}

// Cached returns load behind the cache that the catalog's own reads have.
func Cached[V any](load func(context.Context) (V, error)) func(context.Context) (V, error) {
	c := newCache(func(ctx context.Context, _ string, _ V) (V, error) { return load(ctx) })
	return func(ctx context.Context) (V, error) { return c.get(ctx, "") }
}

func (c *cache[V]) get(ctx context.Context, key string) (V, error) {
	e := c.current(key)
	select {
	case <-e.loaded:
		return e.value, e.err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

func (c *cache[V]) current(key string) *entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, next := time.Now(), new(entry[V])
	if e := c.entries[key]; e != nil {
		select {
		case <-e.loaded:
		default:
			return e
		}
		if now.Before(e.expires) {
			return e
		}
		next.value = e.value
	} else if len(c.entries) >= maxCached {
		clear(c.entries)
	}
	next.loaded, next.expires = make(chan struct{}), now.Add(shortestLife+rand.N(longestLife-shortestLife))
	c.entries[key] = next
	go c.fill(key, next)
	return next
}

// fill runs apart from the request that missed, whose caller may leave.
func (c *cache[V]) fill(key string, e *entry[V]) {
	defer close(e.loaded)
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	value, err := c.load(ctx, key, e.value)
	e.err = err
	if err == nil {
		e.value = value
	}
}

func (c *cache[V]) forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}
