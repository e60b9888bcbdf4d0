package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/lock"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/stock"
)

const (
	// RunEvery is the rest between a Runner's looks for jobs.
	RunEvery = 500 * time.Millisecond
	// maxRunning bounds the jobs that one process works on at once. A job gives way to those that wait after shiftLength.
	maxRunning  = 2
	shiftLength = 2 * time.Second
	// maxDue bounds the jobs that one pass looks at.
	maxDue = 256
	// lease is how long a job stands still after its worker has died.
	lease = 3 * time.Second
	// Beside another sale a job rests restFactor times as long as its last step took, but no longer than longestRest.
	restFactor  = 20
	longestRest = 5 * time.Second
)

// RunnerConfig names what a Runner works with besides.
type RunnerConfig struct {
	Config
	Locker    *lock.Locker
	Allocator *claim.Allocator
	Orders    *order.Processor
	Log       *slog.Logger
}

// Runner carries jobs out. Any number may run: the lock only saves them from repeating each other's steps, which is harmless.
type Runner struct {
	RunnerConfig
	*loop.Errands[int64]
}

// NewRunner returns a runner, which the caller closes.
func NewRunner(config RunnerConfig) *Runner {
	r := &Runner{RunnerConfig: config}
	r.Errands = loop.NewErrands(maxRunning, r.run, "a job could not go on yet", config.Log)
	return r
}

// Pass starts work on the jobs that are under way.
func (r *Runner) Pass(ctx context.Context) (more bool, err error) {
	jobs, err := query(ctx, r.DB, `WHERE ended_at IS NULL ORDER BY id LIMIT $1`, maxDue)
	for i := range jobs {
		r.Ask(jobs[i].ID)
	}
	return false, err
}

// run goes on until the job is over, or for one shift if other jobs are waiting.
func (r *Runner) run(ctx context.Context, id int64) error {
	grant, err := r.Locker.Mutex(fmt.Sprint("job:", id), lock.WatchedLease(lease), lock.MaxWait(RunEvery), lock.Label("run")).Lock(ctx)
	if problem.ReasonOf(err) == problem.Busy {
		return nil
	}
	if err != nil {
		return err
	}
	defer grant.Unlock() //nolint:errcheck // nothing depends on the lock having lasted
	for shift := time.Now(); time.Since(shift) < shiftLength || r.Waiting() <= maxRunning; {
		err := r.Advance(grant.Context(), id) //nolint:contextcheck // the grant's context is derived from ctx
		if errors.Is(err, errOver) || errors.Is(err, errOvertaken) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Advance does the next bounded piece of a job's work, and then gives way to any other sale.
func (r *Runner) Advance(ctx context.Context, id int64) error {
	began := time.Now()
	j, err := get(ctx, r.DB, id, "")
	if err != nil {
		return err
	}
	if !j.UnderWay() {
		return errOver
	}
	of, err := coupon.Get(ctx, r.DB, j.Coupon)
	if err != nil {
		return err
	}
	// All entries go first, or a unit that one cancellation frees would go to a user further down the list.
	if j.Kind == Cancellation && j.WithdrawnTo < j.Users {
		err = r.withdraw(ctx, &j)
	} else {
		err = (&step{Runner: r, job: j, of: &of}).take(ctx)
	}
	if err != nil {
		return err
	}
	return r.giveWay(ctx, j.Coupon, time.Since(began))
}

// giveWay rests if another coupon has claims in a queue, as one in a rush nearly always has.
func (r *Runner) giveWay(ctx context.Context, own string, took time.Duration) error {
	behind, err := stock.NewQueues(r.Redis).Backlog(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(behind, func(s stock.Shard) bool { return s.Coupon != own }) {
		loop.Sleep(ctx, min(restFactor*took, longestRest))
	}
	return nil
}
