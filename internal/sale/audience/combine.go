package audience

import (
	"context"
	"fmt"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// Reach is how many users an audience lets in.
type Reach struct {
	Size     *int64 `json:"size" nullable:"true" doc:"Null with none_of alone, which lets in everybody else."`
	Excluded int64  `json:"excluded" doc:"Those whom only none_of keeps out."`
}

// Measure combines the lists of an audience.
func Measure(ctx context.Context, db store.Querier, a stock.Audience) (r Reach, err error) {
	if len(a.Lists()) == 0 {
		return r, problem.New(problem.Invalid, `name some lists, like {"any_of": ["gold", "silver"], "none_of": ["staff"]}`)
	}
	if err := Require(ctx, db, "audience", a.Lists()); err != nil {
		return r, err
	}
	// A user is in the same bucket of every list, so each bucket is combined alone.
	err = db.QueryRow(ctx, `
		SELECT count(*) FILTER (WHERE NOT lists && $4), count(*) FILTER (WHERE lists && $4)
		FROM generate_series(0, $5::int - 1) AS b, LATERAL (
			SELECT array_agg(audience_id) AS lists FROM audience_members WHERE audience_id = ANY($1) AND bucket = b AND NOT `+isTrace+`
			GROUP BY user_id
		) users WHERE (lists && $2 OR $2 = '{}') AND lists @> $3`,
		a.Lists(), orEmpty(a.AnyOf), orEmpty(a.AllOf), orEmpty(a.NoneOf), buckets).Scan(&r.Size, &r.Excluded)
	if err != nil {
		return r, fmt.Errorf("combine lists: %w", err)
	}
	if len(a.AnyOf)+len(a.AllOf) == 0 {
		r.Size = nil
	}
	return r, nil
}

// orEmpty keeps a nil slice from being sent as NULL.
func orEmpty(lists []string) []string { return append([]string{}, lists...) }
