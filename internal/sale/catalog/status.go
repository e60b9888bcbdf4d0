package catalog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/stock"
)

// Status is what anybody may know about a coupon.
type Status struct {
	ID            string       `json:"id"`
	Name          string       `json:"name"`
	Description   string       `json:"description"`
	ImageURL      string       `json:"image_url,omitzero"`
	UseURL        string       `json:"use_url,omitzero" doc:"Where a code is used. Put the percent-encoded code in place of {code}."`
	Guests        bool         `json:"guests,omitzero" doc:"Whoever proves an e-mail address may claim or enter."`
	Mail          bool         `json:"mail,omitzero" doc:"Users whose ids are e-mail addresses are told by mail."`
	State         coupon.State `json:"state" enum:"upcoming,open,paused,sold_out,ended"`
	Paused        bool         `json:"paused" doc:"An upcoming sale that is paused does not open."`
	Remaining     int64        `json:"remaining" doc:"With rounds, what can be claimed now."`
	Held          int64        `json:"held" doc:"Units in unpaid orders, which may come back on sale."`
	HoldSeconds   int64        `json:"hold_seconds,omitzero" doc:"How long an order may stay unpaid."`
	Wishes        int64        `json:"wishes" doc:"How many have it on their wish list."`
	PointsCost    int64        `json:"points_cost"`
	Limit         int          `json:"per_user_limit"`
	MaxQuantity   int          `json:"max_quantity,omitzero" doc:"The most units that one claim can take. Absent if that is one."`
	StartsAt      *time.Time   `json:"starts_at" nullable:"true"`
	EarlyAccessAt *time.Time   `json:"early_access_at,omitzero" doc:"When it opens for those with early access, until it has opened for everybody. GET /v1/me says whether a user has it."`
	EndsAt        *time.Time   `json:"ends_at" nullable:"true"`
	NextRoundAt   *time.Time   `json:"next_round_at,omitzero" doc:"Absent if no round is to come, or no stock is left for one."`
	NextEvent     coupon.Event `json:"next_event,omitzero" doc:"What the clock does to it next."`
	RoundStart    time.Time    `json:"round_started_at,omitzero"`
	RoundLimit    int          `json:"round_limit,omitzero" doc:"For each user, in the round that is on, or else in the first."`
	ValidUntil    *time.Time   `json:"valid_until" nullable:"true" doc:"When its codes stop being redeemable, at the latest."`
	ValidFor      int64        `json:"valid_for_seconds,omitzero" doc:"How long after its claim a code can be redeemed."`
	Allocation    string       `json:"allocation" enum:"first_come,line,raffle,waitlist"`
	entry.Progress
	EntriesOpenAt  *time.Time `json:"entries_open_at,omitzero"`
	EntriesCloseAt *time.Time `json:"entries_close_at,omitzero" doc:"Of a raffle."`
	ChoiceOf       string     `json:"choice_of,omitzero" doc:"Its group, if a user may enter only one of the coupons in that group."`
	Now            time.Time  `json:"now" doc:"The server's clock, for a countdown."`
}

// CountsDown reports whether a page would need the status's clock.
func (s Status) CountsDown() bool {
	ahead := func(t *time.Time) bool { return t != nil && t.After(s.Now) }
	return slices.ContainsFunc([]*time.Time{s.StartsAt, s.EndsAt, s.NextRoundAt, s.EntriesOpenAt, s.EntriesCloseAt}, ahead)
}

// Listing is a coupon with its counts, as of a second ago at most.
type Listing struct {
	coupon.Coupon
	Available int64
	Claimed   int64
	Held      int64
	Wishes    int64
	Line      entry.Progress
	OneEntry  bool // its group allows a user only one entry
}

// State returns what a shopper would meet.
func (l *Listing) State(now time.Time) coupon.State {
	return l.StateAt(now, l.Claimable(now, l.Available, l.Claimed))
}

// StatusAt works the state out afresh, so a sale opens on time whatever the cache's age.
func (l *Listing) StatusAt(now time.Time) Status {
	remaining := l.Claimable(now, l.Available, l.Claimed)
	s := Status{
		ID: l.ID, Name: l.Name, Description: l.Description, State: l.StateAt(now, remaining),
		Paused: l.Paused, NextRoundAt: l.NextRound(now, l.Available, l.Claimed), ValidUntil: l.ValidUntil, ValidFor: l.ValidForSeconds,
		Remaining: remaining, Held: l.Held, HoldSeconds: l.HoldSeconds, Wishes: l.Wishes, PointsCost: l.PointsCost, Limit: l.PerUserLimit,
		StartsAt: l.StartsAt, EndsAt: l.EndsAt, Now: now.UTC().Truncate(time.Millisecond),
		Allocation: l.Allocation, Progress: l.Line, EntriesOpenAt: l.EntriesOpenAt,
		ImageURL: l.ImageURL, UseURL: l.UseURL, Guests: l.Guests, Mail: l.Mail, EarlyAccessAt: l.EarlyStart(now),
	}
	if events := l.NextEvents(now, l.Available, l.Claimed); len(events) > 0 {
		s.NextEvent = events[0]
	}
	if l.NeverOpens(now) {
		s.StartsAt = nil // a page would count down to it, and then offer a claim
	}
	if l.OneEntry {
		s.ChoiceOf = l.Group
	}
	if l.Schedule != nil && s.State != coupon.Upcoming {
		round := l.Schedule.RoundAt(now.UnixMilli())
		s.RoundStart, s.RoundLimit = time.UnixMilli(round.Start).UTC(), round.Limit
	} else if l.Schedule != nil {
		s.RoundLimit = l.Schedule.PerUserLimit
	}
	if most := cmp.Or(s.RoundLimit, s.Limit); most > 1 && l.Allocation == coupon.FirstCome && l.Kind != coupon.Shared {
		s.MaxQuantity = most
	}
	if l.Allocation == coupon.Raffle {
		s.EntriesCloseAt = l.EntriesClose()
	}
	return s
}

// Status returns one coupon's status, whether or not it is listed.
func (c *Catalog) Status(ctx context.Context, id string) (Status, error) {
	listing, err := c.Listing(ctx, id)
	if err != nil {
		return Status{}, err
	}
	return listing.StatusAt(time.Now()), nil
}

// Listing returns one coupon's listing, which is shared: do not change it.
func (c *Catalog) Listing(ctx context.Context, id string) (*Listing, error) {
	if err := c.Screen(ctx, id); err != nil {
		return nil, err
	}
	listing, err := c.listings.get(ctx, id)
	if err == nil && listing == nil {
		err = coupon.NotFound(id)
	}
	return listing, err
}

// Listings returns a listing for each id, or nil where there is no such coupon. They are shared: do not change them.
func (c *Catalog) Listings(ctx context.Context, ids []string) ([]*Listing, error) {
	return c.listings.getAll(ctx, ids)
}

// Public reports whether there is such a coupon in the public list.
func (l *Listing) Public() bool { return l != nil && l.Listed && l.ArchivedAt == nil }

// loadListing falls back on the last listing while PostgreSQL is down. A sale goes
// on then, and no coupon can be edited, so only what remains needs renewing.
func (c *Catalog) loadListing(ctx context.Context, id string, last *Listing) (*Listing, error) {
	listing, err := c.reread.Get(ctx, id)
	if err == nil || last == nil {
		return listing, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	states, err := c.shards.Inspect(ctx, stock.ShardsOf(id, last.WantedShards()))
	if err != nil || slices.ContainsFunc(states, func(s stock.State) bool { return !s.Open() }) {
		return last, err
	}
	renewed := *last
	renewed.Available, renewed.Claimed = sum(states).Available, sum(states).Claimed
	return &renewed, nil
}

func (c *Catalog) readListings(ctx context.Context, ids []string) ([]*Listing, error) {
	coupons, err := coupon.GetAll(ctx, c.db, ids)
	if err != nil {
		return nil, err
	}
	stocks, err := c.Stocks(ctx, coupons)
	if err != nil {
		return nil, err
	}
	lines, err := entry.Progresses(ctx, c.db, ids)
	if err != nil {
		return nil, err
	}
	oneEntry, err := coupon.OneEntryGroups(ctx, c.db, coupons...)
	if err != nil {
		return nil, err
	}
	var wishes map[string]int64
	if c.CountWishes != nil {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		wishes, _ = c.CountWishes(ctx, ids) // a status does without
	}
	byID := make(map[string]*Listing, len(coupons))
	for i, found := range coupons {
		byID[found.ID] = &Listing{
			Coupon: found, Available: stocks[i].Available, Claimed: stocks[i].Claimed, Held: stocks[i].held,
			Wishes: wishes[found.ID], Line: lines[found.ID], OneEntry: oneEntry[found.Group] && found.Allocation != coupon.FirstCome,
		}
	}
	listings := make([]*Listing, len(ids))
	for i, id := range ids {
		listings[i] = byID[id]
	}
	return listings, nil
}
