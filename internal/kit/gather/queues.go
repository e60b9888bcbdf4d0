package gather

import (
	"context"
	"sync"
	"time"
)

// Queues are loaders that share one function and are told apart by a name, so that a slow batch delays only those of its own name.
// A name takes memory only while somebody waits under it.
type Queues[Name comparable, K, V any] struct {
	load    func(context.Context, []K) ([]V, error)
	timeout time.Duration

	mu     sync.Mutex
	queues map[Name]*queue[K, V]
}

type queue[K, V any] struct {
	*Loader[K, V]
	callers int
}

// NewQueues is New for a loader for each name.
func NewQueues[Name comparable, K, V any](timeout time.Duration, load func(context.Context, []K) ([]V, error)) *Queues[Name, K, V] {
	return &Queues[Name, K, V]{load: load, timeout: timeout, queues: make(map[Name]*queue[K, V])}
}

// Get returns the value for key, from the loader of that name.
func (qs *Queues[Name, K, V]) Get(ctx context.Context, name Name, key K) (V, error) {
	q := qs.enter(name)
	defer qs.leave(name, q)
	return q.Get(ctx, key)
}

// Ask is Get without the waiting. The key is loaded whether or not anybody waits for the answer.
func (qs *Queues[Name, K, V]) Ask(name Name, key K) Answer[K, V] {
	q := qs.enter(name)
	answer := q.Ask(key)
	go func() {
		defer qs.leave(name, q)
		if answer.batch != nil {
			<-answer.batch.done
		}
	}()
	return answer
}

func (qs *Queues[Name, K, V]) enter(name Name) *queue[K, V] {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.queues[name]
	if q == nil {
		q = &queue[K, V]{Loader: New(qs.timeout, qs.load)}
		qs.queues[name] = q
	}
	q.callers++
	return q
}

func (qs *Queues[Name, K, V]) leave(name Name, q *queue[K, V]) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q.callers--; q.callers == 0 {
		delete(qs.queues, name)
	}
}
