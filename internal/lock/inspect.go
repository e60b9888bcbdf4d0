package lock

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

const (
	maxListed = 1000 // locks, on each server
	scanStep  = 1000
)

// Info describes what one owner holds of one side of a lock.
type Info struct {
	Name      string    `json:"name"`
	Mode      Mode      `json:"mode" enum:"read,write"`
	Owner     string    `json:"owner"`
	Label     string    `json:"label"`
	Count     int       `json:"count" doc:"1, and one more for each re-entry"`
	Token     string    `json:"token" doc:"the fencing token"`
	ExpiresAt time.Time `json:"expires_at" doc:"unless it is renewed"`
}

// List returns the current grants, ordered by name, of up to 1000 locks.
func (l *Locker) List(ctx context.Context) ([]Info, error) {
	grants, err := l.survey(ctx, (*server).allHolds)
	if err != nil {
		return nil, fmt.Errorf("list locks: %w", err)
	}
	sorted := slices.SortedFunc(maps.Values(grants), func(a, b Info) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Owner, b.Owner),
			cmp.Compare(a.Mode, b.Mode), b.ExpiresAt.Compare(a.ExpiresAt))
	})
	list := []Info{}
	for _, h := range sorted {
		if last := len(list) - 1; last >= 0 && list[last].Owner == h.Owner && list[last].Mode == h.Mode {
			list[last].Count++
		} else {
			list = append(list, h)
		}
	}
	return list, nil
}

// ForceUnlock ends the current grants of a lock, whoever has them, and refuses
// with not_found if there are none. Their holders learn of it a moment after
// the lock is free, so only the fence keeps their writes out.
func (l *Locker) ForceUnlock(ctx context.Context, name string) error {
	if err := validateName(name); err != nil {
		return err
	}
	// Grants are removed by id, so that a resent command spares their successors.
	grants, err := l.survey(ctx, func(s *server, ctx context.Context) (map[string]Info, error) { return s.holdsOf(ctx, name) })
	if err != nil {
		return fmt.Errorf("force lock %q: %w", name, err)
	}
	if len(grants) == 0 {
		return problem.New(problem.NotFound, "nobody holds the lock %q", name)
	}
	vote := l.poll(ctx, true, func(ctx context.Context, _ int, s *server) reply {
		for id := range grants {
			if answer := s.release(ctx, name, id, "", 0); answer.err != nil {
				return answer
			}
		}
		return outcome(s.reserved.Publish(ctx, forcedChannel, "").Err())
	})
	if !vote.won() {
		return fmt.Errorf("force lock %q: %w", name, vote.unavailable())
	}
	return nil
}

// survey merges the grants, by id, that a majority of the servers report. That
// includes every grant that was made, since majorities overlap.
func (l *Locker) survey(ctx context.Context, read func(*server, context.Context) (map[string]Info, error)) (map[string]Info, error) {
	var mu sync.Mutex
	merged := make(map[string]Info)
	vote := l.poll(ctx, true, func(ctx context.Context, _ int, s *server) reply {
		grants, err := read(s, ctx)
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(merged, grants)
		return outcome(err)
	})
	if !vote.won() {
		return nil, vote.unavailable()
	}
	mu.Lock()
	defer mu.Unlock()
	return maps.Clone(merged), nil
}

func outcome(err error) reply {
	if err != nil {
		return reply{err: err}
	}
	return reply{verdict: granted}
}

func (s *server) allHolds(ctx context.Context) (map[string]Info, error) {
	primary, err := s.shared.Primary(ctx, counterKey)
	if err != nil {
		return nil, err
	}
	all := make(map[string]Info)
	var keys []string
	for cursor, more := uint64(0), true; more && len(keys) < maxListed; more = cursor != 0 {
		var page []string
		page, cursor, err = store.Scan(ctx, primary, cursor, lockPrefix+"*", scanStep).Result()
		if err != nil {
			s.shared.Rediscover(ctx)
			return nil, err
		}
		keys = append(keys, page...)
	}
	for _, key := range keys[:min(len(keys), maxListed)] {
		grants, err := s.holdsOf(ctx, strings.TrimPrefix(key, lockPrefix))
		if err != nil {
			return nil, err
		}
		maps.Copy(all, grants)
	}
	return all, nil
}

func (s *server) holdsOf(ctx context.Context, name string) (map[string]Info, error) {
	rows, err := inspectScript.Run(ctx, s.shared, []string{lockPrefix + name}).StringSlice()
	if err != nil {
		return nil, err
	}
	grants := make(map[string]Info)
	for row := range slices.Chunk(rows, 6) {
		expiry, err := strconv.ParseInt(row[2], 10, 64)
		if err != nil {
			return nil, fmt.Errorf("read the expiry of a grant: %w", err)
		}
		grants[row[0]] = Info{
			Name: name, Mode: Mode(row[1]), ExpiresAt: time.UnixMilli(expiry).UTC(),
			Token: row[3], Owner: row[4], Label: row[5], Count: 1,
		}
	}
	return grants, nil
}
