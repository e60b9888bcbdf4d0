package report

import (
	"context"
	"time"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
)

const maxMembers = 50

// Group sets the coupons of one group side by side.
type Group struct {
	Name    string   `json:"name"`
	Members []Member `json:"coupons" nullable:"false" doc:"By id: this coupon and the newest others, archived ones too; at most 50."`
	LeftOut int      `json:"coupons_left_out,omitzero"`
}

// Member is the main figures of one coupon of a group.
type Member struct {
	Coupon   string `json:"coupon_id"`
	Name     string `json:"name"`
	Archived bool   `json:"archived"`
	Tally
	Unclaimed int64    `json:"unclaimed" doc:"The units that its batches still have to give."`
	SellOut   *SellOut `json:"sell_out,omitzero" doc:"Its first."`
	Takings   []Sum    `json:"takings" nullable:"false" doc:"By currency."`
}

// group compares a coupon, whose totals are given, with the others of its group that are in the scope.
func (r *Reporter) group(ctx context.Context, scope auth.Scope, own *coupon.Coupon, totals Totals, zone *time.Location) (*Group, error) {
	coupons, all, err := coupon.GroupOf(ctx, r.db, scope, own, maxMembers)
	if err != nil {
		return nil, err
	}
	g := &Group{Name: own.Group, Members: make([]Member, len(coupons)), LeftOut: all - len(coupons)}
	for i := range coupons {
		c, t := &coupons[i], totals
		if c.ID != own.ID {
			if t, err = r.totals(ctx, c, zone); err != nil {
				return nil, err
			}
		}
		g.Members[i] = memberOf(c, t)
	}
	return g, nil
}

func memberOf(c *coupon.Coupon, t Totals) Member {
	m := Member{Coupon: c.ID, Name: c.Name, Archived: c.ArchivedAt != nil, Tally: t.Tally, Takings: t.Takings.ByCurrency}
	for _, b := range t.ByBatch {
		m.Unclaimed += b.Unclaimed
	}
	if len(t.Timeline.SellOuts) > 0 {
		m.SellOut = &t.Timeline.SellOuts[0]
	}
	return m
}
