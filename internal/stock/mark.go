package stock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"doorbuster/lua"
)

// ErrSuperseded refuses the mark of an era that Redis knows to be over.
var ErrSuperseded = errors.New("another PostgreSQL server has kept the ledger since")

var (
	markRead  = lua.Script("mark_read")
	markWrite = lua.Script("mark_write")
)

// Mark says how far the ledger had come. Each lane keeps the latest that it was told.
type Mark struct {
	Era      int64
	Position int64  // of the feed's newest row
	IDFloor  int64  // how far the ids have been moved ahead
	Server   string // the PostgreSQL server of that era
}

// LaneMark is a mark as a lane has it. It is zero if the lane has none.
type LaneMark struct {
	Mark
	Age    time.Duration
	Writer Writer
}

// Writer is the Redis server that wrote a mark. If it is another, Redis has
// restarted or failed over since, and may have forgotten a later mark.
type Writer string

// The writers after which no later mark is known to be missing.
const (
	ThisServer    Writer = "this"
	UnknownServer Writer = "unknown" // scripts may not call INFO
)

// SeemsCurrent reports whether nothing shows that Redis has forgotten a later mark.
func (m LaneMark) SeemsCurrent() bool { return m.Writer == ThisServer || m.Writer == UnknownServer }

// Marks reads every lane's mark.
func (s Shards) Marks(ctx context.Context) (marks [Lanes]LaneMark, err error) {
	replies, err := s.runEach(ctx, markRead, Lanes, func(lane int) ([]string, []any) {
		return []string{Lane(lane).mark(), Lane(lane).owner()}, []any{s.rdb.Installation}
	})
	if err != nil {
		return marks, fmt.Errorf("read the lanes' marks: %w", err)
	}
	for lane, r := range replies {
		if len(r) > 0 {
			marks[lane] = LaneMark{
				Mark: Mark{Era: atoi(r[0]), Position: atoi(r[1]), IDFloor: atoi(r[2]), Server: r[3]},
				Age:  time.Duration(atoi(r[4])) * time.Millisecond, Writer: Writer(r[5]),
			}
		}
	}
	return marks, nil
}

// WriteMark tells lanes how far the ledger has come. A lane that has seen further in the same era keeps its position.
func (s Shards) WriteMark(ctx context.Context, m Mark, lanes ...Lane) error {
	replies, err := s.runEach(ctx, markWrite, len(lanes), func(i int) ([]string, []any) {
		return []string{lanes[i].mark(), lanes[i].owner()}, []any{s.rdb.Installation, m.Era, m.Position, m.IDFloor, m.Server}
	})
	if err != nil {
		return fmt.Errorf("write the ledger's mark: %w", err)
	}
	for _, reply := range replies {
		if reply[0] != "noted" {
			return ErrSuperseded
		}
	}
	return nil
}
