package loop

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"testing"
	"testing/synctest"
	"time"
)

func TestChoresKeepTheirOwnTimesAndOutliveAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started = time.Now()
		passes := make(map[string]int)
		chore := func(name string, every time.Duration, result func(pass int) (bool, error)) Chore {
			return Chore{name, every, func(context.Context) (bool, error) {
				passes[name]++
				return result(passes[name])
			}}
		}
		done := func(int) (bool, error) { return false, nil }
		janitor := Chores("janitor",
			chore("failing twice", 24*time.Hour, func(pass int) (bool, error) { return false, map[bool]error{true: errors.New("no")}[pass <= 2] }),
			chore("three steps", 24*time.Hour, func(pass int) (bool, error) { return pass < 3, nil }),
			chore("each minute", time.Minute, done),
			chore("each hour", time.Hour, done),
		)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Hour+time.Second)
		defer cancel()
		janitor.Run(ctx, slog.New(slog.DiscardHandler))
		if want := (map[string]int{"failing twice": 3, "three steps": 3, "each minute": 121, "each hour": 3}); !maps.Equal(passes, want) {
			t.Errorf("the passes are %v, want %v", passes, want)
		}
	})
}
