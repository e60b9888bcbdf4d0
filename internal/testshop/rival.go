package testshop

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"doorbuster/internal/lock"
	"doorbuster/internal/testbed"
)

// ErrDead is the error of a rival's steps once it has died.
var ErrDead = errors.New("the test has cut this process off from its servers")

// Rival is a second process of a shop, which a test can stop between any two of its steps.
// A step is a call to Redis, a transaction, or a statement outside a transaction.
//
// Its locks are on a Redis of its own and keep nobody out, as if each lease had just run out.
type Rival struct {
	*Process
	beforeStep atomic.Pointer[func() error]
}

// NewRival returns a rival that runs freely.
func (s *Shop) NewRival() *Rival {
	s.T.Helper()
	r := new(Rival)

	config := s.DB.Config()
	prepare := config.PrepareConn
	config.PrepareConn = func(ctx context.Context, conn *pgx.Conn) (keep bool, err error) {
		if err := r.step(); err != nil {
			return true, err
		}
		return prepare(ctx, conn)
	}
	db, err := pgxpool.NewWithConfig(context.Background(), config)
	s.Must(err)
	s.T.Cleanup(db.Close)

	rdb, err := s.Redis.Dedicated()
	s.Must(err)
	s.T.Cleanup(func() { s.Must(rdb.Close()) })
	rdb.Commands.(*redis.Client).AddHook(stepHook(r.step)) //nolint:forcetypeassert // a test's Redis stands alone

	r.Process = newProcess(s.T, db, rdb, lock.Config{Redis: testbed.Redis(s.T).Client, DB: s.DB})
	return r
}

// DieAt runs work, in which the rival's nth step and all later ones fail. It reports whether the work got that far.
func (r *Rival) DieAt(n int, work func()) (died bool) {
	var dead atomic.Bool
	stop := r.countSteps(func(step int) error {
		if step < n {
			return nil
		}
		dead.Store(true)
		return ErrDead
	})
	defer stop()
	work()
	return dead.Load()
}

// PauseAt runs work, and holds the rival's nth step back while meanwhile runs. It reports whether the work got that far.
// The work has a goroutine of its own, so it must not end the test.
func (r *Rival) PauseAt(n int, work, meanwhile func()) (paused bool) {
	reached, resume, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	stop := r.countSteps(func(step int) error {
		if step == n {
			close(reached)
			<-resume
		}
		return nil
	})
	defer stop()
	go func() {
		defer close(done)
		work()
	}()
	defer func() {
		close(resume)
		<-done
	}()
	select {
	case <-reached:
		meanwhile()
		return true
	case <-done:
		return false
	}
}

// countSteps calls before with the number of each step from now on. Its error fails that step.
func (r *Rival) countSteps(before func(step int) error) (stop func()) {
	var steps atomic.Int64
	r.beforeStep.Store(new(func() error { return before(int(steps.Add(1))) }))
	return func() { r.beforeStep.Store(nil) }
}

func (r *Rival) step() error {
	if before := r.beforeStep.Load(); before != nil {
		return (*before)()
	}
	return nil
}

// EachStep calls try with 1, 2, 3 and so on, until it reports that the work has no such step.
func EachStep(t *testing.T, try func(step int) (reached bool)) {
	t.Helper()
	step := 1
	defer func() {
		if t.Failed() {
			t.Logf("the rival was stopped at step %d", step)
		}
	}()
	for try(step) && !t.Failed() {
		step++
	}
	if step == 1 && !t.Failed() {
		t.Error("the work has no step")
	}
}

// stepHook is called before each call to Redis, and can fail it.
type stepHook func() error

func (stepHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (step stepHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := step(); err != nil {
			return err
		}
		return next(ctx, cmd)
	}
}

func (step stepHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if err := step(); err != nil {
			return err
		}
		return next(ctx, cmds)
	}
}
