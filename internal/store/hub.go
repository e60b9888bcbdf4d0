package store

import (
	"context"
	"io"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Hub shares one pub/sub connection among all the goroutines of a process that wait for messages.
//
// A message is only a hint: pub/sub drops messages while it reconnects, and
// stays with the old primary after a Sentinel failover. Keep a timer behind it.
type Hub struct {
	pubsub io.Closer
	done   chan struct{}

	mu       sync.Mutex
	watchers map[hubTopic]map[chan struct{}]struct{}
	hearers  map[string]func(message string) // by channel
}

type hubTopic struct{ channel, message string }

// NewHub listens on the given channels until it is closed.
func NewHub(r *Redis, channels ...string) *Hub {
	pubsub := whole(r).Subscribe(context.Background(), channels...)
	h := &Hub{
		pubsub:   pubsub,
		done:     make(chan struct{}),
		watchers: make(map[hubTopic]map[chan struct{}]struct{}),
		hearers:  make(map[string]func(string)),
	}
	go func() { h.listen(pubsub.ChannelWithSubscriptions()) }()
	return h
}

// Watch signals wake whenever message is published on channel, and whenever
// one may have been missed. Signals that are not yet received merge into one.
func (h *Hub) Watch(channel, message string) (wake <-chan struct{}, stop func()) {
	topic, signal := hubTopic{channel, message}, make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers[topic] == nil {
		h.watchers[topic] = make(map[chan struct{}]struct{})
	}
	h.watchers[topic][signal] = struct{}{}
	return signal, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watchers[topic], signal)
		if len(h.watchers[topic]) == 0 {
			delete(h.watchers, topic)
		}
	}
}

// Hear passes every message of a channel to fn, which must not block.
func (h *Hub) Hear(channel string, fn func(message string)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hearers[channel] = fn
}

// Close ends the connection and waits for the listener.
func (h *Hub) Close() error {
	err := h.pubsub.Close()
	<-h.done
	return err
}

func (h *Hub) listen(events <-chan any) {
	defer close(h.done)
	for event := range events {
		h.mu.Lock()
		switch event := event.(type) {
		case *redis.Message:
			signalAll(h.watchers[hubTopic{event.Channel, event.Payload}])
			if hear := h.hearers[event.Channel]; hear != nil {
				hear(event.Payload)
			}
		case *redis.Subscription:
			for _, watchers := range h.watchers {
				signalAll(watchers)
			}
		}
		h.mu.Unlock()
	}
}

func signalAll(watchers map[chan struct{}]struct{}) {
	for signal := range watchers {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}
