package ratelimit

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"doorbuster/lua"
)

const (
	exchangeEvery  = 100 * time.Millisecond
	callTimeout    = time.Second
	reportsPerCall = 128 // keeps a call, for which every claim waits, under a millisecond
	digestBytes    = 12  // of a key's digest, in its Redis name
)

var exchangeScript = lua.Script("ratelimit_exchange")

// An exchange adds a table's counts to those in Redis, and brings back the sums.
type exchange struct {
	Config
	table  *table
	prefix string // of every Redis key
	sender string // the Redis key that holds the number of the last call
	calls  int64
}

func newExchange(config Config, table *table) *exchange {
	prefix := "doorbuster:{rate:" + config.Name + "}:"
	return &exchange{Config: config, table: table, prefix: prefix, sender: prefix + "sender:" + rand.Text()}
}

func (e *exchange) run(ctx context.Context) {
	ticks, failing := time.Tick(exchangeEvery), false
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if len(e.table.busy) == 0 {
			continue
		}
		err := e.pass(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			e.Log.Warn("cannot share rate limits; this instance counts alone meanwhile", "limiter", e.Name, "error", err)
		}
		failing = err != nil
	}
}

// pass reports the keys that are busy now. What it fails to send is dropped:
// sent after an outage, it would lock callers out for what is long past.
func (e *exchange) pass(ctx context.Context) error {
	for reports := range slices.Chunk(e.table.takeReports(), reportsPerCall) {
		if err := e.send(ctx, reports); err != nil {
			return err
		}
	}
	return nil
}

func (e *exchange) send(ctx context.Context, reports []report) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	e.calls++
	now := clock()
	keys, args := []string{e.sender}, []any{e.calls}
	for _, r := range reports {
		keys = append(keys, fmt.Sprintf("%s%d:%x", e.prefix, r.per.Milliseconds(), r.digest[:digestBytes]))
		args = append(args, r.spent.Microseconds(), (now - r.since).Microseconds(), r.per.Microseconds())
	}
	debts, err := exchangeScript.Run(ctx, e.Redis, keys, args...).Int64Slice()
	if err != nil {
		return fmt.Errorf("exchange counts: %w", err)
	}
	for i, debt := range debts {
		e.table.learn(reports[i].id, now+time.Duration(debt)*time.Microsecond)
	}
	return nil
}
