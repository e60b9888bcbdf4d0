package notify

import (
	"context"

	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store"
)

// replayReach is how many rows of the feed a stream may be behind and still resume.
const replayReach = 8192

// resumption is a stream that wants what it missed.
type resumption struct {
	user string
	from Cursor
}

// replay finds what each stream missed. When an instance stops, all its streams
// come back at once, so one scan of the feed serves them together.
func replay(ctx context.Context, db store.Querier, streams []resumption) ([][]Event, error) {
	oldest, head, err := feed.Reach(ctx, db)
	if err != nil {
		return nil, err
	}
	reset := []Event{{ID: beyond(head), Reset: true}}
	missed := make([][]Event, len(streams))
	byUser := make(map[string][]int)
	scanned := head
	for i, s := range streams {
		if s.from.Row < max(oldest, head-replayReach) || s.from.Row > head+1 {
			missed[i] = reset
		} else {
			byUser[s.user] = append(byUser[s.user], i)
			scanned = min(scanned, s.from.Row-1)
		}
	}
	err = scan(ctx, db, scanned, head, func(row feed.Row) {
		for theirs, e := range eventsIn(row, byUser) {
			for _, i := range theirs {
				if streams[i].from.before(e.ID) && len(missed[i]) <= maxBacklog {
					missed[i] = append(missed[i], e)
				}
			}
		}
	})
	for i := range missed {
		if len(missed[i]) > maxBacklog {
			missed[i] = reset
		}
	}
	return missed, err
}

// scan visits the rows after one position, up to another.
func scan(ctx context.Context, db store.Querier, after, last int64, visit func(feed.Row)) error {
	for after < last {
		rows, err := feed.Read(ctx, db, after)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			after = row.Position
			if after <= last {
				visit(row)
			}
		}
	}
	return nil
}
