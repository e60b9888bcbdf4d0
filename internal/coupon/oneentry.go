package coupon

import (
	"context"
	"fmt"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

func (d *Definition) checkOneEntry() error {
	if !d.OneEntryPerGroup {
		return nil
	}
	return problem.First(
		check(d.Group != "", "{one_entry_per_group} needs a {group}"),
		check(d.Allocation != FirstCome, "{one_entry_per_group} needs the allocation line, raffle or waitlist"),
	)
}

// OneEntryGroups returns those of the coupons' groups in which a user may have only one entry. The rule holds for a whole group while
// any of its unarchived coupons has it, so that one edit turns it on and a forgotten coupon is no way round it.
func OneEntryGroups(ctx context.Context, db store.Querier, coupons ...Coupon) (ruled map[string]bool, err error) {
	var groups []string
	for i := range coupons {
		if c := &coupons[i]; c.Group != "" && c.Allocation != FirstCome {
			groups = append(groups, c.Group)
		}
	}
	if len(groups) == 0 {
		return map[string]bool{}, nil
	}
	err = db.QueryRow(ctx, `SELECT json_object_agg("group", true) FROM coupons
		WHERE one_entry_per_group AND archived_at IS NULL AND "group" = ANY($1)`, groups).Scan(&ruled)
	if err != nil {
		return nil, fmt.Errorf("read the rules of groups: %w", err)
	}
	return ruled, nil
}
