package claim

import (
	"context"
	"time"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

const (
	// standInAfter is how long a lane may stand still while claims wait, before this process drains it.
	standInAfter = 50 * time.Millisecond
	watchRest    = 20 * time.Millisecond
)

// watch goes on for as long as anybody waits, or a claim that was answered as pending may still be queued.
func (ws *Waiters) watch(ctx context.Context) (more bool, err error) {
	return loop.Sleep(ctx, watchRest) && ws.tendLanes(time.Now()), nil
}

// tendLanes stands in for a worker that is away, and for hints that were lost. It reports whether any lane is in use.
func (ws *Waiters) tendLanes(now time.Time) (busy bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for lane := range stock.Lane(stock.Lanes) {
		l := &ws.lanes[lane]
		if ws.down || len(l.waiting) == 0 && !l.owed {
			continue
		}
		busy = true
		if now.Sub(l.moved) >= standInAfter {
			l.moved = now
			ws.drains.Ask(lane)
			ws.markDue(l, ledger.Latest.At)
		}
		for _, w := range l.waiting {
			if w.until.Before(now) { // it gets a last look
				w.due = true
				ws.toLook.Raise()
			}
		}
	}
	return busy
}

// drain goes on until the lane's queue is empty, or another process is draining it.
func (ws *Waiters) drain(ctx context.Context, lane stock.Lane) error {
	ws.mu.Lock()
	owed := ws.lanes[lane].owed
	ws.lanes[lane].owed = false
	ws.mu.Unlock()

	empty, err := ws.Drainer.DrainAll(ctx, lane)

	ws.mu.Lock()
	defer ws.mu.Unlock()
	if l := &ws.lanes[lane]; empty {
		ws.markDue(l, ledger.Latest.At)
	} else if owed {
		l.owed = true
		ws.toWatch.Raise()
	}
	return err
}
