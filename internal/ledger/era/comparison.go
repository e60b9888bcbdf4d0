package era

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// inUseFor is how long a mark shows that programs use its server. They renew it every second.
	inUseFor = 3 * time.Second
	lookRest = 100 * time.Millisecond
)

// Why an installation stops.
const (
	causeRedisAhead   = "Redis has seen changes that it lacks"
	causeProgramAhead = "a program has seen changes that it lacks"
	causeNoWitness    = "it is a restored dump or a new timeline, and Redis cannot vouch for it"
)

// ErrCopy refuses a database while programs use its original, or another copy, with the same Redis.
var ErrCopy = problem.New(problem.WrongState, "this PostgreSQL database is a copy: running programs use another one with the same Redis; "+
	"give the copy a Redis of its own, or stop those programs")

// Comparison is the database beside the marks in Redis.
type Comparison struct {
	Status
	marks [stock.Lanes]stock.LaneMark

	ledger     stock.Mark
	past       map[int64]int64 // where the eras of the marks have ended, if the database had them
	resumedEra int64
	server     string // that answers now
	moved      bool   // it is a restored dump or a new timeline
}

// Compare reads Redis first, so that no change which is made meanwhile can look lost.
func Compare(ctx context.Context, db store.Querier, shards stock.Shards) (*Comparison, error) {
	marks, err := shards.Marks(ctx)
	if err != nil {
		return nil, err
	}
	return compareWith(ctx, db, marks)
}

func compareWith(ctx context.Context, db store.Querier, marks [stock.Lanes]stock.LaneMark, others ...stock.Mark) (*Comparison, error) {
	var eras []int64
	for _, m := range marks {
		eras = append(eras, m.Era)
	}
	for _, m := range others {
		eras = append(eras, m.Era)
	}
	c := &Comparison{marks: marks}
	err := db.QueryRow(ctx, `SELECT `+markColumns+`, `+statusColumns+`, resumed_era, this_server(),
			CASE WHEN server <> this_server() THEN lineage <> this_lineage() ELSE false END,
			(SELECT json_object_agg(p.era, position) FROM past_eras p WHERE p.era = ANY($1))
		FROM installation`, eras).
		Scan(&c.ledger.Era, &c.ledger.Position, &c.ledger.IDFloor, &c.ledger.Server, &c.State, &c.Cause, &c.LostAfter, &c.resumedEra,
			&c.server, &c.moved, &c.past)
	if err != nil {
		return nil, fmt.Errorf("read the ledger's era: %w", err)
	}
	return c, nil
}

// CompareAlone is Compare, but refuses a copy. After a restart it waits until the marks of the old server have aged.
func CompareAlone(ctx context.Context, db store.Querier, shards stock.Shards) (*Comparison, error) {
	for deadline := time.Now().Add(inUseFor); ; {
		last := time.Now().After(deadline)
		c, err := Compare(ctx, db, shards)
		if err != nil || !c.otherInUse() {
			return c, err
		}
		if last || !loop.Sleep(ctx, lookRest) {
			return nil, errors.Join(ErrCopy, ctx.Err())
		}
	}
}

func (c *Comparison) otherInUse() bool {
	return slices.ContainsFunc(c.marks[:], func(m stock.LaneMark) bool { return m.Server != "" && m.Server != c.server && m.Age < inUseFor })
}

// lacks reports whether a mark lies outside the database's history.
func (c *Comparison) lacks(m stock.Mark) bool {
	if m.Era == c.ledger.Era {
		return m.Position > c.ledger.Position
	}
	end, had := c.past[m.Era]
	return m != stock.Mark{} && (!had || m.Position > end)
}

func (c *Comparison) redisAhead() bool {
	return slices.ContainsFunc(c.marks[:], func(m stock.LaneMark) bool { return c.lacks(m.Mark) })
}

// redisVouches reports whether Redis has the last marks that it was told.
func (c *Comparison) redisVouches() bool {
	return !slices.ContainsFunc(c.marks[:], func(m stock.LaneMark) bool { return !m.Current })
}

// RedisSawTheLoss reports whether Redis has been there, without a break, from before the loss until now.
func (c *Comparison) RedisSawTheLoss() bool { return c.redisAhead() && c.redisVouches() }

// Trouble returns why the database cannot be trusted, or "".
func (c *Comparison) Trouble() (cause string) {
	switch {
	case c.State == Stopped:
		return c.Cause
	case c.redisAhead():
		return causeRedisAhead
	case c.moved && !c.redisVouches():
		return causeNoWitness
	default:
		return ""
	}
}
