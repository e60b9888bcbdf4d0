package loop

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Chore is a loop's work that needs no goroutine of its own.
type Chore struct {
	Name  string
	Every time.Duration
	Pass  Pass
}

// Chores returns a loop in which chores take turns, a pass at a time. A chore is due when its
// time has come round, and stays due while it has more to do or fails. None keeps another from its turn.
func Chores(name string, chores ...Chore) Loop {
	every := chores[0].Every
	for _, c := range chores {
		every = min(every, c.Every)
	}
	due := make([]time.Time, len(chores))
	return Loop{Name: name, Every: every, Pass: func(ctx context.Context) (more bool, failures error) {
		for i, c := range chores {
			began := time.Now()
			if began.Before(due[i]) {
				continue
			}
			switch unfinished, err := c.Pass(ctx); {
			case err != nil:
				failures = errors.Join(failures, fmt.Errorf("%s: %w", c.Name, err))
			case unfinished:
				more = true
			default:
				due[i] = nextBeat(began, c.Every)
			}
		}
		return more, failures
	}}
}
