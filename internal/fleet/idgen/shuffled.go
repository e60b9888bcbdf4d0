package idgen

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/problem"
)

const (
	peakRate      = 250_000 // ids a second
	outageSeconds = 5 * 60

	// A block outlasts blockLife at peakRate. Up to that rate, then, prefixes
	// advance by the clock alone and say nothing about the volume.
	blockLife = 15 * time.Second

	// Sizes of the reserve, in blocks.
	outageReserve = peakRate*outageSeconds/blockSize + 1 // old age never takes these
	lowReserve    = outageReserve + 4                    // a refill starts here
	fullReserve   = 32

	refillRetry = 500 * time.Millisecond

	firstPrefix = shuffledFloor/blockSize + 1
	endPrefix   = orderedFloor / blockSize
)

var errReserveSpent = problem.New(problem.Unavailable,
	"the ids reserved ahead are spent and PostgreSQL has given no more; ask again shortly").After(time.Second)

// Shuffled hands out positive ids below 2^53 that are close in value when they
// are close in time, but reveal neither the next one nor how many were made.
type Shuffled struct {
	db        *pgxpool.Pool
	namespace string
	log       *slog.Logger

	current  atomic.Pointer[block]
	turning  sync.Mutex    // held while current is replaced
	prefixes chan int64    // the reserve
	low      chan struct{} // asks for a refill

	stop  context.CancelFunc
	loops sync.WaitGroup
}

// NewShuffled fills the reserve, and keeps it filled until Close.
func NewShuffled(ctx context.Context, db *pgxpool.Pool, namespace string, log *slog.Logger) (*Shuffled, error) {
	return newShuffled(ctx, db, namespace, log, time.Tick(blockLife))
}

func newShuffled(ctx context.Context, db *pgxpool.Pool, namespace string, log *slog.Logger, aged <-chan time.Time) (*Shuffled, error) {
	s := &Shuffled{
		db:        db,
		namespace: namespace,
		log:       log,
		prefixes:  make(chan int64, fullReserve),
		low:       make(chan struct{}, 1),
	}
	if err := s.refill(ctx); err != nil {
		return nil, err
	}
	s.turn(nil, 0)
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.loops.Go(func() { s.keepFilled(ctx) })
	s.loops.Go(func() { s.retireOldBlocks(ctx, aged) })
	return s, nil
}

// Next returns an id without waiting for PostgreSQL, or [problem.Unavailable]
// if the reserve is spent. It is safe for concurrent use.
func (s *Shuffled) Next() (int64, error) {
	for {
		current := s.current.Load()
		if id, ok := current.deal(); ok {
			return id, nil
		}
		if !s.turn(current, 0) {
			return 0, errReserveSpent
		}
	}
}

// Close stops the background work. Next goes on serving what is reserved.
func (s *Shuffled) Close() {
	s.stop()
	s.loops.Wait()
}

// turn moves on from the block old, provided that this leaves keep blocks in
// reserve. It reports whether old is now replaced, by this call or another.
func (s *Shuffled) turn(old *block, keep int) bool {
	s.turning.Lock()
	defer s.turning.Unlock()
	if s.current.Load() != old {
		return true
	}
	if len(s.prefixes) <= keep {
		return false
	}
	s.current.Store(newBlock(<-s.prefixes))
	if len(s.prefixes) <= lowReserve {
		select {
		case s.low <- struct{}{}:
		default:
		}
	}
	return true
}

// retireOldBlocks turns the block even when nobody asks for ids: a prefix that
// stood still would show that nothing was sold.
func (s *Shuffled) retireOldBlocks(ctx context.Context, aged <-chan time.Time) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-aged:
			s.turn(s.current.Load(), outageReserve)
		}
	}
}

func (s *Shuffled) keepFilled(ctx context.Context) {
	var retry <-chan time.Time // nil unless the last refill failed
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.low:
		case <-retry:
		}
		err := s.refill(ctx)
		if err == nil || ctx.Err() != nil {
			retry = nil
			continue
		}
		if retry == nil {
			s.log.Warn("cannot reserve ids; serving from the reserve and retrying",
				"namespace", s.namespace, "ids_left", len(s.prefixes)*blockSize, "error", err)
		}
		retry = time.After(refillRetry)
	}
}

// refill tops up a low reserve. Only one runs at a time, so its sends never block.
func (s *Shuffled) refill(ctx context.Context) error {
	held := len(s.prefixes)
	if held > lowReserve {
		return nil
	}
	count := int64(fullReserve - held)
	var end int64
	err := reserve(ctx, s.db, []any{&end}, `
		INSERT INTO id_prefixes AS p (namespace, next_prefix) SELECT $1, $2::bigint + id_floor + $3::bigint FROM installation
		ON CONFLICT (namespace) DO UPDATE SET next_prefix = p.next_prefix + $3
		RETURNING next_prefix`, s.namespace, firstPrefix, count)
	if err != nil {
		return fmt.Errorf("reserve shuffled ids: %w", err)
	}
	if end > endPrefix {
		return problem.New(problem.WrongState, "namespace %q has no shuffled ids left; use another", s.namespace)
	}
	for prefix := end - count; prefix < end; prefix++ {
		s.prefixes <- prefix
	}
	return nil
}
