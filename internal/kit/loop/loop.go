// Package loop runs background work as a series of bounded passes, which tests
// can also call directly.
package loop

import (
	"context"
	"log/slog"
	"time"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = time.Second
	// grace is how long a pass may go on after the loop was told to stop.
	grace = 5 * time.Second
	// complainEvery spaces out the log lines of one long outage.
	complainEvery = time.Minute
)

// Pass does a bounded piece of work, and reports whether more is waiting.
type Pass func(context.Context) (more bool, err error)

// Loop repeats a pass until it is stopped.
type Loop struct {
	Name  string
	Every time.Duration   // the longest rest between passes
	Wake  <-chan struct{} // ends a rest early; may be nil
	Pass  Pass
}

// Run returns once ctx has ended and the pass in flight is finished.
func (l Loop) Run(ctx context.Context, log *slog.Logger) {
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	go func() {
		<-ctx.Done()
		Sleep(work, grace)
		abandon()
	}()

	var backoff time.Duration
	var complained time.Time
	for ctx.Err() == nil {
		more, err := l.Pass(work)
		if err != nil {
			if time.Since(complained) > complainEvery && ctx.Err() == nil {
				log.Warn("background work failed and will be retried", "loop", l.Name, "error", err)
				complained = time.Now()
			}
			backoff = min(max(2*backoff, firstBackoff), maxBackoff)
			Sleep(ctx, backoff)
			continue
		}
		if !complained.IsZero() {
			log.Info("background work recovered", "loop", l.Name)
		}
		backoff, complained = 0, time.Time{}
		if !more {
			l.rest(ctx)
		}
	}
}

// started is what the loops of a process count their beats from.
var started = time.Now()

func nextBeat(after time.Time, every time.Duration) time.Time {
	return after.Add(every - after.Sub(started)%every)
}

// rest ends on a beat, so that an idle process wakes once for all its loops.
func (l Loop) rest(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-l.Wake:
	case <-time.After(time.Until(nextBeat(time.Now(), l.Every))):
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Signal wakes a loop.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never waits. Signals that are not yet received merge into one.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
