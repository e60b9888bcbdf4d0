package admin

import (
	"context"
	"slices"

	"doorbuster/internal/fleet"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

// requireKnown refuses to switch on a kind of term that a live instance does not
// know. That instance would not enforce it, and could drop it from the shards.
func (o *Operator) requireKnown(ctx context.Context, before, after stock.Terms) error {
	added := slices.DeleteFunc(after.InUse(), func(name string) bool { return slices.Contains(before.InUse(), name) })
	if len(added) == 0 {
		return nil
	}
	instances, err := o.Member.Peers(ctx)
	if err != nil {
		return err
	}
	for _, instance := range instances {
		for _, name := range added {
			if !knows(instance, name) {
				return problem.New(problem.WrongState, "the %s %s on %s runs version %s, which would not enforce %s; finish the upgrade first",
					instance.Role, instance.ID, instance.Host, instance.Version, name)
			}
		}
	}
	return nil
}

func knows(instance fleet.Instance, term string) bool {
	if instance.Terms == nil {
		return slices.Contains(stock.Format1Terms, term)
	}
	return slices.Contains(instance.Terms, term)
}

// RequireErasable refuses while an instance is alive that would not keep an erased user to their limits.
func (o *Operator) RequireErasable(ctx context.Context) error {
	return o.requireKnown(ctx, stock.Terms{}, stock.Terms{Erasures: 1})
}
