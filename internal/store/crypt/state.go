package crypt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

const selectState = `SELECT id FROM code_keys ORDER BY current DESC, id`

// State says which keys a database is under.
type State struct {
	*Ring
	// InUse has every key that a stored value may be under. The first is the current key, under which new values are stored.
	InUse []Key
}

// Current returns the key under which new values are stored.
func (s State) Current() Key { return s.InUse[0] }

// HasPlain reports whether some values may be stored as plain text.
func (s State) HasPlain() bool { return slices.ContainsFunc(s.InUse, Key.Plain) }

// Sealed reports whether nothing is left for a [Sealer] to do.
func (s State) Sealed() bool { return len(s.InUse) == 1 && s.Current().id == s.First().id }

// Covers reports whether what was prepared in this state can be stored in a later one.
func (s State) Covers(later State) bool {
	unknown := func(k Key) bool { return !slices.ContainsFunc(s.InUse, func(own Key) bool { return own.id == k.id }) }
	return s.Current().id == later.Current().id && !slices.ContainsFunc(later.InUse, unknown)
}

// Read returns the database's state, or ErrLacksKey. The connection's ring remembers the outcome for its searches.
func Read(ctx context.Context, db store.Querier) (State, error) {
	rows, _ := db.Query(ctx, selectState)
	return scanState(rows)
}

// Pin is Read for a transaction that stores sealed values. The current key cannot change until the transaction ends.
func Pin(ctx context.Context, tx pgx.Tx) (s State, err error) {
	var batch pgx.Batch
	batch.Queue(`SELECT pg_advisory_xact_lock_shared($1, $2)`, store.AdvisoryKeys, currentLock)
	batch.Queue(selectState).Query(func(rows pgx.Rows) error {
		s, err = scanState(rows)
		return err
	})
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return s, err
	}
	return s, nil
}

func scanState(rows pgx.Rows) (s State, err error) {
	ids, err := Collect(rows, func(r *Ring, row pgx.CollectableRow) (string, error) {
		s.Ring = r
		return pgx.RowTo[string](row)
	})
	if err != nil {
		return s, fmt.Errorf("read which keys the database is under: %w", err)
	}
	if len(ids) == 0 {
		return s, errors.New("the table code_keys is empty; if a dump is being loaded, wait for its end")
	}
	for _, id := range ids {
		key, found := s.find(id)
		if !found {
			err = s.lacks(id)
		}
		s.InUse = append(s.InUse, key)
	}
	if s.Ring != &keyless { // that one serves connections to any database
		s.seen.Store(&sighting{plain: s.HasPlain(), lack: err})
	}
	return s, err
}

// Check refuses a database that is under a key which the connections lack. It writes nothing, and accepts a database that is not migrated yet.
func Check(ctx context.Context, db store.Querier) error {
	if _, err := Read(ctx, db); store.SQLState(err) != store.UndefinedTable {
		return err
	}
	return nil
}
