package coupon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// Group is a set of coupons of which a user may hold only one.
type Group struct {
	Name     string `json:"name"`
	Current  int    `json:"current" doc:"How many of its coupons are not archived."`
	Archived int    `json:"archived" doc:"How many are archived. Their claims still count."`
}

// Groups returns the groups of a scope's coupons, in the order of their names.
func Groups(ctx context.Context, db store.Querier, scope auth.Scope, req page.Request) (page.Page[Group], error) {
	after, err := page.After(req, "")
	if err != nil || CheckGroup(after) != nil {
		return page.Page[Group]{}, problem.New(problem.Invalid, "{cursor} is not one that this list gave out")
	}
	rows, _ := db.Query(ctx, `SELECT "group", count(*) - count(archived_at), count(archived_at) FROM coupons
		WHERE "group" > $1 AND id LIKE ANY($2) GROUP BY 1 ORDER BY 1 LIMIT $3`, after, scope.Like(), req.Fetch())
	groups, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Group])
	if err != nil {
		return page.Page[Group]{}, fmt.Errorf("list groups: %w", err)
	}
	return page.Of(req, groups, func(g Group) string { return g.Name }), nil
}

// CheckGroup says why a text cannot name a group.
func CheckGroup(name string) error { return checkText("group", name, maxID) }

// RefuseLookalikeGroup refuses a coupon that would found a group whose name differs from another's only in letter case.
// Groups that differ so already stay apart, and each can be joined.
func RefuseLookalikeGroup(ctx context.Context, tx pgx.Tx, c *Coupon) error {
	if c.Group == "" {
		return nil
	}
	// The prefix keeps this lock apart from the one that the group's entries take.
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, hashtext($2))`, store.AdvisoryGroup, " name "+strings.ToLower(strings.ToUpper(c.Group)))
	if err != nil {
		return fmt.Errorf("lock the name of group %q: %w", c.Group, err)
	}
	// Go compares the names, because PostgreSQL's lower() knows only ASCII in some databases.
	var names []string
	err = tx.QueryRow(ctx, `SELECT ARRAY(SELECT DISTINCT "group" FROM coupons WHERE id <> $1 AND length("group") = length($2) ORDER BY 1)`,
		c.ID, c.Group).Scan(&names)
	if err != nil {
		return fmt.Errorf("look for groups like %q: %w", c.Group, err)
	}
	like := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, c.Group) })
	if like < 0 || slices.Contains(names, c.Group) {
		return nil
	}
	return problem.New(problem.Invalid, "{group} %q differs only in letter case from the group %q; write that name to join it, or choose another", c.Group, names[like])
}
