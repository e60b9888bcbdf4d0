package ratelimit

import (
	"crypto/sha256"
	"hash/maphash"
	"slices"
	"sync"
	"time"
)

const (
	tableSets = 1 << 14
	setWays   = 8 // 131,072 keys in all, in 6.4 MB

	maxQueued = 2048 // busy keys in one exchange; others try again with their next request
)

// A table is a set-associative cache of buckets. A new key replaces the
// lightest bucket of its set, so no crowd of light callers can push out a heavy
// one, and the hash is seeded, so nobody can aim at a set.
type table struct {
	seed maphash.Seed
	sets *[tableSets]set
	busy chan busyKey
}

type set struct {
	mu      sync.Mutex
	ids     [setWays]uint64 // zero marks a free way
	buckets [setWays]bucket
}

// A busyKey is a key that waits for the next exchange.
type busyKey struct {
	id     uint64
	digest [sha256.Size]byte // the same on every instance, unlike id
}

func newTable() *table {
	return &table{seed: maphash.MakeSeed(), sets: new([tableSets]set), busy: make(chan busyKey, maxQueued)}
}

// id never returns zero. Debts of different periods do not compare, so each
// period has a bucket of its own.
func (t *table) id(key string, rate Rate) uint64 {
	return (maphash.String(t.seed, key) + uint64(rate.Per)) | 1<<63
}

func (t *table) lock(id uint64) *set {
	s := &t.sets[id%tableSets]
	s.mu.Lock()
	return s
}

func (t *table) spend(key string, rate Rate, now time.Duration) Decision {
	id := t.id(key, rate)
	s := t.lock(id)
	defer s.mu.Unlock()
	b := s.find(id)
	if b == nil {
		way := s.lightest(now)
		s.ids[way], s.buckets[way] = id, bucket{per: rate.Per, paidAt: now}
		b = &s.buckets[way]
	}
	d := b.spend(rate, now)
	if b.hasNews(rate, now) && len(t.busy) < maxQueued {
		select {
		case t.busy <- busyKey{id, digest(key)}:
			b.queued = true
		default:
		}
	}
	return d
}

// digest keeps user ids and addresses out of Redis, and nobody can choose a key
// that shares another's.
func digest(key string) [sha256.Size]byte {
	var stack [256]byte // a plain conversion would allocate beyond 32 bytes
	return sha256.Sum256(append(stack[:0], key...))
}

func (t *table) peek(key string, rate Rate, now time.Duration) Decision {
	id := t.id(key, rate)
	s := t.lock(id)
	defer s.mu.Unlock()
	b := s.find(id)
	if b == nil {
		b = &bucket{paidAt: now}
	}
	return b.peek(rate, now)
}

// A report is what one busy key has spent here since its last report.
type report struct {
	busyKey
	per, spent, since time.Duration
}

// takeReports empties the queue of busy keys. Only the exchange calls it.
func (t *table) takeReports() []report {
	reports := make([]report, 0, len(t.busy))
	for range cap(reports) {
		key := <-t.busy
		s := t.lock(key.id)
		if b := s.find(key.id); b != nil && b.queued {
			reports = append(reports, report{key, b.per, b.unsent, b.unsentSince})
			b.unsent, b.queued = 0, false
		}
		s.mu.Unlock()
	}
	return reports
}

// learn takes in the moment at which a key's debt on all instances is paid. It
// never lowers a debt, so a Redis that lost its data frees nobody.
func (t *table) learn(id uint64, paidAt time.Duration) {
	s := t.lock(id)
	defer s.mu.Unlock()
	if b := s.find(id); b != nil {
		b.paidAt = max(b.paidAt, paidAt+b.unsent)
	}
}

func (s *set) find(id uint64) *bucket {
	if way := slices.Index(s.ids[:], id); way >= 0 {
		return &s.buckets[way]
	}
	return nil
}

func (s *set) lightest(now time.Duration) int {
	if free := slices.Index(s.ids[:], 0); free >= 0 {
		return free
	}
	lightest, least := 0, s.buckets[0].weight(now)
	for way := 1; way < setWays; way++ {
		if weight := s.buckets[way].weight(now); weight < least {
			lightest, least = way, weight
		}
	}
	return lightest
}
