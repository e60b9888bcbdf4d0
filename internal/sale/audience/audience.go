// Package audience owns the lists of users to which a coupon can be restricted.
// PostgreSQL keeps and combines them, and claims are tested against a copy in Redis.
//
// A verdict always comes from a list as it was uploaded: the one in force, or
// during a replacement the one before. Where the copy is missing, or older than the
// coupon's terms allow, there is no verdict, so that a lost list never reads as an empty one.
package audience

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

const maxID = 64

// List is a named set of users.
type List struct {
	ID        string    `json:"id"`
	Size      int64     `json:"size"`
	Coupons   []string  `json:"coupon_ids" nullable:"false" doc:"The unarchived coupons that name it."`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

const selectLists = `SELECT id, size, ARRAY(SELECT coupon_id FROM audience_uses WHERE audience_id = a.id ORDER BY 1), created_at, updated_at
	FROM audiences a `

// A list's version is the time of its last change, so that a list which is deleted and made again has a later one too.
const (
	firstVersion = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`
	changed      = `version = greatest(audiences.version + 1, ` + firstVersion + `), updated_at = now()`
)

// Versions returns the present version of each of the lists that exists.
func Versions(ctx context.Context, db store.Querier, lists ...string) (versions map[string]int64, err error) {
	if err := db.QueryRow(ctx, `SELECT json_object_agg(id, version) FROM audiences WHERE id = ANY($1)`, lists).Scan(&versions); err != nil {
		return nil, fmt.Errorf("read the versions of lists: %w", err)
	}
	return versions, nil
}

// CheckID says why id cannot name a list.
func CheckID(id string) error {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	if id == "" || len(id) > maxID || strings.Trim(id, allowed) != "" {
		return problem.New(problem.Invalid, "a list's id is 1 to %d of the characters A-Z a-z 0-9 - _, and %.80q is not", maxID, id).Coded("bad_list_id", "")
	}
	return nil
}

// Get returns one list.
func Get(ctx context.Context, db store.Querier, id string) (List, error) {
	notFound := problem.New(problem.NotFound, "there is no list %.80q", id)
	if CheckID(id) != nil {
		return List{}, notFound
	}
	lists, err := queryLists(ctx, db, `WHERE id = $1`, id)
	if err != nil {
		return List{}, err
	}
	if len(lists) == 0 {
		return List{}, notFound
	}
	return lists[0], nil
}

// Lists returns lists in the order of their ids.
func Lists(ctx context.Context, db store.Querier, req page.Request) (page.Page[List], error) {
	after, err := page.After(req, "")
	if err != nil || after != "" && CheckID(after) != nil {
		return page.Page[List]{}, problem.New(problem.Invalid, "{cursor} is not one that this list gave out")
	}
	lists, err := queryLists(ctx, db, `WHERE id > $1 ORDER BY id LIMIT $2`, after, req.Fetch())
	return page.Of(req, lists, func(l List) string { return l.ID }), err
}

func queryLists(ctx context.Context, db store.Querier, clauses string, args ...any) ([]List, error) {
	rows, _ := db.Query(ctx, selectLists+clauses, args...)
	lists, err := pgx.CollectRows(rows, pgx.RowToStructByPos[List])
	if err != nil {
		return nil, fmt.Errorf("read lists: %w", err)
	}
	return lists, nil
}

// Use records the lists that a coupon names, in place of those it named before.
// It refuses a list that does not exist.
func Use(ctx context.Context, tx pgx.Tx, coupon string, lists []string) error {
	if err := Require(ctx, tx, "audience", lists); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM audience_uses WHERE coupon_id = $1`, coupon); err != nil {
		return fmt.Errorf("release the lists of %s: %w", coupon, err)
	}
	_, err := tx.Exec(ctx, `INSERT INTO audience_uses (coupon_id, audience_id) SELECT DISTINCT $1, unnest($2::text[])`, coupon, lists)
	if err != nil {
		return fmt.Errorf("record the lists of %s: %w", coupon, err)
	}
	return nil
}

// Require refuses the first list that does not exist, as a fault in that field. In a transaction, it keeps
// the lists from being deleted.
func Require(ctx context.Context, db store.Querier, field string, lists []string) error {
	for _, id := range lists {
		if err := CheckID(id); err != nil {
			return err
		}
	}
	rows, _ := db.Query(ctx, `SELECT id FROM audiences WHERE id = ANY($1) FOR KEY SHARE`, lists)
	found, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("look for lists: %w", err)
	}
	for _, id := range lists {
		if !slices.Contains(found, id) {
			return problem.New(problem.Invalid, "there is no list %q; upload it first, with PUT /v1/admin/audiences/%s", id, id).Coded("no_such_audience", field)
		}
	}
	return nil
}

// requireUnused refuses a list that a coupon names.
func requireUnused(ctx context.Context, db store.Querier, id string) error {
	list, err := Get(ctx, db, id)
	if err == nil && len(list.Coupons) > 0 {
		return problem.New(problem.WrongState, "list %q is in the audience or the early access of %.200s; edit or archive those coupons first", id, strings.Join(list.Coupons, ", "))
	}
	return err
}

func deleteList(ctx context.Context, tx pgx.Tx, id string) error {
	if err := store.AllowLongStatements(ctx, tx); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `SELECT FROM audiences WHERE id = $1 FOR UPDATE`, id); err != nil {
		return fmt.Errorf("lock list %s: %w", id, err)
	}
	if err := requireUnused(ctx, tx, id); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `WITH members AS (DELETE FROM audience_members WHERE audience_id = $1) DELETE FROM audiences WHERE id = $1`, id)
	if err != nil {
		return fmt.Errorf("delete list %s: %w", id, err)
	}
	return nil
}

// Of returns the ids of the lists that a user is in.
func Of(ctx context.Context, db store.Querier, user string) ([]string, error) {
	lists, err := listsWith(ctx, db, memberOf(user))
	if err != nil {
		return nil, err
	}
	spellings, err := spellingsOf(ctx, db, user)
	for _, s := range spellings {
		lists = append(lists, s.List)
	}
	slices.Sort(lists)
	return slices.Compact(lists), err
}

// listsWith returns the ids of the lists that have any of the members.
func listsWith(ctx context.Context, db store.Querier, members ...string) (lists []string, err error) {
	homes := make([]int, len(members))
	for i, member := range members {
		homes[i] = bucketOf(member)
	}
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT DISTINCT id FROM audiences a, unnest($1::int[], $2::text[]) AS m (home, member)
		WHERE (SELECT true FROM audience_members WHERE audience_id = a.id AND bucket = m.home AND user_id = m.member) ORDER BY id)`,
		homes, members).Scan(&lists)
	if err != nil {
		return nil, fmt.Errorf("look for a user's lists: %w", err)
	}
	return lists, nil
}
