package loop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoopRestsBacksOffAndFinishesItsPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		start, wake, failure := time.Now(), make(chan struct{}, 1), errors.New("down")
		started = start
		var passes []time.Duration
		finished := false
		Loop{Every: time.Minute, Wake: wake, Pass: func(ctx context.Context) (bool, error) {
			passes = append(passes, time.Since(start))
			switch len(passes) {
			case 1:
				return true, nil
			case 2, 3:
				return false, failure
			case 4:
				wake <- struct{}{}
			case 6:
				stop()
				finished = Sleep(ctx, time.Second)
			}
			return false, nil
		}}.Run(ctx, slog.New(slog.DiscardHandler))

		if got := fmt.Sprint(passes); got != "[0s 0s 50ms 150ms 150ms 1m0s]" || !finished {
			t.Errorf("passes began at %s; the last finished: %t", got, finished)
		}
	})
}
