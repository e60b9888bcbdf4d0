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

// Erase replaces a user by their trace in every list, and a guest in every form of their address.
func (m *Mirror) Erase(ctx context.Context, user string) error {
	key, err := erasure.NewRegister(m.db).Key(ctx)
	if err != nil {
		return err
	}
	member := memberOf(user)
	// By the traces a repeat finds the copies that a crash left behind.
	traces := guestNames(member).traces(key)
	lists, err := listsWith(ctx, m.db, append(traces[:], member)...)
	if err != nil {
		return err
	}
	leaving, err := spellingsOf(ctx, m.db, user)
	if err != nil {
		return err
	}
	for _, list := range lists {
		leaving = append(leaving, spelling{list, member})
	}
	for _, s := range leaving {
		if err := m.locked(ctx, s.List, func(ctx context.Context) error { return m.swap(ctx, key, s.List, s.Member) }); err != nil {
			return fmt.Errorf("take a user out of list %s: %w", s.List, err)
		}
		if err := m.Sync(ctx, s.List); err != nil {
			return err
		}
	}
	return nil
}

// swap changes a member of a list for their trace, and does the same in its copy if that was current. A spelling also leaves
// a trace of its mailbox, which keeps the guest out. A Redis that forgets this has an older version, and is loaded again.
func (m *Mirror) swap(ctx context.Context, key erasure.Key, list, member string) error {
	var mailbox string
	if err := m.db.QueryRow(ctx, `SELECT coalesce(nullif(mailbox_of($1), $1), '')`, member).Scan(&mailbox); err != nil {
		return err
	}
	leaving := []string{member}
	if mailbox != "" {
		leaving = append(leaving, mailboxPrefix+mailbox)
	}
	keys, traces, homes := []string{metaKey(list)}, []string{}, []int{}
	for _, name := range leaving {
		keys, traces, homes = append(keys, bucketKey(list, bucketOf(name))), append(traces, traceOf(key, name)), append(homes, bucketOf(name))
	}
	var before, after int64
	var spelt bool
	err := m.db.QueryRow(ctx, `
		WITH list AS (SELECT version FROM audiences WHERE id = $1 FOR NO KEY UPDATE),
		gone AS (DELETE FROM audience_members WHERE audience_id = $1 AND bucket = $2 AND user_id = $3 AND EXISTS (SELECT FROM list) RETURNING 1),
		added AS (INSERT INTO audience_members (audience_id, bucket, user_id) SELECT $1, t.* FROM gone, unnest($4::int[], $5::text[]) t ON CONFLICT DO NOTHING)
		UPDATE audiences SET size = size - 1, `+changed+` WHERE id = $1 AND EXISTS (SELECT FROM gone) RETURNING (SELECT version FROM list), version,
		EXISTS (SELECT FROM audience_members WHERE audience_id = $1 AND user_id <> $3 AND `+spells("$6")+`)`,
		list, bucketOf(member), member, homes, traces, mailbox).Scan(&before, &after, &spelt)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	args := []any{before, after, member, traces[0]}
	if mailbox != "" {
		if spelt { // another member keeps the mailbox in the list
			leaving[1] = ""
		}
		args = append(args, leaving[1], traces[1])
	}
	return swapScript.Run(ctx, m.rdb, append(keys, bucketKeys(list)...), args...).Err()
}
