package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const settleRest = 5 * time.Millisecond

// Settle returns once every item that was in the lanes of these shards is in
// the ledger. It drains them itself, so it needs no worker.
func (d *Drainer) Settle(ctx context.Context, shards []stock.Shard) error {
	var settled [stock.Lanes]bool
	for _, shard := range shards {
		if lane := shard.Lane(); !settled[lane] {
			if err := d.settle(ctx, lane); err != nil {
				return fmt.Errorf("settle %s: %w", lane.Queue(), err)
			}
			settled[lane] = true
		}
	}
	return nil
}

func (d *Drainer) settle(ctx context.Context, lane stock.Lane) error {
	token := rand.Text()
	for queued := false; ; {
		// Push a barrier at the start, and again if the queue is empty but the barrier was never recorded, which
		// means that Redis has lost it.
		if !queued {
			if err := d.queues.PushBarrier(ctx, lane, token); err != nil {
				return err
			}
		}
		var err error
		queued, err = d.drain(ctx, lane)
		if errors.Is(err, errLaneBusy) {
			loop.Sleep(ctx, settleRest)
		} else if err != nil {
			return err
		}
		passed, err := d.db.Exec(ctx, `DELETE FROM barriers WHERE token = $1`, token)
		if err != nil || passed.RowsAffected() > 0 {
			return err
		}
	}
}

const passBarrier = `INSERT INTO barriers (token) VALUES ($1) ON CONFLICT DO NOTHING`

// PruneBarriers forgets the barriers whose waiters have gone.
func PruneBarriers(ctx context.Context, db store.Querier) error {
	if _, err := db.Exec(ctx, `DELETE FROM barriers WHERE created_at < now() - interval '1 hour'`); err != nil {
		return fmt.Errorf("prune barriers: %w", err)
	}
	return nil
}
