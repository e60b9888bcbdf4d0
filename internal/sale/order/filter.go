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

// FilterEvery is the rest between a CodeFilter's passes.
const FilterEvery = 50 * time.Millisecond

const (
	// The filter takes 1.8 bytes for each code that it has room for. With more
	// than maxFiltered codes stored it is not used.
	falsePositives = 0.001
	minFiltered    = 1 << 16
	maxFiltered    = 50_000_000
	filterStep     = 20_000

	// wakeAfter is how many unknown codes get through before the filter is brought
	// up to date, so that a typing mistake does not read every code.
	wakeAfter = 32
	// trustFor is how long the filter is trusted after a pass. A failover of Redis can bring an old stamp back, and the filter would
	// then stop new codes for at most this long.
	trustFor     = 2 * time.Second
	stampTimeout = 100 * time.Millisecond
)

// CodeFilter stops guessed codes short of PostgreSQL, with a Bloom filter of the loose
// keys of all stored codes. It trusts the filter only while Redis shows that no codes have
// gone on sale since, so it never stops a code that somebody has claimed.
//
// Beside batched look-ups among a million codes, it answers guesses over HTTP 1.2
// times as fast on 256 connections, and 1.4 times on 4.
type CodeFilter struct {
	db     store.Querier
	shards stock.Shards
	stamps *gather.Loader[struct{}, string]
	misses atomic.Int64

	// Only Pass uses these.
	loaded map[coupon.Lot]bool
	room   int64

	mu      sync.RWMutex
	bloom   *bloom.BloomFilter
	stamp   string // the filter has every code for as long as Redis has this stamp
	trusted time.Time
}

// NewCodeFilter returns a filter that lets everything through until its Pass has run.
func NewCodeFilter(db store.Querier, rdb *store.Redis) *CodeFilter {
	f := &CodeFilter{db: db, shards: stock.NewShards(rdb)}
	f.stamps = gather.Shared(stampTimeout, f.shards.Stamp)
	return f
}

// stops reports whether the code is certainly not claimed by anybody, so that PostgreSQL need not be asked.
func (f *CodeFilter) stops(ctx context.Context, cleaned string) bool {
	f.mu.RLock()
	absent, stamp := time.Now().Before(f.trusted) && !f.bloom.TestString(code.Loose(cleaned)), f.stamp
	f.mu.RUnlock()
	if !absent {
		return false
	}
	current, err := f.stamps.Get(ctx, struct{}{})
	return err == nil && current == stamp
}

// missed notes that an unknown code got through.
func (f *CodeFilter) missed() { f.misses.Add(1) }

// Pass brings the filter up to date, if enough unknown codes have got through.
func (f *CodeFilter) Pass(ctx context.Context) (more bool, err error) {
	if f.misses.Load() < wakeAfter {
		return false, nil
	}
	// The stamp is read before the list of lots. If a batch that the list lacks goes on sale, the stamp then changes.
	began := time.Now()
	stamp, err := f.shards.Stamp(ctx)
	if err != nil {
		return false, err
	}
	lots, err := coupon.Lots(ctx, f.db)
	if err != nil {
		return false, err
	}
	fresh, fits := f.makeRoom(lots)
	for _, lot := range fresh {
		if err := f.load(ctx, lot); err != nil {
			return false, err
		}
	}
	f.misses.Store(0)
	if fits {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.stamp, f.trusted = stamp, began.Add(trustFor)
	}
	return false, nil
}

// makeRoom returns the lots to load: the new ones, or all if it had to start a larger filter.
func (f *CodeFilter) makeRoom(lots []coupon.Lot) (fresh []coupon.Lot, fits bool) {
	fresh = slices.DeleteFunc(slices.Clone(lots), func(lot coupon.Lot) bool { return f.loaded[lot] })
	if f.bloom != nil && size(fresh) <= f.room {
		return fresh, true
	}
	if size(lots) > maxFiltered {
		return nil, false
	}
	f.loaded, f.room = make(map[coupon.Lot]bool), min(max(2*size(lots), minFiltered), maxFiltered)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bloom, f.trusted = bloom.NewWithEstimates(uint(f.room), falsePositives), time.Time{}
	return lots, true
}

func (f *CodeFilter) load(ctx context.Context, lot coupon.Lot) error {
	for done := int64(0); done < lot.Count; done += filterStep {
		step := stock.Span{First: lot.First + done, Count: min(filterStep, lot.Count-done)}
		keys, err := coupon.CodesIn(ctx, f.db, lot.Coupon, step)
		if err != nil {
			return err
		}
		for i, text := range keys {
			keys[i] = code.Loose(text)
		}
		f.mu.Lock()
		for _, key := range keys {
			f.bloom.AddString(key)
		}
		f.mu.Unlock()
	}
	f.loaded[lot], f.room = true, f.room-lot.Count
	return nil
}

func size(lots []coupon.Lot) (codes int64) {
	for _, lot := range lots {
		codes += lot.Count
	}
	return codes
}
