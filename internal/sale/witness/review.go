package witness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

const (
	reviewTimeout = 30 * time.Second
	// A win that the feed has not told of for staleTicks is looked up. Those and hand-ins go maxLookUps at a time.
	staleTicks     = 2
	maxLookUps     = 2000
	inspectTimeout = time.Second
	// A witness that stops gives its queues settleTimeout to drain, and hands in the rest.
	settleTimeout = 2 * time.Second
	leaveTimeout  = 5 * time.Second
)

// Reviews returns the loop that hands in what the witness holds of generations that are
// ending, which answers the roll call, and looks for wins that Redis has lost unnoticed.
func (w *Witness) Reviews(called <-chan struct{}) loop.Loop {
	return loop.Loop{Name: "review claims", Every: tickLength, Wake: called, Pass: w.review}
}

func (w *Witness) review(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	// The call is read first: whoever made it had marked their coupon before.
	call, err := lastCall(ctx, w.DB)
	if err != nil {
		return false, err
	}
	w.mu.Lock()
	dockets, unmarked := w.all(), w.unmarked
	w.mu.Unlock()
	if err := w.handInEnded(ctx, dockets); err != nil {
		return false, err
	}
	w.answer(call, unmarked)
	return w.lookUpStale(ctx, dockets)
}

// answer stays silent if a win has been acknowledged without a mark since the dockets were looked at.
func (w *Witness) answer(call, unmarked int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if call != w.answered && unmarked == w.unmarked {
		crashpoint.Reach("witness.answering")
		w.answered = call
		w.reportDue.Raise()
	}
}

func (w *Witness) handInEnded(ctx context.Context, dockets []*docket) error {
	if len(dockets) == 0 {
		return nil
	}
	coupons := make([]string, len(dockets))
	for i, d := range dockets {
		coupons[i] = d.coupon
	}
	layouts, err := oplog.ReadAll(ctx, w.DB, coupons)
	if err != nil {
		return err
	}
	for _, d := range dockets {
		layout := layouts[d.coupon]
		if layout.Generation == d.generation && !layout.Suspect {
			continue
		}
		handedIn, err := w.handIn(ctx, d)
		if err != nil {
			return err
		}
		if handedIn || layout.Suspect {
			w.Repair(d.coupon)
		}
	}
	return nil
}

// handIn ends a docket, and gives PostgreSQL those of its wins that it lacks, a step at a time.
func (w *Witness) handIn(ctx context.Context, d *docket) (handedIn bool, err error) {
	for wins := w.end(d); len(wins) > 0; wins = w.end(d) {
		missing, err := ledger.Unrecorded(ctx, w.DB, wins)
		if err == nil && len(missing) > 0 {
			crashpoint.Reach("witness.ended")
			err = ledger.HandIn(ctx, w.DB, missing)
			crashpoint.Reach("witness.handed_in")
		}
		if err != nil {
			return handedIn, err
		}
		w.releaseAllBut(wins, nil)
		handedIn = handedIn || len(missing) > 0
	}
	return handedIn, nil
}

// end stops a docket from acknowledging, and returns some of its wins.
func (w *Witness) end(d *docket) []stock.Win {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !d.ended {
		d.ended, d.trails, d.sent = true, nil, w.tick(time.Now())
	}
	if len(d.wins) == 0 {
		d.wins, d.urgent = nil, d.stored // the mark goes with the answer
	}
	return d.sample(maxLookUps, math.MaxInt64)
}

// sample returns those of up to n wins that have been held since before a time.
func (d *docket) sample(n int, before tick) (wins []stock.Win) {
	for _, win := range d.wins {
		if n == 0 {
			break
		}
		n--
		if win.since < before {
			wins = append(wins, win.Win)
		}
	}
	return wins
}

// lookUpStale lets go of wins that were recorded before they were held. One that
// is in neither the queue nor the ledger was lost, so its generation must end.
func (w *Witness) lookUpStale(ctx context.Context, dockets []*docket) (more bool, err error) {
	var stale []stock.Win
	w.mu.Lock()
	for _, d := range dockets {
		stale = append(stale, d.sample(maxLookUps-len(stale), w.tick(time.Now())-staleTicks)...)
	}
	w.mu.Unlock()
	if len(stale) == 0 {
		return false, nil
	}
	drained := w.drainedShards(ctx, stale) // before the ledger is read, as entries leave the queue after their commit
	missing, err := ledger.Unrecorded(ctx, w.DB, stale)
	if err != nil {
		return false, err
	}
	w.releaseAllBut(stale, missing)
	for _, win := range missing {
		if drained[win.Shard] {
			delete(drained, win.Shard)
			more = true
			err = errors.Join(err, oplog.Suspect(ctx, w.DB, win.Shard.Coupon, win.Generation))
		}
	}
	return more || len(stale)-len(missing) > maxLookUps/2, err
}

// drainedShards returns those of the wins' shards that are known to have nothing queued.
func (w *Witness) drainedShards(ctx context.Context, wins []stock.Win) map[stock.Shard]bool {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	drained := make(map[stock.Shard]bool)
	for _, win := range wins {
		drained[win.Shard] = false
	}
	shards := slices.Collect(maps.Keys(drained))
	states, _ := w.Shards.Inspect(ctx, shards) // a Redis that is down has lost nothing yet
	for i, state := range states {
		drained[shards[i]] = state.Queued == 0
	}
	return drained
}

func (w *Witness) releaseAllBut(wins, kept []stock.Win) {
	keep := make(map[int64]bool, len(kept))
	for _, win := range kept {
		keep[win.ID] = true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, win := range wins {
		if keep[win.ID] {
			continue
		}
		for _, d := range w.dockets[win.Shard.Coupon] {
			w.release(d, win.ID)
		}
	}
}

// Leave sees all that the witness holds into PostgreSQL, and takes it off the roll
// with its marks. Call it once nothing else uses the witness. If it fails, the
// witness counts as one that has died.
func (w *Witness) Leave(ctx context.Context) error {
	var shards []stock.Shard
	for _, d := range w.all() {
		for _, win := range d.wins {
			if !slices.Contains(shards, win.Shard) {
				shards = append(shards, win.Shard)
			}
		}
	}
	settling, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	_ = w.Drainer.Settle(settling, shards) // it only saves the coupons a reconcile

	// About as long again for each 100,000 claims.
	ctx, cancel = context.WithTimeout(ctx, leaveTimeout*time.Duration(1+w.held.Load()/100_000))
	defer cancel()
	for _, d := range w.all() {
		if _, err := w.handIn(ctx, d); err != nil {
			return err
		}
	}
	if _, err := w.DB.Exec(ctx, `DELETE FROM witnesses WHERE id = $1`, w.ID); err != nil {
		return fmt.Errorf("sign out as a witness: %w", err)
	}
	return nil
}
