package order

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"doorbuster/internal/coupon"
	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// SieveEvery is the rest between a Sieve's passes.
const SieveEvery = 50 * time.Millisecond

const (
	// The filter takes 1.8 bytes for each code that it has room for. With more
	// than maxSieved codes stored it is not used.
	falsePositives = 0.001
	minSieved      = 1 << 16
	maxSieved      = 50_000_000
	sieveStep      = 20_000

	// wakeAfter is how many unknown codes get through before the filter is brought
	// up to date, so that a typing mistake does not read every code.
	wakeAfter = 32
	// trustFor bounds the harm of a failover that brings an old stamp back.
	trustFor     = 2 * time.Second
	stampTimeout = 100 * time.Millisecond
)

// Sieve stops guessed codes short of PostgreSQL, with a Bloom filter of all
// stored codes. It trusts the filter only while Redis shows that no codes have
// gone on sale since, so it never stops a code that somebody has claimed.
type Sieve struct {
	db     store.Querier
	shards stock.Shards
	stamps *gather.Loader[struct{}, string]
	misses atomic.Int64

	// Only Pass uses these.
	loaded map[coupon.Lot]bool
	room   int64

	mu      sync.RWMutex
	filter  *bloom.BloomFilter
	stamp   string // under which the filter is complete
	trusted time.Time
}

// NewSieve returns a sieve that lets everything through until its Pass has run.
func NewSieve(db store.Querier, rdb *store.Redis) *Sieve {
	s := &Sieve{db: db, shards: stock.NewShards(rdb)}
	s.stamps = gather.New(stampTimeout, func(ctx context.Context, askers []struct{}) ([]string, error) {
		stamp, err := s.shards.Stamp(ctx)
		return slices.Repeat([]string{stamp}, len(askers)), err
	})
	return s
}

// stops reports whether nobody can have the code.
func (s *Sieve) stops(ctx context.Context, cleaned string) bool {
	s.mu.RLock()
	absent, stamp := time.Now().Before(s.trusted) && !s.filter.TestString(code.Fold(cleaned)), s.stamp
	s.mu.RUnlock()
	if !absent {
		return false
	}
	current, err := s.stamps.Get(ctx, struct{}{})
	return err == nil && current == stamp
}

// missed notes that an unknown code got through.
func (s *Sieve) missed() { s.misses.Add(1) }

// Pass brings the filter up to date, if enough unknown codes have got through.
func (s *Sieve) Pass(ctx context.Context) (more bool, err error) {
	if s.misses.Load() < wakeAfter {
		return false, nil
	}
	// The stamp comes first: a batch that the list lacks will break it.
	began := time.Now()
	stamp, err := s.shards.Stamp(ctx)
	if err != nil {
		return false, err
	}
	lots, err := coupon.Lots(ctx, s.db)
	if err != nil {
		return false, err
	}
	fresh, fits := s.makeRoom(lots)
	for _, lot := range fresh {
		if err := s.load(ctx, lot); err != nil {
			return false, err
		}
	}
	s.misses.Store(0)
	if fits {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stamp, s.trusted = stamp, began.Add(trustFor)
	}
	return false, nil
}

// makeRoom returns the lots to load: the new ones, or all if it had to start a larger filter.
func (s *Sieve) makeRoom(lots []coupon.Lot) (fresh []coupon.Lot, fits bool) {
	fresh = slices.DeleteFunc(slices.Clone(lots), func(lot coupon.Lot) bool { return s.loaded[lot] })
	if s.filter != nil && size(fresh) <= s.room {
		return fresh, true
	}
	if size(lots) > maxSieved {
		return nil, false
	}
	s.loaded, s.room = make(map[coupon.Lot]bool), min(max(2*size(lots), minSieved), maxSieved)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filter, s.trusted = bloom.NewWithEstimates(uint(s.room), falsePositives), time.Time{}
	return lots, true
}

func (s *Sieve) load(ctx context.Context, lot coupon.Lot) error {
	for done := int64(0); done < lot.Count; done += sieveStep {
		step := stock.Span{First: lot.First + done, Count: min(sieveStep, lot.Count-done)}
		lookups, err := coupon.Lookups(ctx, s.db, lot.Coupon, step)
		if err != nil {
			return err
		}
		s.mu.Lock()
		for _, lookup := range lookups {
			s.filter.AddString(lookup)
		}
		s.mu.Unlock()
	}
	s.loaded[lot], s.room = true, s.room-lot.Count
	return nil
}

func size(lots []coupon.Lot) (codes int64) {
	for _, lot := range lots {
		codes += lot.Count
	}
	return codes
}
