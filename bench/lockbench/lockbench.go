// Package lockbench measures Doorbuster's mutex beside redsync, with both on
// their default settings and the same Redis client.
package lockbench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"doorbuster/internal/lock"
	"doorbuster/internal/store"
)

// Figures are one library's.
type Figures struct {
	PairsPerSecond float64       // uncontended lock and unlock, from one goroutine
	Handover       time.Duration // from the start of an unlock until a waiter has the lock
}

// Result holds the medians of three rounds.
type Result struct {
	Doorbuster Figures
	Redsync    Figures
}

// RateRatio is Doorbuster's uncontended rate as a share of redsync's.
func (r Result) RateRatio() float64 { return r.Doorbuster.PairsPerSecond / r.Redsync.PairsPerSecond }

// HandoverRatio is how many times quicker Doorbuster hands a lock over.
func (r Result) HandoverRatio() float64 {
	return float64(r.Redsync.Handover) / float64(r.Doorbuster.Handover)
}

// effort is how much one round measures on each side.
type effort struct {
	turns     int // the sides take turns, so that both meet the same noise
	pairs     int // in each turn
	handovers int
}

const (
	rounds   = 3
	holdTime = 10 * time.Millisecond // long enough for the waiter to be refused and fall asleep
)

// side takes one library's lock, and returns the function that gives it back.
type side func(context.Context) (unlock func() error, err error)

// Run takes about ten seconds. It migrates the database.
func Run(ctx context.Context, redisURL, databaseURL string) (Result, error) {
	return run(ctx, redisURL, databaseURL, effort{turns: 20, pairs: 500, handovers: 11})
}

func run(ctx context.Context, redisURL, databaseURL string, e effort) (Result, error) {
	db, err := store.OpenPostgres(ctx, databaseURL)
	if err != nil {
		return Result{}, err
	}
	defer db.Close()
	if err := store.Migrate(db); err != nil {
		return Result{}, err
	}
	client, err := store.OpenRedis(store.RedisConfig{URL: redisURL})
	if err != nil {
		return Result{}, err
	}
	defer client.Close()
	locker, err := lock.New(lock.Config{Redis: client, DB: db})
	if err != nil {
		return Result{}, err
	}
	defer locker.Close()

	name := "lockbench:" + rand.Text()
	figures, err := compare(ctx, [2]side{doorbusterSide(locker, name), redsyncSide(client, name)}, e)
	return Result{Doorbuster: figures[0], Redsync: figures[1]}, err
}

func doorbusterSide(locker *lock.Locker, name string) side {
	return func(ctx context.Context) (func() error, error) {
		grant, err := locker.Mutex(name).Lock(ctx)
		if err != nil {
			return nil, err
		}
		return grant.Unlock, nil
	}
}

func redsyncSide(client *store.Redis, name string) side {
	locks := redsync.New(goredis.NewPool(client.Commands.(redis.UniversalClient))) //nolint:forcetypeassert // the same client for both sides
	return func(ctx context.Context) (func() error, error) {
		mutex := locks.NewMutex(name)
		if err := mutex.LockContext(ctx); err != nil {
			return nil, fmt.Errorf("redsync: %w", err)
		}
		return func() error {
			_, err := mutex.UnlockContext(ctx)
			return err
		}, nil
	}
}

func compare(ctx context.Context, sides [2]side, e effort) (figures [2]Figures, err error) {
	pairs := func(s side) (time.Duration, error) { return timePairs(ctx, s, e.pairs) }
	handover := func(s side) (time.Duration, error) { return timeHandover(ctx, s) }
	if _, err := alternate(sides, 1, pairs); err != nil { // connects, and loads the scripts
		return figures, err
	}
	var turnTimes, handoverTimes [2][]time.Duration
	for range rounds {
		turns, err := alternate(sides, e.turns, pairs)
		if err != nil {
			return figures, err
		}
		handovers, err := alternate(sides, e.handovers, handover)
		if err != nil {
			return figures, err
		}
		for i := range sides {
			turnTimes[i] = append(turnTimes[i], turns[i])
			handoverTimes[i] = append(handoverTimes[i], handovers[i])
		}
	}
	for i := range sides {
		figures[i] = Figures{float64(e.pairs) / median(turnTimes[i]).Seconds(), median(handoverTimes[i])}
	}
	return figures, nil
}

// alternate measures each side n times, in turn, and returns their medians.
func alternate(sides [2]side, n int, measure func(side) (time.Duration, error)) ([2]time.Duration, error) {
	var times [2][]time.Duration
	for range n {
		for i, s := range sides {
			took, err := measure(s)
			if err != nil {
				return [2]time.Duration{}, err
			}
			times[i] = append(times[i], took)
		}
	}
	return [2]time.Duration{median(times[0]), median(times[1])}, nil
}

func timePairs(ctx context.Context, take side, pairs int) (time.Duration, error) {
	start := time.Now()
	for range pairs {
		unlock, err := take(ctx)
		if err != nil {
			return 0, err
		}
		if err := unlock(); err != nil {
			return 0, err
		}
	}
	return time.Since(start), nil
}

func timeHandover(ctx context.Context, take side) (time.Duration, error) {
	unlock, err := take(ctx)
	if err != nil {
		return 0, err
	}
	var taken time.Time
	waited := make(chan error)
	go func() {
		unlock, err := take(ctx)
		taken = time.Now()
		if err == nil {
			err = unlock()
		}
		waited <- err
	}()
	time.Sleep(holdTime)
	released := time.Now()
	err = errors.Join(unlock(), <-waited)
	return taken.Sub(released), err
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
