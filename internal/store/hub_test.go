package store_test

import (
	"testing"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

// openHub returns a hub that has dealt with the news of its own subscription.
func openHub(t *testing.T, client *store.Redis) *store.Hub {
	t.Helper()
	hub := store.NewHub(client, "news")
	t.Cleanup(func() { hub.Close() })
	wake, stop := hub.Watch("news", "hello")
	defer stop()
	for range 2 { // the subscription accounts for one signal at most
		testbed.Eventually(t, "the hub to listen", func() bool {
			client.Publish(t.Context(), "news", "hello")
			return woken(wake)
		})
	}
	return hub
}

func woken(wake <-chan struct{}) bool {
	select {
	case <-wake:
		return true
	default:
		return false
	}
}

func TestHubWakesOnlyThoseWhoWatchTheMessage(t *testing.T) {
	t.Parallel()
	client := testbed.Redis(t).Client
	hub := openHub(t, client)
	first, _ := hub.Watch("news", "a")
	second, _ := hub.Watch("news", "a")
	stopped, stop := hub.Watch("news", "a")
	other, _ := hub.Watch("news", "b")
	last, _ := hub.Watch("news", "last")
	stop()
	for _, message := range []string{"a", "a", "last"} {
		must(t, client.Publish(t.Context(), "news", message).Err())
	}
	testbed.Eventually(t, "the last message", func() bool { return woken(last) })
	if !woken(first) || !woken(second) {
		t.Error("a watcher slept through its message")
	}
	if woken(first) || woken(stopped) || woken(other) {
		t.Error("there was a signal too many")
	}
}

func TestHubWakesEveryoneAfterAReconnect(t *testing.T) {
	t.Parallel()
	client := testbed.Redis(t).Client
	wake, _ := openHub(t, client).Watch("news", "never published")
	must(t, testbed.Meddle(client).ClientKillByFilter(t.Context(), "TYPE", "pubsub").Err())
	testbed.Eventually(t, "a signal for what may have been missed", func() bool { return woken(wake) })
}
