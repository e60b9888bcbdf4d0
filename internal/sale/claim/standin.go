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

// watch is the pass of the loop that calls tendLanes. It asks for another pass while any request waits, or while a claim that was
// answered as pending may still be queued.
func (ws *Waiters) watch(ctx context.Context) (more bool, err error) {
	return loop.Sleep(ctx, watchRest) && ws.tendLanes(time.Now()), nil
}

// tendLanes starts a drain of each lane that has not moved for standInAfter, and has the lane's waiting claims looked up. Requests are
// thus answered even if no worker runs, or if the message about a drain was lost. It reports whether any lane still needs watching.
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
			if w.until.Before(now) { // its time is up, so look its claim up one last time
				w.due = true
				ws.toLook.Raise()
			}
		}
	}
	return busy
}

// drain drains a lane until its queue is empty, or until it finds that another process is draining the lane.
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
