package admin

import (
	"context"
	"time"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/sale/catalog"
)

// View is a coupon as its shop sees it.
type View struct {
	coupon.Coupon
	State       coupon.State   `json:"state" enum:"upcoming,open,paused,sold_out,ended"`
	Stock       catalog.Stock  `json:"stock"`
	NextRoundAt *time.Time     `json:"next_round_at,omitzero"`
	NextEvents  []coupon.Event `json:"next_events" nullable:"false" doc:"What the clock will do to it, the soonest first."`
	Readiness
	entry.Progress
	problem.Advice
}

// For returns the view without what the reader may not see.
func (v View) For(reader auth.Actor) View {
	if !reader.Role.Covers(auth.Editor) {
		v.Code = ""
	}
	return v
}

// View returns one coupon.
func (cs Coupons) View(ctx context.Context, id string) (View, error) {
	c, err := coupon.Get(ctx, cs.DB, id)
	if err != nil {
		return View{}, err
	}
	views, err := cs.views(ctx, []coupon.Coupon{c})
	if err != nil {
		return View{}, err
	}
	return views[0], nil
}

// List returns a page of coupons.
func (cs Coupons) List(ctx context.Context, filter coupon.Filter, req page.Request) (page.Page[View], error) {
	coupons, err := coupon.List(ctx, cs.DB, filter, req)
	if err != nil {
		return page.Page[View]{}, err
	}
	views, err := cs.views(ctx, coupons.Items)
	return page.Page[View]{Items: views, Next: coupons.Next}, err
}

// Groups returns a page of the groups that the reader's coupons are in.
func (cs Coupons) Groups(ctx context.Context, reader auth.Actor, req page.Request) (page.Page[coupon.Group], error) {
	return coupon.Groups(ctx, cs.DB, reader.Coupons, req)
}

func (cs Coupons) viewAfter(ctx context.Context, id string, err error) (View, error) {
	if err != nil {
		return View{}, err
	}
	return cs.View(ctx, id)
}

func (cs Coupons) views(ctx context.Context, coupons []coupon.Coupon) ([]View, error) {
	stocks, err := cs.Catalog.Stocks(ctx, coupons)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(coupons))
	for i := range coupons {
		ids[i] = coupons[i].ID
	}
	lines, err := entry.Progresses(ctx, cs.DB, ids)
	if err != nil {
		return nil, err
	}
	oneEntry, err := coupon.OneEntryGroups(ctx, cs.DB, coupons...)
	if err != nil {
		return nil, err
	}
	views, now := make([]View, len(coupons)), time.Now()
	for i, c := range coupons {
		views[i] = View{Coupon: c, Stock: stocks[i], Progress: lines[c.ID]}
		if err := cs.complete(ctx, &views[i], now, oneEntry[c.Group]); err != nil {
			return nil, err
		}
	}
	return views, nil
}

// complete works out all that follows from a view's coupon, stock and progress. oneEntry is the rule of its group.
func (cs Coupons) complete(ctx context.Context, v *View, now time.Time, oneEntry bool) (err error) {
	available, claimed := v.Stock.Available, v.Stock.Claimed
	v.State = v.StateAt(now, v.Claimable(now, available, claimed))
	v.NextRoundAt, v.NextEvents = v.NextRound(now, available, claimed), v.Coupon.NextEvents(now, available, claimed)
	v.advise()
	v.adviseOnAccess(now, oneEntry)
	v.Readiness, err = cs.readiness(ctx, v, now)
	return err
}

// advise adds warnings about settings and stock that the shop probably did not intend.
func (v *View) advise() {
	v.Advice = problem.Advise("")
	switch {
	case v.State == coupon.Ended:
		return
	case v.State == coupon.Open && v.StartsAt == nil && v.Stock.Claimed == 0:
		v.Warn("open_now", "starts_at", "This coupon can be claimed right now. Set {starts_at}, or pause it, if it should wait.")
	case v.Stock.Available == 0 && v.Stock.Claimed == 0 && v.Stock.SetAside == 0:
		v.Warn("no_stock", "", "No stock is online, so shoppers will find this coupon sold out. Add a batch and put it online.")
	}
	if v.Paused && v.State == coupon.Upcoming {
		v.Warn("paused_ahead", "paused", "This coupon is paused, so it will not open at its time unless you resume it.")
	}
	if coupon.HasDraw(v.Allocation) && v.State != coupon.Upcoming && v.Entrants == 0 {
		v.Warn("draw_passed", "starts_at", "The time of the draw has passed with no entry. "+
			"For a new draw, move {starts_at} into the future before anybody enters.")
	}
	if v.Stock.SetAside > 0 {
		v.Warn("set_aside", "", "Units set aside: %d. Shoppers may have seen their codes, although the ledger has no such claims. "+
			"Restock them only if a code may go to a second person.", v.Stock.SetAside)
	}
	if v.Stock.Offline > v.Stock.SetAside+v.Stock.Expired {
		v.Warn("stock_offline", "", "Some stock is offline. Nobody can claim it until its batch is put online.")
	}
	if v.Stock.Expired > 0 {
		v.Warn("codes_expired", "", "Codes that passed their last day unclaimed, and are no longer on sale: %d.", v.Stock.Expired)
	}
	if v.ValidUntil != nil && (v.EndsAt == nil || v.EndsAt.After(*v.ValidUntil)) {
		v.Warn("no_time_to_redeem", "ends_at", "This coupon can be claimed right up to {valid_until}, when its codes stop working. Set {ends_at} earlier, to leave time to use them.")
	}
	if v.WantedShards() < v.Shards {
		v.Warn("one_shard", "shards", "A coupon with rounds or a draw keeps its stock in one shard, whatever shards says.")
	}
	if v.Rounds != nil && v.Rounds.PerUserLimit == v.PerUserLimit {
		v.Warn("one_round_each", "per_user_limit", "{per_user_limit} covers all rounds, so whoever gets a round's share cannot claim in a later one. Raise it if they should.")
	}
}

// adviseOnAccess says what the coupon's state and fields do not show of who may claim or enter. oneEntry is the rule of its group.
func (v *View) adviseOnAccess(now time.Time, oneEntry bool) {
	if v.OpenEarly(now) {
		v.Warn("early_access_on", "early_access", "Early access has begun, so its audience can claim right now. Everybody else waits for {starts_at}.")
	}
	if oneEntry && !v.OneEntryPerGroup && v.Allocation != coupon.FirstCome && v.State != coupon.Ended {
		v.Warn("one_entry_by_group", "one_entry_per_group", "Another coupon of this group has {one_entry_per_group}, so the rule holds for this one too.")
	}
}
