package gate

import (
	"context"
	"slices"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
)

var errOtherOfGroup = problem.New(problem.LimitReached, "you hold another coupon of this one's group, and may have only one of them")

// member names one user and one group of coupons.
type member struct{ group, user string }

type heldFunc func(context.Context, member) (coupons []string, err error)

// groupRule refuses a user who holds another coupon of the group. If the ledger cannot be read in time the user passes, because the
// drain enforces the rule too, and also decides between simultaneous claims.
func groupRule(heldBy heldFunc) rule {
	return func(ctx context.Context, a Attempt) error {
		if a.Offer.Group == "" {
			return nil
		}
		held, err := heldBy(ctx, member{a.Offer.Group, a.User})
		if err == nil && len(held) > 0 && !slices.Contains(held, a.Offer.Coupon) {
			return errOtherOfGroup
		}
		return nil
	}
}

func groupsIn(db store.Querier) heldFunc {
	return gather.New(hintTimeout, func(ctx context.Context, members []member) (held [][]string, err error) {
		users, byGroup := make(map[string][]string), make(map[string]map[string][]string)
		for _, m := range members {
			users[m.group] = append(users[m.group], m.user)
		}
		for group := range users {
			byGroup[group], err = ledger.HeldInGroup(ctx, db, group, users[group])
			if err != nil {
				return nil, err
			}
		}
		for _, m := range members {
			held = append(held, byGroup[m.group][m.user])
		}
		return held, nil
	}).Get
}
