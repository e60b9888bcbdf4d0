package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// epochSize is how many tokens an epoch has; lock_acquire.lua knows it too.
	epochSize    = 1_000_000_000
	epochTimeout = 5 * time.Second
)

// startEpoch moves a server's token counter past every token ever given out.
// It is needed when the server is new, restarted, promoted or wiped.
func (s *server) startEpoch(ctx context.Context, challenge string) error {
	ctx, cancel := context.WithTimeout(ctx, epochTimeout)
	defer cancel()
	// The fences are ahead of the epoch if the database was restored while Redis counted on.
	var epoch int64
	err := s.db.QueryRow(ctx, `
		UPDATE lock_epoch SET epoch = 1 + greatest(epoch, (SELECT max(token) / $1 FROM lock_fences))
		RETURNING epoch`, epochSize).Scan(&epoch)
	if err != nil {
		return fmt.Errorf("draw a token epoch: %w", err)
	}
	return s.run(ctx, s.shared, epochScript, []string{counterKey}, challenge, epoch*epochSize).err
}

// Fence shuts out every earlier holder: it waits for their guarded transactions
// to end, and makes further ones fail. A writer calls it once, before it reads
// or writes what the lock protects. It returns [ErrLost] if a later writer has
// fenced already.
func (g *Grant) Fence(ctx context.Context) error {
	if g.mode != Write {
		return fmt.Errorf("fence %q: only a write grant can fence", g.name)
	}
	return g.checkFence(func() (fence int64, err error) {
		err = g.locker.config.DB.QueryRow(ctx, `
			INSERT INTO lock_fences (name, token) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET token = greatest(lock_fences.token, excluded.token)
			RETURNING token`, g.name, g.token).Scan(&fence)
		return fence, err
	})
}

// Guard returns [ErrLost] if the grant has ended or a later writer has fenced.
// Otherwise no writer can fence until tx ends. It makes no call to Redis.
func (g *Grant) Guard(ctx context.Context, tx pgx.Tx) error {
	const share = `SELECT token FROM lock_fences WHERE name = $1 FOR SHARE`
	return g.checkFence(func() (fence int64, err error) {
		err = tx.QueryRow(ctx, share, g.name).Scan(&fence)
		if !errors.Is(err, pgx.ErrNoRows) {
			return fence, err
		}
		// Without a row there would be nothing for the first writer to wait on.
		_, err = tx.Exec(ctx, `INSERT INTO lock_fences (name, token) VALUES ($1, 0) ON CONFLICT DO NOTHING`, g.name)
		if err != nil {
			return 0, err
		}
		err = tx.QueryRow(ctx, share, g.name).Scan(&fence)
		return fence, err
	})
}

func (g *Grant) checkFence(read func() (int64, error)) error {
	var err error
	if g.err() == nil {
		var fence int64
		fence, err = read()
		if err == nil && fence > g.token {
			g.end(ErrLost)
		}
	}
	if g.err() != nil {
		err = ErrLost // also the real cause, if the query was cancelled by it
	}
	if err != nil {
		return fmt.Errorf("fence of lock %q: %w", g.name, err)
	}
	return nil
}
