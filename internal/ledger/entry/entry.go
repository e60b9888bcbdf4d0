// Package entry owns the entries of lines, raffles and waiting lists, and their draws.
// An entry is a claim that waits its turn.
//
// A user has one entry for a coupon, and it wins one unit. There is one draw, whose
// order follows from a secret that was committed to before the first entry.
package entry

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// Status is where an entry stands.
type Status string

// The statuses. Entered is not stored: it is Waiting before the draw.
const (
	Entered   Status = "entered"
	Waiting   Status = "waiting"
	Won       Status = "won"
	Lost      Status = "lost"
	Skipped   Status = "skipped"
	Withdrawn Status = "withdrawn"
)

// Entry is one user's place in a line.
type Entry struct {
	ID         string        `json:"id" doc:"Random; it says nothing of the user."`
	Coupon     string        `json:"coupon_id"`
	User       string        `json:"user_id"`
	Status     Status        `json:"status" enum:"entered,waiting,won,lost,skipped,withdrawn"`
	Position   int64         `json:"position,omitzero" doc:"From 1. Absent before the draw, and once it is withdrawn."`
	Reason     string        `json:"reason,omitzero" doc:"Why it was skipped."`
	EnteredAt  time.Time     `json:"entered_at"`
	PointsCost *int64        `json:"points_cost,omitzero" doc:"The price that the user has agreed to. The entry is skipped if the coupon costs more at its turn."`
	Claim      *ledger.Claim `json:"claim,omitzero" db:"-" doc:"What it has won."`

	Number  int64 `json:"-"`
	ClaimID int64 `json:"-"` // set from the moment when the worker tries to claim for the entry
	Address int64 `json:"-"` // a hash; zero unless it counts toward a cap

	drawKey string // empty unless a draw has given it a position
}

// ofUser is the condition for the entry e of the user u and the coupon c. Appending an empty string hides the index by coupon from the
// planner, which in a rush takes the coupon for small and would scan all its entries.
const ofUser = `e.user_id = u AND e.coupon_id || '' = c`

const selectEntries = `
	SELECT e.id, e.coupon_id, e.user_id, CASE WHEN e.status = 'waiting' AND l.drawn IS NULL THEN 'entered' ELSE e.status END,
		CASE WHEN e.status <> 'withdrawn' AND l.drawn IS NOT NULL AND e.number > l.early THEN l.drawn + e.number - l.early ELSE 0 END,
		coalesce(e.reason, ''), e.entered_at, e.points_cost, e.number, coalesce(e.claim_id, 0), coalesce(e.address, 0), coalesce(d.secret, ''), coalesce(d.public_value, '')
	FROM (%s) e JOIN lines l USING (coupon_id) LEFT JOIN LATERAL (
		SELECT secret, public_value FROM draws
		WHERE coupon_id = e.coupon_id AND e.status <> 'withdrawn' AND l.drawn IS NOT NULL AND e.number <= l.early OFFSET 0) d ON true
	ORDER BY %s`

// query reads the entries that a statement picks, with the claims that they have won.
func query(ctx context.Context, db store.Querier, picked, order string, args ...any) ([]Entry, error) {
	rows, _ := db.Query(ctx, fmt.Sprintf(selectEntries, picked, order), args...)
	entries, err := crypt.Collect(rows, scanEntry)
	if err != nil {
		return nil, fmt.Errorf("read entries: %w", err)
	}
	if err := findPositions(ctx, db, entries); err != nil {
		return nil, err
	}
	var winners []*Entry
	var ids []int64
	for i := range entries {
		if e := &entries[i]; e.Status == Won {
			winners, ids = append(winners, e), append(ids, e.ClaimID)
		}
	}
	if len(winners) == 0 {
		return entries, nil
	}
	claims, err := ledger.Find(ctx, db, ids)
	for i, e := range winners {
		e.Claim = &claims[i]
	}
	return entries, err
}

// Find returns the entry of each pair, in their order. One that does not exist is zero.
func Find(ctx context.Context, db store.Querier, pairs []ledger.UserCoupon) ([]Entry, error) {
	users, coupons := make([]string, len(pairs)), make([]string, len(pairs))
	for i, pair := range pairs {
		users[i], coupons[i] = pair.User, pair.Coupon
	}
	found, err := query(ctx, db, `SELECT e.* FROM unnest($1::text[], $2::text[]) AS pair (u, c),
		LATERAL (SELECT * FROM entries e WHERE `+ofUser+` OFFSET 0) e`, `e.number`, users, coupons)
	byPair := make(map[ledger.UserCoupon]Entry, len(found))
	for _, e := range found {
		byPair[ledger.UserCoupon{Coupon: e.Coupon, User: e.User}] = e
	}
	entries := make([]Entry, len(pairs))
	for i, pair := range pairs {
		entries[i] = byPair[pair]
	}
	return entries, err
}

// UserPage asks for some of a user's entries, in the order of their coupons' ids.
type UserPage struct {
	User, After string
	Limit       int
}

// OfUsers returns the entries for each page, in their order.
func OfUsers(ctx context.Context, db store.Querier, pages []UserPage) ([][]Entry, error) {
	users := make([]string, len(pages))
	for i, p := range pages {
		users[i] = p.User
	}
	found, err := query(ctx, db, `SELECT e.* FROM (SELECT DISTINCT unnest($1::text[]) AS u) users,
		LATERAL (SELECT * FROM entries WHERE user_id = u OFFSET 0) e`, `e.coupon_id`, users)
	byUser := make(map[string][]Entry)
	for _, e := range found {
		byUser[e.User] = append(byUser[e.User], e)
	}
	lists := make([][]Entry, len(pages))
	for i, p := range pages {
		for _, e := range byUser[p.User] {
			if e.Coupon > p.After && len(lists[i]) < p.Limit {
				lists[i] = append(lists[i], e)
			}
		}
	}
	return lists, err
}

// Filter picks entries. A zero field picks all.
type Filter struct {
	Search string `query:"search" maxLength:"255" doc:"Only the entry with this id, and those whose user's id contains this, in any letter case."`
	Status Status `query:"status" enum:"waiting,won,lost,skipped,withdrawn" doc:"Only the entries with this status; waiting includes entered."`
}

// Check refuses a filter that PostgreSQL could not take.
func (f Filter) Check() error {
	if !utf8.ValidString(f.Search) || strings.ContainsRune(f.Search, 0) {
		return problem.New(problem.Invalid, "{search} must be UTF-8 text")
	}
	return nil
}

// OfCoupon returns up to limit of a coupon's entries after a number, in the order of arrival.
func OfCoupon(ctx context.Context, db store.Querier, coupon string, f Filter, after int64, limit int) ([]Entry, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	return query(ctx, db, `SELECT * FROM entries WHERE coupon_id = $1 AND number > $2 AND $4 IN ('', status)
		AND ($5 IN ('', id) OR strpos(lower(user_id COLLATE "default"), lower($5)) > 0) ORDER BY number LIMIT $3`,
		`e.number`, coupon, after, limit, string(f.Status), f.Search)
}

// Purge removes a rehearsal's entries, with its line and its draw.
func Purge(ctx context.Context, tx pgx.Tx, rehearsal string) error {
	for _, table := range []string{"draws", "lines", "entries", "draw_lists", "draw_places"} {
		if _, err := tx.Exec(ctx, `DELETE FROM `+table+` WHERE coupon_id = $1`, rehearsal); err != nil {
			return fmt.Errorf("purge the %s of %s: %w", table, rehearsal, err)
		}
	}
	return nil
}
