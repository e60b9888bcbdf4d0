package gather

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowQueueDelaysNoOtherAndAnIdleOneIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proceed := make(chan struct{})
		queues := NewQueues[string](time.Minute, func(_ context.Context, keys []string) ([]string, error) {
			if keys[0] == "slow" {
				<-proceed
			}
			return keys, nil
		})
		ask := func(key string) {
			if value, err := queues.Get(t.Context(), key, key); value != key {
				t.Errorf("%s gave %q, %v", key, value, err)
			}
		}
		go ask("slow")
		synctest.Wait()
		ask("quick")
		close(proceed)
		synctest.Wait()
		if len(queues.queues) != 0 {
			t.Errorf("%d queues are left", len(queues.queues))
		}
	})
}

func TestAKeyIsLoadedThoughNobodyWaitsAndItsNameIsThenForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loaded []int
		qs := NewQueues[string](time.Second, func(_ context.Context, keys []int) ([]int, error) {
			loaded = append(loaded, keys...)
			return keys, nil
		})
		qs.Ask("a", 7)
		synctest.Wait()
		if len(loaded) != 1 || len(qs.queues) != 0 {
			t.Errorf("loaded %v, and %d names are left", loaded, len(qs.queues))
		}
	})
}
