package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// epochSize is how many tokens an epoch has; lock_acquire.lua knows it too.
	epochSize    = 1_000_000_000
	epochTimeout = 5 * time.Second
)

// drawEpoch returns a token that is greater than every one given out so far, whatever Redis remembers.
func drawEpoch(ctx context.Context, db *pgxpool.Pool) (token int64, err error) {
	// The fences are ahead of the epoch if the database was restored while Redis counted on.
	err = db.QueryRow(ctx, `
		UPDATE lock_epoch SET epoch = 1 + greatest(epoch, (SELECT max(token) / $1 FROM lock_fences))
		RETURNING epoch * $1`, epochSize).Scan(&token)
	if err != nil {
		return 0, fmt.Errorf("draw a token epoch: %w", err)
	}
	return token, nil
}

// startEpoch moves a server's token counter past every token ever given out.
// It is needed when the server is new, restarted, promoted or wiped.
func (s *server) startEpoch(ctx context.Context, challenge string) error {
	ctx, cancel := context.WithTimeout(ctx, epochTimeout)
	defer cancel()
	token, err := drawEpoch(ctx, s.db)
	if err != nil {
		return err
	}
	return s.run(ctx, s.shared, epochScript, []string{counterKey}, challenge, token).err
}

// Fence shuts out every earlier holder: it waits for their guarded transactions
// to end, and makes further ones fail. A writer calls it once, before it reads
// or writes what the lock protects. It returns [ErrLost] if a later writer has
// fenced already.
//
// It gives the grant a new token from PostgreSQL, since the counter in Redis may have gone back unnoticed.
func (g *Grant) Fence(ctx context.Context) error {
	if g.mode != Write {
		return fmt.Errorf("fence %q: only a write grant can fence", g.name)
	}
	return g.checkFence(func() (fence int64, err error) {
		if err := g.renewToken(ctx); err != nil {
			return 0, err
		}
		err = g.locker.config.DB.QueryRow(ctx, `
			INSERT INTO lock_fences (name, token) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET token = greatest(lock_fences.token, excluded.token)
			RETURNING token`, g.name, g.Token()).Scan(&fence)
		return fence, err
	})
}

// renewToken draws a token, and then makes sure that the grant still stands: so whoever gets the lock next draws a greater one.
func (g *Grant) renewToken(ctx context.Context) error {
	token, err := drawEpoch(ctx, g.locker.config.DB)
	if err != nil {
		return err
	}
	switch vote := g.extend(ctx, 0, token); {
	case vote.blocks(vote.count(lost)):
		g.end(ErrLost)
		return ErrLost
	case !vote.won():
		return vote.unavailable()
	}
	// A re-entry may have fenced meanwhile, with a greater token.
	for old := g.Token(); old < token && !g.token.CompareAndSwap(old, token); {
		old = g.Token()
	}
	return nil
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
		if err == nil && fence > g.Token() {
			g.fencedAt.Store(fence)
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
