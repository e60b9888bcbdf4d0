package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"doorbuster/internal/coupon"
)

// BatchOf returns the batch that owns a unit. That never changes, so only a unit
// of a batch not seen before costs a query.
func (c *Catalog) BatchOf(ctx context.Context, id string, unit int64) (int64, error) {
	if known, ok := c.batches.Load(id); ok {
		if batch, found := owning(known.([]coupon.Batch), unit); found { //nolint:forcetypeassert // loadBatches stores nothing else
			return batch, nil
		}
	}
	batches, err := c.newBatches.Get(ctx, id)
	if err != nil {
		return 0, err
	}
	if batch, found := owning(batches, unit); found {
		return batch, nil
	}
	return 0, fmt.Errorf("no batch of %s has unit %d", id, unit)
}

func owning(batches []coupon.Batch, unit int64) (int64, bool) {
	i, _ := slices.BinarySearchFunc(batches, unit, func(b coupon.Batch, unit int64) int { return cmp.Compare(b.Span().Last(), unit) })
	if i == len(batches) {
		return 0, false
	}
	return batches[i].ID, true
}

func (c *Catalog) loadBatches(ctx context.Context, ids []string) ([][]coupon.Batch, error) {
	loaded, lists := make(map[string][]coupon.Batch), make([][]coupon.Batch, len(ids))
	for i, id := range ids {
		if loaded[id] == nil {
			batches, err := coupon.AllBatches(ctx, c.db, id)
			if err != nil {
				return nil, err
			}
			loaded[id] = batches
			c.batches.Store(id, batches)
		}
		lists[i] = loaded[id]
	}
	return lists, nil
}
