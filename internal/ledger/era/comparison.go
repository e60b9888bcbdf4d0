package era

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// A mark that is younger than inUseFor shows that programs are using its PostgreSQL server. Running programs
	// renew the mark every second.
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

// Comparison holds the database's era and position, and the marks in Redis that they are compared with.
type Comparison struct {
	Status
	marks [stock.Lanes]stock.LaneMark

	ledger     stock.Mark
	past       map[int64]int64 // where each earlier era ended in this database, for the eras in marks and seen
	resumedEra int64
	server     string // the PostgreSQL server that answers now
	moved      bool   // the database is a restored dump, or is on a new timeline
	// seen has the latest position of each era that the comparing program has seen. It is empty for one that has just started.
	seen map[int64]int64
}

// Compare reads the marks in Redis and then the database's state. In the other order, a change that commits
// between the two readings would look lost.
func Compare(ctx context.Context, db store.Querier, shards stock.Shards) (*Comparison, error) {
	return compare(ctx, db, shards, nil)
}

func compare(ctx context.Context, db store.Querier, shards stock.Shards, seen map[int64]int64) (*Comparison, error) {
	marks, err := shards.Marks(ctx)
	if err != nil {
		return nil, err
	}
	eras := slices.Collect(maps.Keys(seen))
	for _, m := range marks {
		eras = append(eras, m.Era)
	}
	c := &Comparison{marks: marks, seen: seen}
	err = db.QueryRow(ctx, `SELECT `+markColumns+`, `+statusColumns+`, resumed_era, this_server(),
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

// CompareAlone is Compare, but returns ErrCopy if programs are using another PostgreSQL server with the same Redis. A restart looks
// like that at first, so it waits up to inUseFor for the old server's marks to age.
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

// programAheadIn returns the earliest era in which this program has seen changes that the database lacks, or zero.
// It ignores the eras before the last resume.
func (c *Comparison) programAheadIn() int64 {
	for _, era := range slices.Sorted(maps.Keys(c.seen)) {
		if era >= c.resumedEra && c.lacks(stock.Mark{Era: era, Position: c.seen[era]}) {
			return era
		}
	}
	return 0
}

// redisVouches reports whether Redis can be trusted to have the latest marks. If its scripts may not call INFO, Redis cannot tell
// whether it has restarted. It is then trusted only by a program that kept running, and so has seen the marks itself.
func (c *Comparison) redisVouches() bool {
	return !slices.ContainsFunc(c.marks[:], func(m stock.LaneMark) bool {
		return !m.SeemsCurrent() || m.Writer == stock.UnknownServer && len(c.seen) == 0
	})
}

// LacksAnEra reports whether Redis has seen an era of which the database knows nothing. A resume may have begun it.
func (c *Comparison) LacksAnEra() bool {
	return slices.ContainsFunc(c.marks[:], func(m stock.LaneMark) bool { return c.lacks(stock.Mark{Era: m.Era}) })
}

// RedisSawTheLoss reports whether Redis has seen changes that the database lacks, and has not restarted or failed over since.
func (c *Comparison) RedisSawTheLoss() bool { return c.redisAhead() && c.redisVouches() }

// Trouble returns why the database cannot be trusted, or "".
func (c *Comparison) Trouble() (cause string) {
	switch {
	case c.State == Stopped:
		return c.Cause
	case c.redisAhead():
		return causeRedisAhead
	case c.programAheadIn() != 0:
		return causeProgramAhead
	case c.moved && !c.redisVouches():
		return causeNoWitness
	default:
		return ""
	}
}
