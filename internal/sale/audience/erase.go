package audience

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store/erasure"
	"doorbuster/lua"
)

// An erased member leaves a trace in each list, which only none_of looks for. It starts with
// a character that no user's id has, counts toward no size, and outlasts uploads.
const (
	tracePrefix = "\x01"
	isTrace     = `starts_with(user_id, E'\x01')`
)

var swapScript = lua.Script("audience_swap")

// traceOf names the member's bucket, so that one replaces the other at a stroke however the list is loaded.
func traceOf(key erasure.Key, member string) string {
	return fmt.Sprintf("%s%03d%x", tracePrefix, bucketOf(member), key.Digest(member))
}

// Erase replaces a user by their trace in every list.
func (m *Mirror) Erase(ctx context.Context, user string) error {
	key, err := erasure.NewRegister(m.db).Key(ctx)
	if err != nil {
		return err
	}
	member := memberOf(user)
	trace := traceOf(key, member)
	lists, err := listsWith(ctx, m.db, member, trace) // by the trace a repeat finds the copies that a crash left behind
	if err != nil {
		return err
	}
	for _, list := range lists {
		if err := m.locked(ctx, list, func(ctx context.Context) error { return m.swap(ctx, list, member, trace) }); err != nil {
			return fmt.Errorf("take a user out of list %s: %w", list, err)
		}
		if err := m.Sync(ctx, list); err != nil {
			return err
		}
	}
	return nil
}

// swap changes one member of a list for another of the same bucket, and of its copy if that was current. A Redis that forgets this has an older version, and is loaded again.
func (m *Mirror) swap(ctx context.Context, list, leaving, coming string) error {
	var before, after int64
	err := m.db.QueryRow(ctx, `
		WITH list AS (SELECT version FROM audiences WHERE id = $1 FOR NO KEY UPDATE),
		gone AS (DELETE FROM audience_members WHERE audience_id = $1 AND bucket = $2 AND user_id = $3 AND EXISTS (SELECT FROM list) RETURNING 1),
		added AS (INSERT INTO audience_members (audience_id, bucket, user_id) SELECT $1, $2, $4 FROM gone ON CONFLICT DO NOTHING)
		UPDATE audiences SET size = size - 1, `+changed+` WHERE id = $1 AND EXISTS (SELECT FROM gone) RETURNING (SELECT version FROM list), version`,
		list, bucketOf(leaving), leaving, coming).Scan(&before, &after)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	keys := append([]string{metaKey(list), bucketKey(list, bucketOf(leaving))}, bucketKeys(list)...)
	return swapScript.Run(ctx, m.rdb, keys, before, after, leaving, coming).Err()
}
