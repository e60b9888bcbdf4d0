package once

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// Earlier is what was asked before under some requests' keys. It maps a key to its content.
type Earlier map[string][]byte

// QueueRecall is Recall for the requests of one transaction. The result is filled in when the batch is sent.
func QueueRecall(batch *pgx.Batch, requests []Request) Earlier {
	var keys [][]byte
	for _, r := range requests {
		if r.key != nil {
			keys = append(keys, r.key)
		}
	}
	earlier := make(Earlier)
	if keys == nil {
		return earlier
	}
	batch.Queue(`SELECT key, content FROM requests WHERE key = ANY($1)`, keys).Query(func(rows pgx.Rows) error {
		var key, content []byte
		_, err := pgx.ForEachRow(rows, []any{&key, &content}, func() error {
			earlier[string(key)] = bytes.Clone(content)
			return nil
		})
		return err
	})
	return earlier
}

// Notes collects the requests that one transaction carries out. Each is answered by an id.
type Notes struct {
	known          Earlier
	keys, contents [][]byte
	answers        []int64
}

// NewNotes returns empty notes, which know of the earlier requests.
func NewNotes(earlier Earlier) *Notes { return &Notes{known: maps.Clone(earlier)} }

// Repeats reports whether the request was carried out before, in this transaction or an earlier one.
func (n *Notes) Repeats(r Request) (bool, error) {
	content, known := n.known[string(r.key)]
	if known && !bytes.Equal(content, r.content) {
		return false, ErrReused
	}
	return known, nil
}

// Add notes that the request is carried out.
func (n *Notes) Add(r Request, answer int64) {
	if r.key != nil {
		n.known[string(r.key)] = r.content
		n.keys, n.contents, n.answers = append(n.keys, r.key), append(n.contents, r.content), append(n.answers, answer)
	}
}

// Store records the notes. It fails with ErrRepeat if a copy of any of the requests has committed meanwhile.
func (n *Notes) Store(ctx context.Context, tx pgx.Tx) error {
	if n.keys == nil {
		return nil
	}
	tag, err := tx.Exec(ctx, `INSERT INTO requests (key, content, answer)
		SELECT key, content, to_json(answer) FROM unnest($1::bytea[], $2::bytea[], $3::bigint[]) AS r (key, content, answer)
		ORDER BY key ON CONFLICT DO NOTHING`, n.keys, n.contents, n.answers)
	if err != nil {
		return fmt.Errorf("note requests: %w", err)
	}
	if tag.RowsAffected() < int64(len(n.keys)) {
		return ErrRepeat
	}
	return nil
}

// Begin is for changes that take several transactions, and notes their requests ahead of them. Every request must have a key. For each
// repeat, Begin returns when the first copy came, and for the other requests zero.
func Begin(ctx context.Context, db store.Querier, requests []Request) (firsts []time.Time, err error) {
	keys, contents := make([][]byte, len(requests)), make([][]byte, len(requests))
	for i, r := range requests {
		keys[i], contents[i] = r.key, r.content
	}
	noted, came := make(map[string]time.Time), make(map[string]time.Time)
	var batch pgx.Batch
	batch.Queue(`INSERT INTO requests (key, content, answer) SELECT key, content, 'true' FROM unnest($1::bytea[], $2::bytea[]) AS r (key, content)
		ORDER BY key ON CONFLICT DO NOTHING RETURNING key, at`, keys, contents).Query(readTimes(noted))
	batch.Queue(`SELECT key, at FROM requests WHERE key = ANY($1)`, keys).Query(readTimes(came))
	if err := db.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("note requests: %w", err)
	}
	firsts = make([]time.Time, len(requests))
	for i, key := range keys {
		if _, isNew := noted[string(key)]; isNew {
			delete(noted, string(key)) // a further copy among these requests is a repeat
		} else {
			firsts[i] = came[string(key)]
		}
	}
	return firsts, nil
}

func readTimes(byKey map[string]time.Time) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var key []byte
		var at time.Time
		_, err := pgx.ForEachRow(rows, []any{&key, &at}, func() error {
			byKey[string(key)] = at
			return nil
		})
		return err
	}
}
