// Package gather turns many concurrent look-ups into few batched ones. One
// batch is in flight at a time and the next gathers meanwhile, so a lone
// look-up waits for nothing and batches grow with load.
package gather

import (
	"context"
	"slices"
	"sync"
	"time"

	"doorbuster/internal/kit/problem"
)

const (
	maxBatch   = 1024
	maxBatches = 16 // waiting behind the one in flight
)

var errFull = problem.New(problem.Overloaded, "too many requests are waiting; try again in a moment")

// Loader batches calls of one function. It holds no goroutine while it is idle.
type Loader[K, V any] struct {
	load    func(context.Context, []K) ([]V, error)
	timeout time.Duration

	mu      sync.Mutex
	waiting []*batch[K, V]
	running bool
}

type batch[K, V any] struct {
	keys   []K
	values []V
	err    error
	done   chan struct{}
}

// New returns a loader. load answers with one value per key, in their order,
// and is given timeout to do it.
func New[K, V any](timeout time.Duration, load func(context.Context, []K) ([]V, error)) *Loader[K, V] {
	return &Loader[K, V]{load: load, timeout: timeout}
}

// Shared returns a loader for a question that is the same for all who ask.
func Shared[V any](timeout time.Duration, load func(context.Context) (V, error)) *Loader[struct{}, V] {
	return New(timeout, func(ctx context.Context, askers []struct{}) ([]V, error) {
		value, err := load(ctx)
		return slices.Repeat([]V{value}, len(askers)), err
	})
}

// Distinct returns a loader for keys that many ask for at once. load sees each key once.
func Distinct[K comparable, V any](timeout time.Duration, load func(context.Context, []K) ([]V, error)) *Loader[K, V] {
	return New(timeout, func(ctx context.Context, asked []K) ([]V, error) {
		var keys []K
		places := make(map[K]int)
		for _, key := range asked {
			if _, ok := places[key]; !ok {
				places[key], keys = len(keys), append(keys, key)
			}
		}
		found, err := load(ctx, keys)
		if err != nil {
			return nil, err
		}
		values := make([]V, len(asked))
		for i, key := range asked {
			values[i] = found[places[key]]
		}
		return values, nil
	})
}

// Get returns the value for key, from a load that starts after Get was called.
func (l *Loader[K, V]) Get(ctx context.Context, key K) (V, error) { return l.Ask(key).Wait(ctx) }

// Ask is Get without the waiting. The key is loaded whether or not anybody waits for the answer.
func (l *Loader[K, V]) Ask(key K) Answer[K, V] {
	b, i := l.join(key)
	return Answer[K, V]{b, i}
}

// Answer is a value that a loader has been asked for.
type Answer[K, V any] struct {
	batch *batch[K, V] // nil if the loader was full
	index int
}

// Wait returns the value once it is loaded. Any number may wait for one answer.
func (a Answer[K, V]) Wait(ctx context.Context) (none V, err error) {
	if a.batch == nil {
		return none, errFull
	}
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case <-a.batch.done:
	}
	if a.batch.err != nil {
		return none, a.batch.err
	}
	return a.batch.values[a.index], nil
}

func (l *Loader[K, V]) join(key K) (*batch[K, V], int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.waiting); n == 0 || len(l.waiting[n-1].keys) == maxBatch {
		if n == maxBatches {
			return nil, 0
		}
		l.waiting = append(l.waiting, &batch[K, V]{done: make(chan struct{})})
	}
	b := l.waiting[len(l.waiting)-1]
	b.keys = append(b.keys, key)
	if !l.running {
		l.running = true
		go l.run()
	}
	return b, len(b.keys) - 1
}

func (l *Loader[K, V]) run() {
	for b := l.next(); b != nil; b = l.next() {
		ctx, cancel := context.WithTimeout(context.Background(), l.timeout)
		b.values, b.err = l.load(ctx, b.keys)
		cancel()
		close(b.done)
	}
}

func (l *Loader[K, V]) next() *batch[K, V] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		l.waiting, l.running = nil, false
		return nil
	}
	b := l.waiting[0]
	l.waiting = l.waiting[1:]
	return b
}
