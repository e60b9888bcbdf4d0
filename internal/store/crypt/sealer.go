package crypt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/store"
)

// The second keys of the advisory locks in the class store.AdvisoryKeys.
const (
	currentLock = 0 // whoever stores sealed values shares it, and a change of the current key has it alone
	sealerLock  = 1 // one sealer runs at a time
)

const switchRest = 20 * time.Millisecond

// Part is a kind of stored value that a [Sealer] moves to the current key.
type Part interface {
	fmt.Stringer
	// Count returns how many values are not under a key yet.
	Count(ctx context.Context, db store.Querier, to Key) (int64, error)
	// Move seals a bounded number of those anew. It moves none only if none is left after the cursor.
	Move(ctx context.Context, tx pgx.Tx, s State, after Cursor) (moved int, last Cursor, err error)
}

// Cursor is a Part's place in its table. The zero Cursor comes before every row.
type Cursor struct {
	Text   string
	Number int64
}

// Sealer moves a database to the first key of its connections' ring, while programs that have this key go on using the database.
//
// It makes the key the current one, so that nothing new is stored under another. It then moves the stored values in short
// transactions, and only after the last of them strikes the other keys off. Wherever it is cut off, it can be run again.
type Sealer struct {
	DB    *pgxpool.Pool
	Parts []Part
	// Ready returns an error if a program runs that lacks the key.
	Ready func(ctx context.Context, id string) error
	// Progress is told before and after each step. It may be nil.
	Progress func(part string, moved, of int64)
}

// Switch only makes the key the current one.
func (s Sealer) Switch(ctx context.Context) error {
	return s.alone(ctx, func(conn *pgx.Conn) error { return s.makeCurrent(ctx, conn) })
}

// Run does all that is left to do.
func (s Sealer) Run(ctx context.Context) error {
	return s.alone(ctx, func(conn *pgx.Conn) error {
		if err := s.makeCurrent(ctx, conn); err != nil {
			return err
		}
		for _, part := range s.Parts {
			if err := s.move(ctx, conn, part); err != nil {
				return fmt.Errorf("seal %s: %w", part, err)
			}
		}
		if _, err := conn.Exec(ctx, `DELETE FROM code_keys WHERE NOT current`); err != nil {
			return fmt.Errorf("strike off the earlier keys: %w", err)
		}
		return Check(ctx, conn) // from now on the ring searches for no plain text
	})
}

func (s Sealer) alone(ctx context.Context, work func(*pgx.Conn) error) error {
	return store.WithSession(ctx, s.DB, func(conn *pgx.Conn) error {
		defer conn.Close(context.WithoutCancel(ctx)) // which gives the lock back
		_, err := conn.Exec(ctx, `SELECT pg_advisory_lock($1, $2)`, store.AdvisoryKeys, sealerLock)
		if store.SQLState(err) == store.LockNotAvailable {
			return errors.New("another `doorbuster seal` is running on this database; wait for it to end")
		}
		if err != nil {
			return fmt.Errorf("wait for the turn to seal: %w", err)
		}
		return work(conn)
	})
}

// makeCurrent waits for the transactions that store values under the key before. It never queues for their lock, since everybody
// else would then wait behind it for as long as an upload takes.
func (s Sealer) makeCurrent(ctx context.Context, conn *pgx.Conn) error {
	for {
		state, err := Read(ctx, conn)
		if err != nil {
			return err
		}
		id := state.First().id
		if id == state.Current().id {
			return nil
		}
		if err := s.Ready(ctx, id); err != nil {
			return err
		}
		if err := store.Tx(ctx, conn, func(tx pgx.Tx) error { return trySwitch(ctx, tx, id) }); err != nil {
			return fmt.Errorf("make %s the current key: %w", id, err)
		}
		if !loop.Sleep(ctx, switchRest) {
			return ctx.Err()
		}
	}
}

func trySwitch(ctx context.Context, tx pgx.Tx, id string) error {
	var free bool
	if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock($1, $2)`, store.AdvisoryKeys, currentLock).Scan(&free); err != nil || !free {
		return err
	}
	var batch pgx.Batch
	batch.Queue(`UPDATE code_keys SET current = false`)
	batch.Queue(`INSERT INTO code_keys VALUES ($1, true) ON CONFLICT (id) DO UPDATE SET current = true`, id)
	return tx.SendBatch(ctx, &batch).Close()
}

func (s Sealer) move(ctx context.Context, conn *pgx.Conn, part Part) error {
	state, err := Read(ctx, conn)
	if err != nil {
		return err
	}
	var done, total int64
	err = longTx(ctx, conn, func(tx pgx.Tx) (err error) {
		total, err = part.Count(ctx, tx, state.Current())
		return err
	})
	if err != nil || total == 0 {
		return err
	}
	for after := (Cursor{}); ; {
		if s.Progress != nil {
			s.Progress(part.String(), done, total)
		}
		var moved int
		var last Cursor
		err := longTx(ctx, conn, func(tx pgx.Tx) (err error) {
			moved, last, err = part.Move(ctx, tx, state, after)
			return err
		})
		if err != nil || moved == 0 {
			return err
		}
		done, after = done+int64(moved), last
		crashpoint.Reach("seal.moved")
	}
}

// longTx is for statements that may have to pass over millions of rows.
func longTx(ctx context.Context, conn *pgx.Conn, fn func(pgx.Tx) error) error {
	return store.Tx(ctx, conn, func(tx pgx.Tx) error {
		if err := store.AllowLongStatements(ctx, tx); err != nil {
			return err
		}
		return fn(tx)
	})
}
