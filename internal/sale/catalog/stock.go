package catalog

import (
	"context"
	"slices"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

// Stock says where a coupon's units are.
type Stock struct {
	Total     int64 `json:"total" doc:"available + offline + claimed"`
	Available int64 `json:"available"`
	Offline   int64 `json:"offline"`
	SetAside  int64 `json:"set_aside" doc:"Those of the offline units that may have been shown although no claim has them."`
	Claimed   int64 `json:"claimed" doc:"Cancelled codes that were shown stay claimed."`
	Queued    int64 `json:"queued" doc:"Claims that are not in the ledger yet."`
}

// Stocks returns the stock of each coupon, in their order: from Redis where
// that is sound, and else from the ledger.
func (c *Catalog) Stocks(ctx context.Context, coupons []coupon.Coupon) ([]Stock, error) {
	ids := make([]string, len(coupons))
	for i := range coupons {
		ids[i] = coupons[i].ID
	}
	supplies, err := coupon.Supplies(ctx, c.db, ids)
	if err != nil {
		return nil, err
	}
	layouts, err := oplog.ReadAll(ctx, c.db, ids)
	if err != nil {
		return nil, err
	}
	aside, err := ledger.CountAside(ctx, c.db, ids)
	if err != nil {
		return nil, err
	}
	live := c.liveStocks(ctx, ids, layouts)
	stocks := make([]Stock, len(coupons))
	for i, id := range ids {
		s, sound := live[id]
		if !sound {
			s, err = c.recordedStock(ctx, &coupons[i])
			if err != nil {
				return nil, err
			}
		}
		s.SetAside = aside[id]
		s.Total = max(supplies[id].Total, s.Available+s.Claimed)
		if sound && supplies[id].Offline == 0 {
			s.Available = max(s.Available, s.Total-s.Claimed-s.SetAside) // with the units that are on their way to a shard
		}
		s.Offline = s.Total - s.Available - s.Claimed
		stocks[i] = s
	}
	return stocks, nil
}

// liveStocks leaves out the coupons for which Redis cannot speak.
func (c *Catalog) liveStocks(ctx context.Context, ids []string, layouts map[string]oplog.Layout) map[string]Stock {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout/2)
	defer cancel()
	var shards []stock.Shard
	for _, id := range ids {
		shards = append(shards, layouts[id].Live()...)
	}
	states, err := c.shards.Inspect(ctx, shards)
	if err != nil {
		return nil
	}
	stocks := make(map[string]Stock, len(ids))
	for _, id := range ids {
		layout := layouts[id]
		own := states[:layout.Shards]
		states = states[layout.Shards:]
		unsound := func(s stock.State) bool { return !s.Open() || s.Generation != layout.Generation }
		if len(own) > 0 && !slices.ContainsFunc(own, unsound) {
			stocks[id] = sum(own)
		}
	}
	return stocks
}

func sum(states []stock.State) (s Stock) {
	for _, state := range states {
		s.Available, s.Claimed, s.Queued = s.Available+state.Available, s.Claimed+state.Claimed, s.Queued+state.Queued
	}
	return s
}

func (c *Catalog) recordedStock(ctx context.Context, of *coupon.Coupon) (s Stock, err error) {
	s.Claimed, err = ledger.CountClaimed(ctx, c.db, of.ID)
	if err != nil || of.ArchivedAt != nil {
		return s, err
	}
	online, err := coupon.OnlineBatches(ctx, c.db, of.ID)
	if err != nil {
		return s, err
	}
	free, err := ledger.FreeUnits(ctx, c.db, online)
	s.Available = stock.Units(free)
	return s, err
}
