package rest

import (
	"cmp"
	"context"
	"strconv"

	"doorbuster/internal/kit/problem"
)

func (a *api) idRoutes() {
	route(a, issuingService, op("issue-ids", "POST /v1/ids/{namespace}", "Issue ids that never repeat"), a.issueIDs)
}

type issueIDsInput struct {
	Namespace string `path:"namespace"`
	Body      struct {
		Kind  string `json:"kind" enum:"shuffled,ordered"`
		Count *int   `json:"count,omitempty" doc:"1 unless given."`
		After string `json:"after,omitempty" doc:"For ordered ids: the highest that the caller has seen."`
	}
}

type issuedIDs struct {
	IDs []string `json:"ids" nullable:"false"`
}

func (a *api) issueIDs(ctx context.Context, in *issueIDsInput) (*reply[issuedIDs], error) {
	count, ordered := 1, in.Body.Kind == "ordered"
	if in.Body.Count != nil {
		count = *in.Body.Count
	}
	after, err := strconv.ParseInt(cmp.Or(in.Body.After, "0"), 10, 64)
	if err != nil || after != 0 && !ordered {
		return nil, problem.New(problem.Invalid, "after must be an ordered id that this namespace has issued, and kind must be ordered")
	}
	var ids []int64
	if ordered {
		ids, err = a.Issuer.Ordered(ctx, in.Namespace, count, after)
	} else {
		ids, err = a.Issuer.Shuffled(ctx, in.Namespace, count)
	}
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.FormatInt(id, 10)
	}
	return answer(issuedIDs{texts}, err)
}
