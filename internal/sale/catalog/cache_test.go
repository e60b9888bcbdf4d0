package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// The tests in this file run on the clock of a synctest bubble, where sleeping takes no time.

var errDown = errors.New("the database is down")

// source is a database with one value, behind a cache.
type source struct {
	*cache[string]
	t *testing.T

	mu    sync.Mutex
	value string
	delay time.Duration // between reading the value and answering
	err   error
	loads int
}

func withSource(t *testing.T, test func(*testing.T, *source)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &source{t: t, value: "old"}
		s.cache = newCache(2, s.read)
		test(t, s)
		time.Sleep(time.Hour) // a bubble must outlast the loads in it
	})
}

func (s *source) read(context.Context, string, string) (string, error) {
	s.mu.Lock()
	value, delay, err := s.value, s.delay, s.err
	s.loads++
	s.mu.Unlock()
	time.Sleep(delay)
	return value, err
}

func (s *source) set(value string, delay time.Duration, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.value, s.delay, s.err = value, delay, err
}

// want checks what a reader gets, and how long they wait for it.
func (s *source) want(value string, wait time.Duration) {
	s.t.Helper()
	began := time.Now()
	got, err := s.get(s.t.Context(), "key")
	if waited := time.Since(began); got != value || err != nil || waited != wait {
		s.t.Errorf("got %q and the error %v after %v, want %q after %v", got, err, waited, value, wait)
	}
}

func (s *source) wantLoads(want int) {
	s.t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loads != want {
		s.t.Errorf("the database was read %d times, want %d", s.loads, want)
	}
}

func TestACrowdThatMissesSharesOneLoad(t *testing.T) {
	withSource(t, func(_ *testing.T, s *source) {
		s.set("old", time.Millisecond, nil)
		var crowd sync.WaitGroup
		for range 100 {
			crowd.Go(func() { s.want("old", time.Millisecond) })
		}
		crowd.Wait()
		s.want("old", 0)
		s.wantLoads(1)
	})
}

func TestAValueIsRenewedWithoutKeepingItsReaderWaiting(t *testing.T) {
	withSource(t, func(_ *testing.T, s *source) {
		s.want("old", 0)
		s.set("new", time.Millisecond, nil)
		time.Sleep(maxAge - 10*time.Millisecond)
		s.want("old", 0)
		time.Sleep(20 * time.Millisecond)
		s.want("new", 0)
	})
}

func TestAReaderWaitsRatherThanGetAnExpiredValue(t *testing.T) {
	withSource(t, func(_ *testing.T, s *source) {
		s.want("old", 0)
		s.set("new", time.Millisecond, nil)
		time.Sleep(2 * maxAge)
		s.want("new", time.Millisecond)
	})
}

func TestALoadFromBeforeAnEditDoesNotOutliveForget(t *testing.T) {
	withSource(t, func(_ *testing.T, s *source) {
		s.set("old", 10*time.Millisecond, nil)
		var earlier sync.WaitGroup
		earlier.Go(func() { s.want("old", 10*time.Millisecond) })
		synctest.Wait()

		s.set("new", 0, nil)
		s.forget("key")
		s.want("new", 0)
		earlier.Wait()
		s.want("new", 0)
	})
}

func TestTheLastGoodValueStandsInForASlowLoad(t *testing.T) {
	withSource(t, func(_ *testing.T, s *source) {
		s.want("old", 0)
		s.set("new", time.Minute, nil)
		time.Sleep(2 * maxAge)
		s.want("old", patience)
		s.want("old", 0)
		s.wantLoads(2)
	})
}

func TestTheLastGoodValueStandsInForAFailedLoadUnlessTheCacheIsStrict(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		s.want("old", 0)
		s.set("", 0, errDown)
		time.Sleep(2 * maxAge)
		s.want("old", 0)

		s.strict = true
		if got, err := s.get(t.Context(), "key"); !errors.Is(err, errDown) {
			t.Errorf("a strict cache gave %q and the error %v", got, err)
		}
		s.wantLoads(2)
	})
}

func TestAReaderWhoLeavesDoesNotEndTheLoadForOthers(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		s.set("old", 10*time.Millisecond, nil)
		hurried, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := s.get(hurried, "key"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the reader who left got the error %v", err)
		}
		s.want("old", 9*time.Millisecond)
		s.wantLoads(1)
	})
}

func TestAFullCacheDropsWhatWasLoadedLongestAgo(t *testing.T) {
	withSource(t, func(t *testing.T, s *source) {
		for _, key := range []string{"first", "second", "third"} {
			if _, err := s.get(t.Context(), key); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Millisecond)
		}
		if kept := slices.Sorted(maps.Keys(s.entries)); !slices.Equal(kept, []string{"second", "third"}) {
			t.Errorf("the cache has %q", kept)
		}
	})
}
