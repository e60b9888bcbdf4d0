package gather

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"doorbuster/internal/kit/problem"
)

func TestWhatArrivesMeanwhileSharesBoundedBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		proceed := make(chan struct{})
		doubler := New(time.Minute, func(_ context.Context, keys []int) (values []int, _ error) {
			sizes = append(sizes, len(keys))
			<-proceed
			for _, key := range keys {
				values = append(values, 2*key)
			}
			return values, nil
		})
		var refused atomic.Int64
		ask := func(key int) {
			if value, err := doubler.Get(t.Context(), key); problem.ReasonOf(err) == problem.Overloaded {
				refused.Add(1)
			} else if value != 2*key {
				t.Errorf("%d gave %d, %v", key, value, err)
			}
		}
		go ask(-1)
		synctest.Wait()
		for key := range maxBatch + 5 {
			go ask(key)
		}
		synctest.Wait()
		for range (maxBatches-1)*maxBatch - 5 { // fills the rest without a goroutine each
			doubler.join(0)
		}
		ask(7)
		close(proceed)
		synctest.Wait()

		if want := append([]int{1}, slices.Repeat([]int{maxBatch}, maxBatches)...); !slices.Equal(sizes, want) || refused.Load() != 1 {
			t.Errorf("batches of %v, and %d refused", sizes, refused.Load())
		}
	})
}
