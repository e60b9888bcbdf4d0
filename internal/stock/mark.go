package stock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"doorbuster/lua"
)

// ErrSuperseded means that a mark was not written, because Redis already has the mark of a later era.
var ErrSuperseded = errors.New("another PostgreSQL server has kept the ledger since")

var (
	markRead  = lua.Script("mark_read")
	markWrite = lua.Script("mark_write")
)

// Mark records how far the ledger had come at some moment. Each lane keeps the latest mark that it was given, so that a database which
// has lost changes can be recognised.
type Mark struct {
	Era      int64
	Position int64  // the position of the feed's newest row
	IDFloor  int64  // how far the ids have been moved ahead
	Server   string // the PostgreSQL server of that era
}

// LaneMark is a mark as a lane has it. It is zero if the lane has none.
type LaneMark struct {
	Mark
	Age    time.Duration
	Writer Writer
}

// Writer says which Redis server wrote a mark. If that was not the present server, Redis has restarted or failed
// over since, and may have lost a later mark.
type Writer string

// With either of these writers, nothing suggests that a later mark was lost.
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

// WriteMark stores a mark in the given lanes. A lane that has a later position of the same era keeps that position.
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
